/* A free list of large blocks of one size, for waves and workgroups. A block costs only the pages that are
 * touched, and the one used last is used next, while it is still in the processor's caches. */
#pragma once

#include <pthread.h>
#include <stddef.h>

struct mg_free_list {
    size_t block_size;
    pthread_mutex_t lock;
    void **blocks;
    size_t count, capacity;
};

#define MG_FREE_LIST_CACHE_SIZE 32

/* A few blocks that one thread keeps, to need no lock. */
struct mg_free_list_cache {
    unsigned count;
    void *blocks[MG_FREE_LIST_CACHE_SIZE];
};

/* Blocks are aligned to a page, and keep what their last user left in them. */
void *mg_free_list_take_shared(struct mg_free_list *list);
void mg_free_list_give_shared(struct mg_free_list *list, void *block);

/* Returns the spare blocks to the system. */
void mg_free_list_trim(struct mg_free_list *list);

/* For the child of a fork, which does not inherit the blocks. */
void mg_free_list_forget(struct mg_free_list *list);

static inline void *mg_free_list_take(struct mg_free_list *list, struct mg_free_list_cache *cache)
{
    return cache->count ? cache->blocks[--cache->count] : mg_free_list_take_shared(list);
}

/* `cache` may be NULL. */
static inline void mg_free_list_give(struct mg_free_list *list, struct mg_free_list_cache *cache, void *block)
{
    if (cache && cache->count < MG_FREE_LIST_CACHE_SIZE)
        cache->blocks[cache->count++] = block;
    else
        mg_free_list_give_shared(list, block);
}
