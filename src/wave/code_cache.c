/* The table of decoded blocks, and the memory that they live in. */
#include "wave/code_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"

enum {
    CHUNK_BYTES = 256 << 10,
    ALIGNMENT = 64,
};

struct mg_code_chunk {
    struct mg_code_chunk *older;
};

struct mg_code_cache *mg_code_cache_create(void)
{
    struct mg_code_cache *cache = mg_alloc(sizeof *cache);
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void mg_code_cache_destroy(struct mg_code_cache *cache)
{
    for (struct mg_code_chunk *chunk = cache->newest, *older; chunk; chunk = older) {
        older = chunk->older;
        free(chunk);
    }
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

void *mg_code_cache_alloc(struct mg_code_cache *cache, size_t size)
{
    size = mg_round_up(size, ALIGNMENT);
    pthread_mutex_lock(&cache->lock);
    if (size > (size_t)(cache->end - cache->unused)) {
        size_t usable = mg_max(size, CHUNK_BYTES);
        struct mg_code_chunk *chunk = mg_alloc(usable + ALIGNMENT);
        chunk->older = cache->newest;
        cache->newest = chunk;
        cache->unused = (char *)chunk + ALIGNMENT - (uintptr_t)chunk % ALIGNMENT;
        cache->end = cache->unused + usable;
    }
    void *memory = cache->unused;
    cache->unused += size;
    pthread_mutex_unlock(&cache->lock);
    return memory;
}

void mg_code_cache_add(struct mg_code_cache *cache, struct mg_block *block)
{
    _Atomic(struct mg_block *) *bucket = &cache->buckets[block->pc / 4 % MG_CODE_BUCKETS];
    block->next_in_bucket = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &block->next_in_bucket, block))
        continue;
}

static const struct mg_code_copy *copy_of(struct mg_code_cache *cache, const uint8_t *page)
{
    for (unsigned n = cache->copy_count; n-- > 0;)
        if (cache->copies[n].page == page)
            return &cache->copies[n];
    const uint8_t *copy = memcpy(mg_code_cache_alloc(cache, MG_PAGE_SIZE), page, MG_PAGE_SIZE);
    pthread_mutex_lock(&cache->lock);
    struct mg_code_copy *added =
        cache->copy_count < MG_CODE_COPIES ? &cache->copies[cache->copy_count] : NULL;
    if (added) {
        *added = (struct mg_code_copy){page, copy};
        cache->copy_count++;
    }
    pthread_mutex_unlock(&cache->lock);
    return added;
}

uint32_t mg_code_cache_fetch(struct mg_code_cache *cache, const uint8_t *host,
                             const struct mg_code_copy **recent)
{
    uint32_t dword;
    memcpy(&dword, host, sizeof dword);
    if (cache->may_be_stale)
        return dword;
    size_t into = (uintptr_t)host % MG_PAGE_SIZE;
    if (!*recent || (*recent)->page != host - into)
        *recent = copy_of(cache, host - into);
    if (!*recent || memcmp((*recent)->copy + into, &dword, sizeof dword) != 0)
        cache->may_be_stale = true;
    return dword;
}

bool mg_code_cache_is_current(const struct mg_code_cache *cache)
{
    for (unsigned n = cache->copy_count; n-- > 0 && !cache->may_be_stale;)
        if (memcmp(cache->copies[n].page, cache->copies[n].copy, MG_PAGE_SIZE) != 0)
            return false;
    return !cache->may_be_stale;
}
