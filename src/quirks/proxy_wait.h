/* Makes RCCL's proxy thread sleep between its polls.
 *
 * Cause: the proxy polls the GPU's memory, its sockets and its NICs' completion queues, and yields, again and
 * again. On a GPU server it has a core to spare. Here it takes the time of the kernel, the NIC or the rank
 * that it waits for. Versions: RCCL 2.27 and 2.30. Test: test_quirks.py
 * (test_rccls_proxy_sleeps_between_its_polls_of_a_nic). */
#pragma once

#include <stdbool.h>

/* To be called before each sched_yield. Returns true if the thread is the proxy, which then need not yield.
 */
bool mg_proxy_wait_replace_yield(void);
