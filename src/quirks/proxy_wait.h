/* Makes RCCL's proxy thread sleep between its polls of a NIC.
 *
 * Cause: the proxy polls its completion queues and yields, again and again. On a GPU server it has a core to
 * spare. Here it takes the time of the kernel and the NIC that it waits for. Over sockets, socket_wait.h does
 * this. Versions: RCCL 2.27 and 2.30. Test: test_quirks.py
 * (test_rccls_proxy_sleeps_between_its_polls_of_a_nic). */
#pragma once

#include <stdint.h>

/* To be called before each sched_yield. `active_ns` is when a NIC of the process last moved anything, by
 * mg_clock_ns, or 0 if none ever has. */
void mg_proxy_wait_note_yield(uint64_t active_ns);
