/* Makes a thread that spins on sockets sleep until one of them is ready.
 *
 * Cause: RCCL's ranks wait for each other by calling recv, send and accept without blocking, again and again.
 * On a GPU server each has a core to spare. Here they would take most of the time of the rank that they wait
 * for. Versions: RCCL 2.27, and 2.30 unless NCCL_SOCKET_POLL_TIMEOUT_MSEC is set.
 * Test: test_quirks.py (test_a_thread_that_spins_on_a_socket_gets_the_same_answers_and_sleeps). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* To be called after each recv and accept, with POLLIN, and each send, with POLLOUT. It keeps errno. */
void mg_socket_wait_note_result(int socket, short events, bool failed);

/* For a thread that says itself when it is idle, and from then on sleeps only there. Returns whether a call
 * has succeeded since the last time. */
bool mg_socket_wait_take_success(void);

/* For such a thread: sleeps until a socket on which this thread has failed is ready, or as
 * mg_wakeup_await_progress. */
void mg_socket_wait_sleep(uint32_t seen, uint64_t sleep_ns);
