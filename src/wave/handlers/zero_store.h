/* Dropping stores of zero to pages that nobody has touched.
 *
 * Runtimes clear gigabytes with ordinary kernels, and the first touch of a page is slow and makes it
 * resident. A thread may rely on a hole that it has looked up until it stores anything or synchronises: up to
 * then, a store that another thread makes there can be said to have come after the dropped one. */
#pragma once

#include "wave/handlers/patterns.h"
#include "wave/memory.h"

/* `address` is the first lane's. Only stores that go upward from there qualify. */
static __attribute__((noinline)) bool stores_zero_to_hole(struct mg_wave *wave, const struct mg_step *step,
                                                          uint64_t lanes, uint64_t address,
                                                          const struct mg_pattern *pattern)
{
    vu32 bits = {0};
    for (size_t dword = 0; dword < mg_memory_dwords(step); dword++) {
        const uint32_t *data = mg_step_register(wave, step->dst) + dword * MG_MAX_LANES;
        for (unsigned lane = 0; lane <= last_of(lanes); lane += LANES)
            bits |= *(const vu32 *)(data + lane) & active_in(lanes, lane);
    }
    if (any_bits(bits))
        return false;
    uint64_t bytes_left = mg_holes_bytes_above(&wave->executor->holes, wave->tlb, address);
    return bytes_left >= step->access.bytes && pattern_fits(pattern, 0, bytes_left - step->access.bytes);
}

ALWAYS_INLINE bool store_is_needless(struct mg_wave *wave, const struct mg_step *step, uint64_t lanes,
                                     uint64_t address, const struct mg_pattern *pattern)
{
    const uint32_t *data = mg_step_register(wave, step->dst);
    return MG_UNLIKELY(!(data[first_of(lanes)] | data[last_of(lanes)])) &&
           wave->executor->holes.lookup_budget > 0 &&
           stores_zero_to_hole(wave, step, lanes, address, pattern);
}
