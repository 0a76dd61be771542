/* How a host thread that would spin sleeps instead. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False under MORGANA_HOST_SPIN. */
bool mg_host_wait_is_wanted(void);

/* For a fraction of the time that it has waited so far, which bounds the delay that this adds. */
void mg_host_wait_sleep(uint64_t waited_ns);
