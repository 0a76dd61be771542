/* A set-associative cache. It keeps a line until it is told otherwise, or needs the room. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wave/weak/line.h"

#define MG_CACHE_WAYS 8

/* A line's key is the same for each of its addresses, is a multiple of MG_LINE_BYTES, and is not 0. */
struct mg_cache_set {
    uint64_t keys[MG_CACHE_WAYS];
    uint64_t invalidations; /* Those of the cache that have been applied to this set. */
    unsigned next_victim;
    bool is_listed; /* In `dirty_sets`. */
    struct mg_line lines[MG_CACHE_WAYS];
};

struct mg_cache {
    struct mg_cache_set *sets;
    unsigned set_count; /* A power of two. */
    uint64_t invalidations;
    unsigned *dirty_sets; /* Those that may have dirty lines. */
    size_t dirty_count, dirty_capacity;
};

/* It holds at most `bytes`, and at least one set. */
void mg_cache_init(struct mg_cache *cache, uint64_t bytes);
void mg_cache_free(struct mg_cache *cache);

/* NULL if it has no such line. */
struct mg_line *mg_cache_find(struct mg_cache *cache, uint64_t key);

/* Finds the line, or adds one with no valid bytes. Another may be written back to make room. */
struct mg_line *mg_cache_allocate(struct mg_cache *cache, uint64_t key);

/* Takes over the dirty bytes of `store`. */
void mg_cache_keep(struct mg_cache *cache, uint64_t key, const struct mg_line *store);

/* Writes a line back and drops it, if the cache has it. */
void mg_cache_evict(struct mg_cache *cache, uint64_t key);

/* Writes back all dirty bytes, and drops their lines. */
void mg_cache_write_back(struct mg_cache *cache);

/* Drops all but the dirty bytes. */
static inline void mg_cache_invalidate(struct mg_cache *cache)
{
    cache->invalidations++;
}
