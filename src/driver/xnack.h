/* XNACK: a wave retries an access that misses the page table, and the driver meanwhile maps the host's page.
 */
#pragma once

#include "driver/ioctls.h"

int mg_kfd_set_xnack_mode(const struct mg_ioctl_call *call);

/* If a faulting address is the program's own memory, says how a GPU can reach it. */
void mg_xnack_advise(const struct mg_device *device, uint64_t address, struct mg_finding *finding);
