/* Fetching what an instruction will access the time after next.
 *
 * A GPU hides the latency of memory behind other waves. Here so many host instructions lie between two
 * accesses that the host's misses do not overlap, and its own prefetcher follows neither tiles nor strided
 * loops. */
#pragma once

#include "wave/executor.h"
#include "wave/handlers/patterns.h"
#include "wave/step.h"

enum {
    CACHE_LINE = 64,
    LONGEST_PREFETCH = 16 * CACHE_LINE,
};

/* An instruction advances steadily from one turn of its loop to the next, and from a wave of one workgroup to
 * the same wave of the next. */
ALWAYS_INLINE const uint8_t *later_access(struct mg_wave *wave, uint64_t instruction, const uint8_t *host)
{
    uintptr_t *last =
        &wave->executor->last_accesses[(instruction + wave->number * 67) % MG_PREFETCHED_INSTRUCTIONS];
    const uint8_t *later = (const uint8_t *)((uintptr_t)host + 2 * ((uintptr_t)host - *last));
    *last = (uintptr_t)host;
    return later;
}

ALWAYS_INLINE void prefetch_range(const uint8_t *first, size_t last)
{
    for (size_t done = 0; done <= last; done += CACHE_LINE)
        __builtin_prefetch(first + done);
}

ALWAYS_INLINE void prefetch_later_access(struct mg_wave *wave, const struct mg_step *step,
                                         const uint8_t *host, const struct mg_pattern *pattern)
{
    const uint8_t *later = later_access(wave, step->pc / 4, host);
    if (pattern->kind == MG_PATTERN_LINEAR) {
        if (pattern->above < LONGEST_PREFETCH)
            prefetch_range(later, pattern->above);
    } else if (pattern->kind == MG_PATTERN_LINEAR_SLICES) {
        for (unsigned lane = 0; lane < wave->lanes; lane += LANES)
            prefetch_range(later + pattern->apart[lane], (LANES - 1) * step->access.bytes);
    } else if (step->access.bytes >= 8) { /* Such lanes mostly come in the rows of a tile. */
        for (unsigned lane = 0; lane < wave->lanes; lane += CACHE_LINE / 16)
            __builtin_prefetch(later + pattern->apart[lane]);
    }
}
