/* Scans whole cache lines of the host's, and goes by lanes only if poison lies near. */
#include "check/poison.h"

#include <string.h>

#include "base/macros.h"
#include "check/heap.h"

#define LINE_BYTES 64
#define LINE_DWORDS (LINE_BYTES / 4)

MG_LANE_LOOP static void fill_with_poison(uint8_t *bytes, size_t dwords)
{
    for (size_t i = 0; i < dwords; i++)
        memcpy(bytes + 4 * i, &(uint32_t){MG_POISON}, 4);
}

void mg_poison_fill(uint8_t *bytes, size_t dwords)
{
    fill_with_poison(bytes, dwords);
}

/* Of the host's cache lines that hold some bytes. A line lies in one page, so all of it can be read. */
static inline __attribute__((always_inline)) void look_at_lines(const uint8_t *start, const uint8_t *end,
                                                                uint32_t found[restrict LINE_DWORDS])
{
    for (const uint8_t *line = start - (uintptr_t)start % LINE_BYTES; line < end; line += LINE_BYTES)
#pragma GCC unroll 1
        for (unsigned i = 0; i < LINE_DWORDS; i++)
            found[i] |= -(uint32_t)(((const uint32_t *)line)[i] == MG_POISON);
}

/* Whether poison lies near the footprint, or that is quicker to tell by its lanes. */
MG_LANE_LOOP static bool may_have_poison(const uint8_t *lowest, const struct mg_footprint *footprint)
{
    const struct mg_layout *layout = footprint->layout;
    uint64_t extent = (uint64_t)footprint->high - footprint->low + footprint->bytes;
    uint32_t found[LINE_DWORDS] = {0}, any = 0;
    bool has_wide_gaps = layout && !footprint->is_dense && layout->span_count * 4 * LINE_BYTES <= extent;
    if (has_wide_gaps)
        for (const struct mg_span *span = layout->spans; span < layout->spans + layout->span_count; span++)
            look_at_lines(lowest + span->start, lowest + span->end, found);
    else if (extent <= MG_MAX_LANES * LINE_BYTES)
        look_at_lines(lowest, lowest + extent, found);
    else
        return true;
    for (unsigned i = 0; i < LINE_DWORDS; i++)
        any |= found[i];
    return any;
}

bool mg_poison_is_in(const uint8_t *lowest, const struct mg_footprint *footprint)
{
    if (MG_LIKELY(!may_have_poison(lowest, footprint)))
        return false;
    /* All lanes in one short loop, so that their misses of the host's caches overlap. */
    const uint32_t *offsets = footprint->layout ? footprint->layout->offsets : footprint->offsets;
    uintptr_t base = (uintptr_t)lowest - (footprint->layout ? 0 : footprint->low);
    bool found = false;
    for (unsigned byte = 0; byte < footprint->bytes; byte += 4)
        for (unsigned lane = 0; lane < MG_MAX_LANES; lane++)
            found |= *(const uint32_t *)((base + offsets[lane] + byte) & ~(uintptr_t)3) == MG_POISON;
    return found;
}
