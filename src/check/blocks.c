/* Keeps the latest blocks in order of address, and a ring of those whose memory has been handed out again. */
#include "check/blocks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"

/* A host runs at most a few rings of packets ahead of its GPU. */
#define HISTORY (1 << 16)

struct block {
    struct mg_allocation allocation;
    uint64_t allocated, freed; /* Times. `freed` is 0 while it is live. */
};

static _Atomic uint64_t now;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct block *latest;
    size_t count, capacity;
    struct block *replaced; /* Of any one address, the older blocks come first. */
    uint64_t replaced_count;
} blocks;

void mg_blocks_lock(void)
{
    pthread_mutex_lock(&lock);
}

void mg_blocks_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

uint64_t mg_blocks_now(void)
{
    return now;
}

uint64_t mg_blocks_tick(void)
{
    return ++now;
}

static uint64_t end_of(const struct block *block)
{
    return block->allocation.start + block->allocation.reserved;
}

/* The index of the first block that ends above the address. */
static size_t first_above(uint64_t address)
{
    size_t low = 0, high = blocks.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (end_of(&blocks.latest[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct block *latest_at(uint64_t address)
{
    size_t index = first_above(address);
    return index < blocks.count && blocks.latest[index].allocation.start <= address ? &blocks.latest[index]
                                                                                    : NULL;
}

void mg_blocks_add(uint64_t start, uint64_t reserved, const void *caller)
{
    mg_blocks_lock();
    if (!blocks.replaced)
        blocks.replaced = mg_alloc(HISTORY * sizeof *blocks.replaced);
    size_t first = first_above(start), end = first;
    for (; end < blocks.count && blocks.latest[end].allocation.start < start + reserved; end++)
        blocks.replaced[blocks.replaced_count++ % HISTORY] = blocks.latest[end];
    blocks.latest = mg_alloc_grow(blocks.latest, &blocks.capacity, blocks.count + 1, sizeof *blocks.latest);
    memmove(&blocks.latest[first + 1], &blocks.latest[end], (blocks.count - end) * sizeof *blocks.latest);
    blocks.count += first + 1 - end;
    blocks.latest[first] = (struct block){
        {.start = start, .size = reserved, .reserved = reserved, .allocator = caller}, .allocated = ++now};
    mg_blocks_unlock();
}

void mg_blocks_set_size(uint64_t start, uint64_t size)
{
    mg_blocks_lock();
    struct block *block = latest_at(start);
    if (block)
        block->allocation.size = size;
    mg_blocks_unlock();
}

void mg_blocks_free(uint64_t start, const void *caller)
{
    mg_blocks_lock();
    struct block *block = latest_at(start);
    if (block) {
        block->allocation.freer = caller;
        block->freed = ++now;
    }
    mg_blocks_unlock();
}

uint64_t mg_blocks_mark_pooled(uint64_t start)
{
    mg_blocks_lock();
    struct block *block = latest_at(start);
    uint64_t name = block ? block->allocation.pool_block = block->allocated : 0;
    mg_blocks_unlock();
    return name;
}

uint64_t mg_blocks_free_pooled(uint64_t start, const void *caller)
{
    mg_blocks_lock();
    struct block *block = latest_at(start);
    uint64_t name =
        block && block->allocation.start == start && !block->freed ? block->allocation.pool_block : 0;
    if (name) {
        block->allocation.freer = caller;
        block->freed = ++now;
    }
    mg_blocks_unlock();
    return name;
}

static bool was_at(const struct block *block, uint64_t address, uint64_t time)
{
    return block && block->allocated <= time &&
           address - block->allocation.start < block->allocation.reserved;
}

enum mg_blocks_answer mg_blocks_find(uint64_t address, uint64_t since, uint64_t time,
                                     struct mg_allocation *block)
{
    mg_blocks_lock();
    const struct block *found = latest_at(address);
    uint64_t kept = mg_min(blocks.replaced_count, HISTORY);
    for (uint64_t age = 1; age <= kept && !was_at(found, address, time); age++)
        found = &blocks.replaced[(blocks.replaced_count - age) % HISTORY];
    enum mg_blocks_answer answer = blocks.replaced_count > HISTORY ? MG_BLOCKS_FORGOTTEN : MG_BLOCKS_NONE;
    if (was_at(found, address, time)) {
        answer = found->allocated >= since ? MG_BLOCKS_FOUND : MG_BLOCKS_NONE;
        *block = found->allocation;
        block->is_freed = found->freed && found->freed <= time;
    }
    mg_blocks_unlock();
    return answer;
}
