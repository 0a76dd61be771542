/* Lets ROCr survive a pause (Ctrl-Z, `docker pause`) while it opens another process's memory.
 *
 * Cause: the importer waits for the dma-buf in recvmsg, on a socket with a timeout. Linux fails such a call
 * with EINTR when the process is continued, even with no signal handler, and ROCr does not repeat it. On a
 * GPU server the wait is over too soon for that to be met. Here it lasts until the exporter gets a core.
 * Versions: ROCr of ROCm 7.2, and ROCr 1.21.
 * Test: test_quirks.py (test_only_rocrs_wait_for_a_dmabuf_is_repeated_after_a_pause). */
#pragma once

#include <stdbool.h>

/* For a recvmsg that has failed: whether to call it again. It keeps errno. */
bool mg_ipc_receive_should_repeat(int socket);
