/* Keeps the last user of each pooled block on each queue, and judges them when the block's free completes. */
#include "check/pools.h"

#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "check/blocks.h"
#include "check/heap.h"
#include "check/race/search.h"
#include "link/report.h"

struct block {
    uint64_t allocated; /* The key. */
    uint64_t start, end;
    struct mg_origin marker;
    struct mg_pool_use *uses;
    size_t use_count, use_capacity;
    TAILQ_ENTRY(block) among_freed;
};

/* As of its latest packet that has signalled. */
struct queue {
    uint64_t address; /* The key. */
    uint64_t time;
    uint32_t known;
};

static atomic_bool is_used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks, *queues;
static TAILQ_HEAD(freed_blocks,
                  block) freed = TAILQ_HEAD_INITIALIZER(freed); /* Those whose frees have yet to complete. */

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void *find(void *const *tree, uint64_t key)
{
    void *const *found = (void *const *)tfind(&key, tree, compare_keys);
    return found ? *found : NULL;
}

static void *find_or_add(void **tree, uint64_t key, size_t size)
{
    uint64_t *item = find(tree, key);
    if (!item) {
        *(item = mg_alloc(size)) = key;
        tsearch(item, tree, compare_keys);
    }
    return item;
}

static struct queue *queue_of(struct mg_origin packet)
{
    return find_or_add(&queues, packet.queue, sizeof(struct queue));
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

void mg_pools_add(uint64_t block, uint64_t start, uint64_t size)
{
    if (!atomic_exchange(&is_used, true))
        pthread_atfork(take_lock, release_lock, release_lock);
    take_lock();
    struct block *added = find_or_add(&blocks, block, sizeof *added);
    added->start = start;
    added->end = start + size;
    release_lock();
}

bool mg_pools_are_used(void)
{
    return is_used;
}

bool mg_pools_is_being_freed(uint64_t start, uint64_t size)
{
    take_lock();
    const struct block *block = TAILQ_LAST(&freed, freed_blocks);
    while (block && (block->end <= start || block->start >= start + size))
        block = TAILQ_PREV(block, freed_blocks, among_freed);
    release_lock();
    return block;
}

static void report(const struct mg_pool_use *use)
{
    const struct mg_origin *launch = &use->position.kernel.origin;
    struct mg_finding finding;
    if (!mg_report_begin(&finding, MG_FINDING_UNORDERED_FREE, use->position.pc, (uintptr_t)launch->line))
        return;
    finding.gpu = (int32_t)use->position.kernel.index->gpu;
    finding.address = use->address;
    mg_finding_say(&finding, "%s at 0x%" PRIx64 ", which is freed without waiting for this kernel",
                   use->access, use->address);
    struct mg_tlb *tlb = mg_tlb_create();
    mg_tlb_enter(tlb, use->space);
    mg_finding_add_site(&finding, mg_site_on_gpu("in", &use->position, tlb));
    mg_tlb_leave(tlb);
    mg_tlb_destroy(tlb);
    mg_heap_describe(use->address, launch->blocks_time, &finding);
    struct mg_allocation block;
    if (mg_blocks_find(use->address, 0, launch->blocks_time, &block) == MG_BLOCKS_FOUND && block.freer)
        mg_finding_add_site(&finding, mg_site_on_host("freed at", block.freer));
    mg_report_submit(&finding);
}

static void complete_free(struct block *block, uint32_t known)
{
    for (const struct mg_pool_use *use = block->uses; use < block->uses + block->use_count; use++)
        if (!mg_search_has_ended(known, use->slot, use->launch))
            report(use);
    TAILQ_REMOVE(&freed, block, among_freed);
    tdelete(block, &blocks, compare_keys);
    free(block->uses);
    free(block);
}

static void complete_frees(const struct queue *queue)
{
    for (struct block *block = TAILQ_FIRST(&freed), *next; block; block = next) {
        next = TAILQ_NEXT(block, among_freed);
        if (block->marker.queue == queue->address && block->marker.blocks_time <= queue->time)
            complete_free(block, queue->known);
    }
}

void mg_pools_begin_free(uint64_t block)
{
    take_lock();
    struct block *found = find(&blocks, block);
    if (found)
        TAILQ_INSERT_TAIL(&freed, found, among_freed);
    release_lock();
}

/* With no marker the free stays pending for good, so that no use is taken for too late. */
void mg_pools_end_free(uint64_t block, struct mg_origin marker)
{
    take_lock();
    struct block *found = find(&blocks, block);
    if (found && marker.queue) {
        found->marker = marker;
        complete_frees(queue_of(marker));
    }
    release_lock();
}

void mg_pools_end_free_at_once(uint64_t block)
{
    take_lock();
    struct block *found = find(&blocks, block);
    if (found)
        complete_free(found, mg_history->known_to_hosts);
    release_lock();
}

void mg_pools_note_signal(struct mg_origin packet, uint32_t known)
{
    if (!packet.blocks_time)
        return;
    take_lock();
    struct queue *queue = queue_of(packet);
    queue->time = packet.blocks_time;
    queue->known = known;
    complete_frees(queue);
    release_lock();
}

void mg_pools_note_use(uint64_t block, const struct mg_pool_use *use)
{
    take_lock();
    struct block *found = find(&blocks, block);
    if (found) {
        size_t i = 0;
        while (i < found->use_count &&
               found->uses[i].position.kernel.origin.queue != use->position.kernel.origin.queue)
            i++;
        found->use_count = mg_max(found->use_count, i + 1);
        found->uses = mg_alloc_grow(found->uses, &found->use_capacity, found->use_count, sizeof *use);
        found->uses[i] = *use;
    }
    release_lock();
    if (!found)
        report(use);
}
