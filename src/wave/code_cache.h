/* Decoded blocks by address. They are only ever dropped all at once, so they may point at each other. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "wave/step.h"

#define MG_CODE_BUCKETS 8192
#define MG_CODE_COPIES 256 /* Beyond that many pages, comparing them costs more than decoding anew. */

struct mg_code_cache {
    uint64_t serial;      /* No other has it, as one may have its address. */
    pthread_mutex_t lock; /* Of the chunks and cleanups, and for adding to the copies. */
    struct mg_code_chunk *newest;
    char *unused, *end;
    struct mg_code_cleanup *cleanups;

    struct mg_code_copy *copies[MG_CODE_COPIES]; /* One for each page that code was read from. */
    atomic_uint copy_count;
    atomic_bool may_be_stale;

    void *_Atomic observed; /* What the observer knows of this code. */

    _Atomic(struct mg_block *) buckets[MG_CODE_BUCKETS];
};

struct mg_code_cache *mg_code_cache_create(void);
void mg_code_cache_destroy(struct mg_code_cache *cache);

/* For what the blocks hold outside the cache. By then no thread runs them. */
void mg_code_cache_on_destroy(struct mg_code_cache *cache, void (*clean_up)(void *), void *argument);

/* Zeroed memory, aligned to 64 bytes, that lives as long as the cache. */
void *mg_code_cache_alloc(struct mg_code_cache *cache, size_t size);

/* Reads a dword of code at a host address. `recent` starts as NULL, and saves a search for each dword. */
uint32_t mg_code_cache_fetch(struct mg_code_cache *cache, const uint8_t *host, struct mg_code_copy **recent);

/* Whether all that was fetched is still there. */
bool mg_code_cache_is_current(const struct mg_code_cache *cache);

/* Both are safe from any thread. Two threads may add the same block, and either copy serves. */
void mg_code_cache_add(struct mg_code_cache *cache, struct mg_block *block);

static inline struct mg_block *mg_code_cache_find(struct mg_code_cache *cache, uint64_t pc, uint64_t state)
{
    struct mg_block *block =
        atomic_load_explicit(&cache->buckets[pc / 4 % MG_CODE_BUCKETS], memory_order_acquire);
    while (block && (block->pc != pc || block->state != state))
        block = block->next_in_bucket;
    return block;
}
