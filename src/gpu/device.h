/* The state of one GPU, private to this module. */
#pragma once

#include "gpu/gpu.h"
#include "gpu/gws.h"
#include "isa/target.h"
#include "profile/profile.h"
#include "wave/debugging.h"
#include "wave/weak_memory.h"

struct mg_gpu {
    const struct mg_profile *profile;
    const struct mg_features *features;
    unsigned index;
    const struct mg_gpu_callbacks *callbacks;
    void *driver;
    struct mg_space *space;
    struct mg_code_index code;
    struct mg_gws gws;
    struct mg_weak_gpu *caches; /* NULL without --weak-memory. */
    _Atomic bool is_lost;
    struct mg_watchpoint watchpoints[MG_WATCHPOINTS]; /* They change only while all queues are paused. */
};
