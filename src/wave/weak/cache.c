/* Kernels write back and invalidate whole caches often, so neither visits every set. */
#include "wave/weak/cache.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/macros.h"

void mg_cache_init(struct mg_cache *cache, uint64_t bytes)
{
    unsigned count = 1U << (63 - __builtin_clzll(bytes / MG_LINE_BYTES / MG_CACHE_WAYS | 1));
    *cache = (struct mg_cache){.sets = mg_alloc_sparse(count * sizeof *cache->sets), .set_count = count};
}

void mg_cache_free(struct mg_cache *cache)
{
    mg_alloc_free_sparse(cache->sets, cache->set_count * sizeof *cache->sets);
    free(cache->dirty_sets);
}

static struct mg_cache_set *set_of(struct mg_cache *cache, uint64_t key)
{
    struct mg_cache_set *set = &cache->sets[key / MG_LINE_BYTES & (cache->set_count - 1)];
    if (MG_UNLIKELY(set->invalidations != cache->invalidations)) {
        set->invalidations = cache->invalidations;
        for (unsigned way = 0; way < MG_CACHE_WAYS; way++)
            if (set->keys[way] && !(set->lines[way].valid = set->lines[way].dirty))
                set->keys[way] = 0;
    }
    return set;
}

/* MG_CACHE_WAYS if there is none. The key 0 finds a free way. */
static unsigned way_of(const struct mg_cache_set *set, uint64_t key)
{
    unsigned way = 0;
    while (way < MG_CACHE_WAYS && set->keys[way] != key)
        way++;
    return way;
}

static void evict(struct mg_cache_set *set, unsigned way)
{
    struct mg_line *line = &set->lines[way];
    mg_byte_mask dirty = line->dirty;
    /* First, since a fault of the host does not come back here. */
    line->valid = line->dirty = 0;
    set->keys[way] = 0;
    mg_line_write(line->memory, line->data, dirty);
}

struct mg_line *mg_cache_find(struct mg_cache *cache, uint64_t key)
{
    struct mg_cache_set *set = set_of(cache, key);
    unsigned way = way_of(set, key);
    return way < MG_CACHE_WAYS ? &set->lines[way] : NULL;
}

struct mg_line *mg_cache_allocate(struct mg_cache *cache, uint64_t key)
{
    struct mg_cache_set *set = set_of(cache, key);
    unsigned way = way_of(set, key);
    if (way == MG_CACHE_WAYS && (way = way_of(set, 0)) == MG_CACHE_WAYS) {
        way = set->next_victim++ % MG_CACHE_WAYS;
        evict(set, way);
    }
    set->keys[way] = key;
    return &set->lines[way];
}

void mg_cache_keep(struct mg_cache *cache, uint64_t key, const struct mg_line *store)
{
    struct mg_line *line = mg_cache_allocate(cache, key);
    mg_line_write(line->data, store->data, store->dirty);
    line->valid |= store->dirty;
    line->dirty |= store->dirty;
    line->memory = store->memory;
    line->address = store->address;

    struct mg_cache_set *set = set_of(cache, key);
    if (!set->is_listed) {
        set->is_listed = true;
        cache->dirty_sets = mg_alloc_grow(cache->dirty_sets, &cache->dirty_capacity, cache->dirty_count + 1,
                                          sizeof *cache->dirty_sets);
        cache->dirty_sets[cache->dirty_count++] = (unsigned)(set - cache->sets);
    }
}

void mg_cache_evict(struct mg_cache *cache, uint64_t key)
{
    struct mg_cache_set *set = set_of(cache, key);
    unsigned way = way_of(set, key);
    if (way < MG_CACHE_WAYS)
        evict(set, way);
}

void mg_cache_write_back(struct mg_cache *cache)
{
    for (; cache->dirty_count; cache->dirty_count--) {
        struct mg_cache_set *set = &cache->sets[cache->dirty_sets[cache->dirty_count - 1]];
        for (unsigned way = 0; way < MG_CACHE_WAYS; way++)
            if (set->keys[way] && set->lines[way].dirty)
                evict(set, way);
        set->is_listed = false;
    }
}
