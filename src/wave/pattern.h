/* How the addresses of a wave's lanes lie to each other. It is found from their indices, whatever the base,
 * so accesses through the same register can share it. */
#pragma once

#include <stdint.h>

#include "wave/wave.h"

#define MG_PATTERNS 8 /* That a thread keeps. The first is for whatever is not shared. */

enum mg_pattern_kind {
    MG_PATTERN_LINEAR,        /* Each lane is `stride` past the one before it. */
    MG_PATTERN_LINEAR_SLICES, /* That holds within each slice, and all lanes are active. */
    MG_PATTERN_SCATTERED,
};

/* All in bytes, and measured from the first active lane. */
struct mg_pattern {
    _Alignas(64) int32_t apart[MG_MAX_LANES]; /* 0 for inactive lanes. Linear slices need only their first. */
    uint64_t below, above; /* The furthest lanes. UINT64_MAX if `apart` cannot reach them. */
    uint64_t offset;       /* Of that lane, from the base. */
    uint32_t stride;
    enum mg_pattern_kind kind;
};
