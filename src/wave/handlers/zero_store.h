/* Dropping stores of zero to pages that nobody has touched.
 *
 * Runtimes clear gigabytes with ordinary kernels, and the first touch of a page is slow and makes it
 * resident. A thread may rely on a hole that it has looked up until it stores anything or synchronises: up to
 * then, a store that another thread makes there can be said to have come after the dropped one. */
#pragma once

#include "wave/handlers/slices.h"
#include "wave/memory.h"

/* The lanes for which `values` is above `limit`, after subtracting `origin`. */
ALWAYS_INLINE uint64_t lanes_above(const uint32_t *values, uint32_t origin, uint32_t limit)
{
    uint64_t above = 0;
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES)
        above |= (uint64_t)mask_bits(*(const vu32 *)(values + lane) - origin > limit) << lane;
    return above;
}

/* Each lane's address is base + its offset. Only stores that go upward from the first lane qualify. */
static __attribute__((noinline)) bool stores_zero_to_hole(struct mg_wave *wave, const struct mg_step *step,
                                                          uint64_t lanes, uint64_t base,
                                                          const uint32_t *offsets)
{
    for (unsigned dword = 0; dword < mg_memory_dwords(step); dword++)
        if (lanes_above(mg_step_register(wave, step->dst) + dword * MG_MAX_LANES, 0, 0) & lanes)
            return false;
    uint32_t first = offsets[__builtin_ctzll(lanes)];
    uint64_t room = mg_tlb_hole_above(wave->tlb, base + first);
    return room >= step->access.bytes &&
           !(lanes_above(offsets, first, (uint32_t)mg_min(room - step->access.bytes, ~first)) & lanes);
}

ALWAYS_INLINE bool store_is_needless(struct mg_wave *wave, const struct mg_step *step, uint64_t lanes,
                                     uint64_t base, const uint32_t *offsets)
{
    return wave->tlb->hole_credit > 0 && mg_step_register(wave, step->dst)[__builtin_ctzll(lanes)] == 0 &&
           stores_zero_to_hole(wave, step, lanes, base, offsets);
}
