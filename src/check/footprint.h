/* The bytes that one access of a wave touches. */
#pragma once

#include "check/layout.h"
#include "check/plan.h"

/* For a function that is a loop over lanes. Clones are chosen before ThreadSanitizer has started. */
#ifdef __SANITIZE_THREAD__
#define MG_LANE_LOOP
#else
#define MG_LANE_LOOP __attribute__((target_clones("avx512f", "avx2", "default")))
#endif

enum mg_memory_kind {
    MG_IN_GLOBAL,
    MG_IN_LDS,
    MG_IN_SCRATCH, /* Offsets are within a lane's own. */
};

/* Lanes that reach one kind of memory, within 4 GiB of `base`. Nearly every access has just one. */
struct mg_footprint {
    enum mg_memory_kind kind;
    uint32_t bytes; /* Of each lane. */
    uint64_t lanes;
    uint64_t base;
    uint32_t low, high; /* The least and the greatest offset. */
    bool is_dense;      /* The lanes' bytes follow each other, from `low` to the end of `high`'s. */
    const struct mg_layout *layout; /* Or NULL. */
    uint32_t offsets[MG_MAX_LANES]; /* Only if there is no layout. The other lanes repeat one of these. */
};

/* Finds the footprint of some of `*lanes` and takes them out. Returns false when none is left. */
bool mg_footprint_next(struct mg_wave *wave, const struct mg_access_plan *plan, uint64_t *lanes,
                       struct mg_footprint *footprint);

/* Completes one that has its kind, bytes, lanes and base. `offsets` has MG_MAX_LANES, whatever the wave. */
void mg_footprint_take_offsets(struct mg_footprint *footprint, const uint32_t *offsets, uint32_t added);

/* The same for the first lane alone, at `offset`. */
void mg_footprint_take_first_lane(struct mg_footprint *footprint, uint32_t offset);

static inline void mg_footprint_copy(struct mg_footprint *to, const struct mg_footprint *from)
{
    if (from->layout)
        __builtin_memcpy(to, from, offsetof(struct mg_footprint, offsets));
    else
        *to = *from;
}

static inline uint32_t mg_footprint_offset(const struct mg_footprint *footprint, unsigned lane)
{
    return footprint->layout ? footprint->low + footprint->layout->offsets[lane] : footprint->offsets[lane];
}

static inline uint64_t mg_footprint_address(const struct mg_footprint *footprint, unsigned lane)
{
    return footprint->base + mg_footprint_offset(footprint, lane);
}

static inline uint64_t mg_footprint_end(const struct mg_footprint *footprint)
{
    return footprint->base + footprint->high + footprint->bytes;
}

/* The lowest lane of some, which it takes out. */
static inline unsigned mg_take_lane(uint64_t *lanes)
{
    unsigned lane = (unsigned)__builtin_ctzll(*lanes);
    *lanes &= *lanes - 1;
    return lane;
}

/* Its bytes in the order of the lanes, joined where one lane goes on from another. Returns how many. */
unsigned mg_footprint_spans(const struct mg_footprint *footprint, struct mg_span *spans);

/* The lowest lane that touches a byte, or -1. */
int mg_footprint_lane_at(const struct mg_footprint *footprint, uint64_t address);

/* One bit for each byte of the aligned dword at `dword` that lies from `start` to before `end`. */
static inline unsigned mg_bytes_of_dword(uint64_t dword, uint64_t start, uint64_t end)
{
    return (start > dword ? 15U << (start - dword) : 15) & (end - dword < 4 ? (1U << (end - dword)) - 1 : 15);
}

/* Whether a lane's store would leave memory as it is. */
bool mg_footprint_stores_the_same(struct mg_wave *wave, const struct mg_access_plan *plan,
                                  const struct mg_footprint *footprint, unsigned lane);
