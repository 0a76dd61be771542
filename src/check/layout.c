/* Keeps the layouts that have come more than once, and each thread's table of guesses. */
#include "check/layout.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/macros.h"
#include "base/thread.h"
#include "check/footprint.h"

enum {
    GUESS_BITS = 10,
    MISSES_TO_LEARN = 16, /* Layouts that differ only in other lanes must not keep displacing each other. */
    MOST_LAYOUTS = 1 << 14,
};

struct mg_layout_guess *mg_layout_guess(const uint32_t offsets[MG_MAX_LANES], uint64_t lanes, uint32_t bytes)
{
    static MG_THREAD_LOCAL struct mg_layout_guess *guesses;
    if (MG_UNLIKELY(!guesses))
        guesses = mg_alloc(sizeof *guesses << GUESS_BITS);

    /* Lanes at which rows and swizzles of the usual sizes show, and the last. */
    uint64_t last = UINT64_C(1) << (63 - __builtin_clzll(lanes)), sum = lanes * 0x9e3779b97f4a7c15 + bytes;
    uint32_t first = offsets[__builtin_ctzll(lanes)];
    static const uint8_t from[] = {1, 11, 21, 38, 63};
#pragma GCC unroll 5
    for (unsigned i = 0; i < MG_COUNT(from); i++)
        sum += (offsets[__builtin_ctzll((lanes >> from[i] << from[i]) | last)] - first) * mg_hash_mix(0, i);
    uint32_t signature = (uint32_t)(sum * 0xbf58476d1ce4e5b9 >> 32);

    struct mg_layout_guess *guess = &guesses[signature >> (32 - GUESS_BITS)];
    if (MG_UNLIKELY(guess->signature != signature))
        *guess = (struct mg_layout_guess){NULL, signature, MISSES_TO_LEARN - 3};
    return guess;
}

static const struct mg_layout *add(struct mg_intern_table *layouts, uint64_t key,
                                   const struct mg_footprint *footprint)
{
    MG_AUTO_FREE struct mg_layout *layout = mg_alloc(sizeof *layout + MG_MAX_LANES * sizeof *layout->spans);
    layout->lanes = footprint->lanes;
    layout->bytes = footprint->bytes;
    layout->highest = footprint->high - footprint->low;
    layout->is_dense = footprint->is_dense;
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane++) {
        layout->offsets[lane] = footprint->offsets[lane] - footprint->low;
        layout->active[lane] = -(uint32_t)(footprint->lanes >> lane & 1);
    }
    layout->span_count = mg_footprint_spans(footprint, layout->spans);
    for (struct mg_span *span = layout->spans; span < layout->spans + layout->span_count; span++) {
        span->start -= footprint->base + footprint->low;
        span->end -= footprint->base + footprint->low;
    }
    return mg_intern_add(layouts, key, layout, sizeof *layout + layout->span_count * sizeof *layout->spans);
}

void mg_layout_learn(struct mg_layout_guess *guess, const struct mg_footprint *footprint)
{
    static struct mg_intern_table layouts;
    static atomic_uint count;
    if (++guess->misses < MISSES_TO_LEARN)
        return;
    guess->misses = 0;
    uint64_t key = mg_hash_mix(footprint->bytes, footprint->lanes);
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane++)
        key = mg_hash_mix(key, footprint->offsets[lane] - footprint->low);
    guess->layout = mg_intern_find(&layouts, key);
    if (!guess->layout && count < MOST_LAYOUTS) {
        count++;
        guess->layout = add(&layouts, key, footprint);
    }
}
