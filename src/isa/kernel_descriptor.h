/* The descriptor that a code object holds for each kernel. */
#pragma once

#include <assert.h>
#include <stdint.h>

struct mg_kernel_descriptor {
    uint32_t group_segment_size, private_segment_size, kernarg_size, reserved0;
    int64_t entry_offset;
    uint32_t reserved1[5];
    uint32_t rsrc3, rsrc1, rsrc2;
    uint16_t properties, kernarg_preload;
    uint32_t reserved2;
};

static_assert(sizeof(struct mg_kernel_descriptor) == 64, "a kernel descriptor is 64 bytes");

#define MG_KERNEL_WAVE32 (1 << 10) /* In `properties`. */
