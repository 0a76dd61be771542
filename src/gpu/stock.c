/* The shared part of a stock of blocks. */
#include "gpu/stock.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/log.h"

static void *take_spare(struct mg_stock *stock)
{
    pthread_mutex_lock(&stock->lock);
    void *block = stock->count ? stock->blocks[--stock->count] : NULL;
    pthread_mutex_unlock(&stock->lock);
    return block;
}

void *mg_stock_take_shared(struct mg_stock *stock)
{
    void *block = take_spare(stock);
    if (block)
        return block;
    block = mmap(NULL, stock->block_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                 -1, 0);
    if (block == MAP_FAILED)
        mg_log_fatal("no memory for another resident wave: %s", strerror(errno));
    madvise(block, stock->block_size, MADV_NOHUGEPAGE);
    madvise(block, stock->block_size, MADV_DONTFORK);
    return block;
}

void mg_stock_give_shared(struct mg_stock *stock, void *block)
{
    pthread_mutex_lock(&stock->lock);
    stock->blocks = mg_alloc_grow(stock->blocks, &stock->capacity, stock->count + 1, sizeof *stock->blocks);
    stock->blocks[stock->count++] = block;
    pthread_mutex_unlock(&stock->lock);
}

void mg_stock_trim(struct mg_stock *stock)
{
    for (void *block = take_spare(stock); block; block = take_spare(stock))
        munmap(block, stock->block_size);
}

void mg_stock_forget(struct mg_stock *stock)
{
    *stock = (struct mg_stock){.block_size = stock->block_size, .lock = PTHREAD_MUTEX_INITIALIZER};
}
