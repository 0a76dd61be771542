// Ends the program with a message when an RCCL call fails.
#pragma once

#include <rccl/rccl.h>

#include "hip_check.h"

#define RCCL_CHECK(call)                                                             \
    do {                                                                             \
        ncclResult_t rccl_status = (call);                                           \
        if (rccl_status != ncclSuccess)                                              \
            call_failed(__FILE__, __LINE__, #call, ncclGetErrorString(rccl_status)); \
    } while (0)
