/* The RDMA NIC and its kernel driver, as libibverbs meets them. docs/nic.md says how they work. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns false if the request is not for a NIC. Otherwise `*error` gets 0 or an errno. */
bool mg_nic_ioctl(int descriptor, unsigned long request, void *argument, int *error);
