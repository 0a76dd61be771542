/* Makes a thread that spins on a socket sleep between its tries.
 *
 * Cause: RCCL's ranks wait for each other by calling recv and accept without blocking, again and again. On a
 * GPU server each has a core to spare. Here they would take most of the time of the rank that they wait for.
 * Versions: RCCL 2.27, and 2.30 unless NCCL_SOCKET_POLL_TIMEOUT_MSEC is set.
 * Test: test_quirks.py (test_a_thread_that_spins_on_a_socket_gets_the_same_answers_and_sleeps). */
#pragma once

#include <stdbool.h>

/* To be called after each recv and accept. It keeps errno. */
void mg_socket_wait_note_result(bool failed);
