/* The table of decoded blocks, and the memory that they live in. */
#include "wave/code_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"

enum {
    CHUNK_BYTES = 256 << 10,
    ALIGNMENT = 64,
    PAGE_DWORDS = MG_PAGE_SIZE / 4,
};

/* The dwords that were fetched from a page, as they were then. The rest of it may be data that others write.
 */
struct mg_code_copy {
    const uint8_t *page;
    _Atomic uint64_t fetched[PAGE_DWORDS / 64];
    uint32_t dwords[PAGE_DWORDS];
};

struct mg_code_chunk {
    struct mg_code_chunk *older;
};

struct mg_code_cleanup {
    void (*clean_up)(void *);
    void *argument;
    struct mg_code_cleanup *next;
};

struct mg_code_cache *mg_code_cache_create(void)
{
    static _Atomic uint64_t created;
    struct mg_code_cache *cache = mg_alloc(sizeof *cache);
    cache->serial = ++created;
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void mg_code_cache_on_destroy(struct mg_code_cache *cache, void (*clean_up)(void *), void *argument)
{
    struct mg_code_cleanup *cleanup = mg_code_cache_alloc(cache, sizeof *cleanup);
    pthread_mutex_lock(&cache->lock);
    *cleanup = (struct mg_code_cleanup){clean_up, argument, cache->cleanups};
    cache->cleanups = cleanup;
    pthread_mutex_unlock(&cache->lock);
}

void mg_code_cache_destroy(struct mg_code_cache *cache)
{
    for (const struct mg_code_cleanup *cleanup = cache->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->clean_up(cleanup->argument);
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

static struct mg_code_copy *copy_of(struct mg_code_cache *cache, const uint8_t *page)
{
    for (unsigned n = cache->copy_count; n-- > 0;)
        if (cache->copies[n]->page == page)
            return cache->copies[n];
    struct mg_code_copy *copy = mg_code_cache_alloc(cache, sizeof *copy);
    copy->page = page;
    pthread_mutex_lock(&cache->lock);
    bool fits = cache->copy_count < MG_CODE_COPIES;
    if (fits) {
        cache->copies[cache->copy_count] = copy;
        cache->copy_count++;
    }
    pthread_mutex_unlock(&cache->lock);
    return fits ? copy : NULL;
}

/* What the first fetch from that place found, which is `dword` if this is the first. */
static uint32_t first_fetched(struct mg_code_cache *cache, struct mg_code_copy *copy, size_t index,
                              uint32_t dword)
{
    _Atomic uint64_t *fetched = &copy->fetched[index / 64];
    uint64_t bit = UINT64_C(1) << index % 64;
    if (!(*fetched & bit)) {
        pthread_mutex_lock(&cache->lock);
        if (!(*fetched & bit))
            copy->dwords[index] = dword;
        *fetched |= bit;
        pthread_mutex_unlock(&cache->lock);
    }
    return copy->dwords[index];
}

uint32_t mg_code_cache_fetch(struct mg_code_cache *cache, const uint8_t *host, struct mg_code_copy **recent)
{
    uint32_t dword;
    memcpy(&dword, host, sizeof dword);
    if (cache->may_be_stale)
        return dword;
    size_t into = (uintptr_t)host % MG_PAGE_SIZE;
    if (!*recent || (*recent)->page != host - into)
        *recent = copy_of(cache, host - into);
    if (!*recent || first_fetched(cache, *recent, into / 4, dword) != dword)
        cache->may_be_stale = true;
    return dword;
}

static bool is_unchanged(const struct mg_code_copy *copy)
{
    for (size_t word = 0; word < MG_COUNT(copy->fetched); word++) {
        for (uint64_t left = copy->fetched[word]; left;) {
            uint64_t later = left & (left + (left & -left)); /* Without the lowest run of ones. */
            size_t first = word * 64 + (size_t)__builtin_ctzll(left);
            size_t count = (size_t)__builtin_popcountll(left ^ later);
            if (memcmp(copy->page + first * 4, &copy->dwords[first], count * 4) != 0)
                return false;
            left = later;
        }
    }
    return true;
}

bool mg_code_cache_is_current(const struct mg_code_cache *cache)
{
    for (unsigned n = cache->copy_count; n-- > 0 && !cache->may_be_stale;)
        if (!is_unchanged(cache->copies[n]))
            return false;
    return !cache->may_be_stale;
}
