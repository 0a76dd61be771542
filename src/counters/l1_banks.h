/* The cycles in which the vector L1 of a CDNA chip serves an access. */
#pragma once

#include "check/footprint.h"

/* Recent results. They depend only on the layout, and on where in a line it starts. Zeroed, it is empty. */
struct mg_l1_results {
    struct mg_l1_result {
        const struct mg_layout *layout;
        uint32_t start, cycles;
    } results[256];
};

/* For a wave of 64, and global memory. Misses are not part of it. */
unsigned mg_l1_banks_count(struct mg_l1_results *recent, const struct mg_footprint *footprint,
                           unsigned line_bytes);
