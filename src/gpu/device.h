/* The state of one GPU, private to this module. */
#pragma once

#include "gpu/gpu.h"
#include "gpu/gws.h"
#include "isa/target.h"
#include "profile/profile.h"
#include "wave/weak_memory.h"

/* What the command processor and the wave launcher do differently on each target. */
struct mg_gpu_traits {
    uint32_t lds_granule;         /* Of a size in a register. */
    uint32_t lds_block;           /* Of an allocation. */
    uint32_t vgpr_granule_dwords; /* Registers times lanes, in one step of a descriptor's VGPR count. */
    uint32_t scratch_granule;     /* The unit of COMPUTE_TMPRING_SIZE's WAVESIZE. */
    bool architected_flat_scratch;
    bool has_wave32; /* RDNA, whose CUs also come in pairs that a workgroup can span. */
};

struct mg_gpu {
    const struct mg_profile *profile;
    const struct mg_gpu_traits *traits;
    unsigned index;
    const struct mg_gpu_callbacks *callbacks;
    void *driver;
    struct mg_space *space;
    struct mg_code_index code;
    struct mg_gws gws;
    struct mg_weak_gpu *caches; /* NULL without --weak-memory. */
    _Atomic bool is_lost;
};
