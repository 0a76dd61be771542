/* Launching a kernel from the COMPUTE_ registers, as runtimes without ROCr do. */
#pragma once

#include <stdint.h>

#include "gpu/worker.h"

/* The registers by their offset in a SET_SH_REG command. */
#define MG_PM4_FIRST_COMPUTE_REGISTER 0x200
#define MG_PM4_COMPUTE_REGISTERS 0x80

/* `dimensions` and `initiator` are those of a DISPATCH_DIRECT command. */
void mg_pm4_dispatch(struct mg_worker *worker, const uint32_t dimensions[3], uint32_t initiator);
