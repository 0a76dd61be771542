/* Which lines a small cache may hold, and since when. A line that is not there cannot be stale. */
#pragma once

#include "check/race/history.h"

#define MG_CACHED_LINE_BYTES 128

/* 32 KiB, like a CU's L1. Each entry has half of a line's number, and then the time of its first load. */
struct mg_cached_lines {
    _Atomic uint64_t entries[256];
};

/* `emptied` is the time when the cache was last invalidated. */
static inline void mg_cached_lines_load(struct mg_cached_lines *lines, uint64_t address, uint32_t emptied)
{
    uint32_t line = (uint32_t)(address / MG_CACHED_LINE_BYTES);
    _Atomic uint64_t *place = &lines->entries[(uint8_t)line];
    uint64_t entry = atomic_load_explicit(place, memory_order_relaxed);
    if (entry >> 32 != line || (uint32_t)entry < emptied)
        atomic_store_explicit(place, (uint64_t)line << 32 | (uint32_t)mg_history->count,
                              memory_order_relaxed);
}

static inline bool mg_cached_lines_predate(const struct mg_cached_lines *lines, uint64_t address,
                                           uint32_t emptied, uint32_t written)
{
    uint32_t line = (uint32_t)(address / MG_CACHED_LINE_BYTES);
    uint64_t entry = atomic_load_explicit(&lines->entries[(uint8_t)line], memory_order_relaxed);
    return entry >> 32 == line && (uint32_t)entry >= emptied && (uint32_t)entry < written;
}
