/* Large blocks of one size, for waves and workgroups. A block costs only the pages that are touched, and
 * the one used last is used next, while it is still in the processor's caches. */
#pragma once

#include <pthread.h>
#include <stddef.h>

struct mg_stock {
    size_t block_size;
    pthread_mutex_t lock;
    void **blocks;
    size_t count, capacity;
};

#define MG_STOCK_CACHE_SIZE 32

/* A few blocks that one thread keeps, to need no lock. */
struct mg_stock_cache {
    unsigned count;
    void *blocks[MG_STOCK_CACHE_SIZE];
};

/* Blocks are aligned to a page, and keep what their last user left in them. */
void *mg_stock_take_shared(struct mg_stock *stock);
void mg_stock_give_shared(struct mg_stock *stock, void *block);

/* Returns the spare blocks to the system. */
void mg_stock_trim(struct mg_stock *stock);

/* For the child of a fork, which does not inherit the blocks. */
void mg_stock_forget(struct mg_stock *stock);

static inline void *mg_stock_take(struct mg_stock *stock, struct mg_stock_cache *cache)
{
    return cache->count ? cache->blocks[--cache->count] : mg_stock_take_shared(stock);
}

/* `cache` may be NULL. */
static inline void mg_stock_give(struct mg_stock *stock, struct mg_stock_cache *cache, void *block)
{
    if (cache && cache->count < MG_STOCK_CACHE_SIZE)
        cache->blocks[cache->count++] = block;
    else
        mg_stock_give_shared(stock, block);
}
