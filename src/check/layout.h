/* How the addresses of a wave's lanes lie to each other. A program has few such layouts, and uses each
 * millions of times, so what the checkers need to know of one is worked out once. */
#pragma once

#include "wave/wave.h"

struct mg_span {
    uint64_t start, end;
};

/* They never change, and are kept for good. */
struct mg_layout {
    uint32_t offsets[MG_MAX_LANES]; /* From the lowest. Inactive lanes repeat an active one's. */
    uint32_t active[MG_MAX_LANES];  /* All ones for an active lane. */
    uint64_t lanes;
    uint32_t bytes, highest;
    bool is_dense;
    unsigned span_count;
    struct mg_span spans[]; /* From the lowest offset. */
};

/* One of a thread's guesses at a layout, by a few of its lanes. */
struct mg_layout_guess {
    const struct mg_layout *layout; /* Or NULL. */
    uint32_t signature;
    uint32_t misses; /* In a row. */
};

struct mg_layout_guess *mg_layout_guess(const uint32_t offsets[MG_MAX_LANES], uint64_t lanes, uint32_t bytes);

struct mg_footprint;

/* The guess was wrong for a footprint, whose layout may become the next. */
void mg_layout_learn(struct mg_layout_guess *guess, const struct mg_footprint *footprint);
