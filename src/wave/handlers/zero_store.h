/* Dropping stores of zero to pages that nobody has touched.
 *
 * Runtimes clear gigabytes with ordinary kernels, and the first touch of a page is slow and makes it
 * resident. A thread may rely on a hole that it has looked up until it stores anything or synchronises: up to
 * then, a store that another thread makes there can be said to have come after the dropped one. */
#pragma once

#include "wave/handlers/patterns.h"
#include "wave/memory.h"

static MG_UNUSED __attribute__((noinline)) bool stores_zero_to_hole(struct mg_wave *wave,
                                                                    const uint32_t *data, unsigned dwords,
                                                                    uint64_t lanes, uint64_t address,
                                                                    uint64_t bytes)
{
    vu32 bits = {0};
    for (; dwords-- > 0; data += MG_MAX_LANES)
        for (unsigned lane = 0; lane <= last_of(lanes); lane += LANES)
            bits |= *(const vu32 *)(data + lane) & active_in(lanes, lane);
    return !any_bits(bits) && mg_holes_bytes_above(&wave->executor->holes, wave->tlb, address) >= bytes;
}

/* Of a store from the registers at `data`, to somewhere in the `bytes` from `address` up. */
ALWAYS_INLINE bool store_is_needless(struct mg_wave *wave, const uint32_t *data, unsigned dwords,
                                     uint64_t lanes, uint64_t address, uint64_t bytes)
{
    return MG_UNLIKELY(!(data[first_of(lanes)] | data[last_of(lanes)])) &&
           wave->executor->holes.lookup_budget > 0 &&
           stores_zero_to_hole(wave, data, dwords, lanes, address, bytes);
}
