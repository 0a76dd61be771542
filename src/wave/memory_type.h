/* How a GPU's caches treat a page, which Linux's driver decides from how the memory was allocated. */
#pragma once

#include <stdint.h>

#include "isa/target.h"

/* The MTYPE of a page table entry. */
enum mg_mtype {
    MG_MTYPE_RW, /* L2 keeps stores until a write-back. Others' stores invalidate its lines. */
    MG_MTYPE_NC, /* L2 keeps stores until a write-back, and lines until an invalidation. */
    MG_MTYPE_CC, /* Stores go through L2. Others' stores invalidate its lines. */
    MG_MTYPE_UC, /* Not cached. */
};

enum mg_grain {
    MG_GRAIN_COARSE,   /* hipMalloc */
    MG_GRAIN_FINE,     /* hipDeviceMallocFinegrained, and most of hipHostMalloc */
    MG_GRAIN_EXTENDED, /* Fine-grained, with KFD's EXT_COHERENT */
    MG_GRAIN_UNCACHED,
};

enum mg_home {
    MG_HOME_OWN,
    MG_HOME_PEER,
    MG_HOME_HOST,
};

struct mg_memory_type {
    uint8_t mtype; /* enum mg_mtype */
    uint8_t grain; /* enum mg_grain */
    uint8_t home;  /* enum mg_home */
};

struct mg_memory_type mg_memory_type_of(enum mg_target target, enum mg_grain grain, enum mg_home home);
