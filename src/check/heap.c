/* Keeps allocations in order of address, and freed ones in quarantine. */
#include "check/heap.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "check/blocks.h"
#include "finding/caller.h"
#include "link/report.h"

enum {
    QUARANTINE_BYTES = 256 << 20,
    QUARANTINE_SLOTS = 4096,
    RELEASED_SLOTS = 256,

    /* Further than this from every allocation, an address is wild and not an overrun. */
    NEARBY_BYTES = 16 << 20,
};

_Atomic uint64_t mg_heap_generation = 1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct mg_allocation *items;
    size_t count, capacity;

    uint64_t quarantine[QUARANTINE_SLOTS];
    uint64_t quarantined, evicted, quarantine_bytes;

    struct mg_allocation released[RELEASED_SLOTS]; /* Only to explain a fault. */
    uint64_t released_count;
} heap;

/* The index of the first allocation that starts above the address. */
static size_t first_above(uint64_t address)
{
    size_t low = 0, high = heap.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (heap.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct mg_allocation *starting_at(uint64_t start)
{
    size_t above = first_above(start);
    return above && heap.items[above - 1].start == start ? &heap.items[above - 1] : NULL;
}

/* The one whose bytes or red zone hold the address. */
static struct mg_allocation *around(uint64_t address)
{
    size_t above = first_above(address);
    return above && address - heap.items[above - 1].start < heap.items[above - 1].reserved
               ? &heap.items[above - 1]
               : NULL;
}

static void forget(struct mg_allocation *allocation)
{
    if (allocation->is_freed)
        heap.released[heap.released_count++ % RELEASED_SLOTS] = *allocation;
    memmove(allocation, allocation + 1,
            (size_t)(heap.items + --heap.count - allocation) * sizeof *allocation);
    mg_heap_generation++;
}

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
    mg_blocks_lock();
}

static void release_lock(void)
{
    mg_blocks_unlock();
    pthread_mutex_unlock(&lock);
}

/* The child's destructors may call hipFree. */
static void keep_lock_from_children(void)
{
    pthread_atfork(take_lock, release_lock, release_lock);
}

void mg_heap_add(uint64_t start, uint64_t size, uint64_t reserved)
{
    mg_heap_add_mapped(MG_ALLOCATION_OF_RUNTIME, start, size, reserved);
}

void mg_heap_add_mapped(enum mg_allocation_source source, uint64_t start, uint64_t size, uint64_t reserved)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keep_lock_from_children);
    pthread_mutex_lock(&lock);
    /* Any that overlap it were released in a way that we do not see. */
    uint64_t end = start + reserved;
    size_t place;
    while ((place = first_above(end - 1)) &&
           heap.items[place - 1].start + heap.items[place - 1].reserved > start)
        forget(&heap.items[place - 1]);
    heap.items = mg_alloc_grow(heap.items, &heap.capacity, heap.count + 1, sizeof *heap.items);
    memmove(&heap.items[place + 1], &heap.items[place], (heap.count++ - place) * sizeof *heap.items);
    heap.items[place] = (struct mg_allocation){source, .start = start, .size = size, .reserved = reserved};
    mg_heap_generation++;
    pthread_mutex_unlock(&lock);
}

void mg_heap_remove(uint64_t start)
{
    pthread_mutex_lock(&lock);
    struct mg_allocation *allocation = starting_at(start);
    if (allocation && allocation->source != MG_ALLOCATION_OF_RUNTIME)
        forget(allocation);
    pthread_mutex_unlock(&lock);
}

/* HIP reserves a range of addresses for each node that allocates. */
void mg_heap_claim_for_graph(uint64_t start, uint64_t size, const void *caller)
{
    pthread_mutex_lock(&lock);
    struct mg_allocation *range = starting_at(start);
    if (range && range->source == MG_ALLOCATION_ADDRESS_RANGE) {
        range->source = MG_ALLOCATION_OF_GRAPH;
        range->size = mg_min(size, range->size);
        range->allocator = caller;
        mg_heap_generation++;
    }
    pthread_mutex_unlock(&lock);
}

bool mg_heap_claim(uint64_t start, uint64_t size, const void *caller)
{
    pthread_mutex_lock(&lock);
    struct mg_allocation *allocation = starting_at(start);
    if (allocation) {
        allocation->size = mg_min(size, allocation->size);
        allocation->allocator = caller;
        mg_heap_generation++;
    }
    pthread_mutex_unlock(&lock);
    return allocation;
}

void mg_heap_note_freer(uint64_t start, const void *caller)
{
    pthread_mutex_lock(&lock);
    struct mg_allocation *allocation = starting_at(start);
    if (allocation && !allocation->is_freed)
        allocation->freer = caller;
    pthread_mutex_unlock(&lock);
}

uint64_t mg_heap_export(uint64_t start)
{
    pthread_mutex_lock(&lock);
    struct mg_allocation *allocation = starting_at(start);
    if (allocation)
        allocation->is_exported = true;
    uint64_t size = allocation ? allocation->reserved : 0;
    pthread_mutex_unlock(&lock);
    return size;
}

bool mg_heap_is_shared(uint64_t address)
{
    pthread_mutex_lock(&lock);
    const struct mg_allocation *allocation = around(address);
    bool is_shared = allocation && (allocation->is_exported || allocation->source == MG_ALLOCATION_OF_PEER);
    pthread_mutex_unlock(&lock);
    return is_shared;
}

bool mg_heap_free(uint64_t start)
{
    pthread_mutex_lock(&lock);
    struct mg_allocation *allocation = starting_at(start);
    bool kept = false;
    if (allocation) {
        allocation->is_freed = allocation->allocator || allocation->freer;
        kept = allocation->is_freed && allocation->reserved <= QUARANTINE_BYTES &&
               heap.quarantined - heap.evicted < QUARANTINE_SLOTS;
    }
    if (kept) {
        heap.quarantine[heap.quarantined++ % QUARANTINE_SLOTS] = start;
        heap.quarantine_bytes += allocation->reserved;
        mg_heap_generation++;
    } else if (allocation) {
        forget(allocation);
    }
    pthread_mutex_unlock(&lock);
    return kept;
}

static bool must_evict(bool all)
{
    uint64_t held = heap.quarantined - heap.evicted;
    return held && (all || held == QUARANTINE_SLOTS || heap.quarantine_bytes > QUARANTINE_BYTES);
}

uint64_t mg_heap_evict(bool all)
{
    uint64_t start = 0;
    pthread_mutex_lock(&lock);
    while (!start && must_evict(all)) {
        struct mg_allocation *oldest = starting_at(heap.quarantine[heap.evicted++ % QUARANTINE_SLOTS]);
        if (oldest && oldest->is_freed) {
            start = oldest->start;
            heap.quarantine_bytes -= oldest->reserved;
            forget(oldest);
        }
    }
    pthread_mutex_unlock(&lock);
    return start;
}

enum mg_heap_block mg_heap_add_block(uint64_t start, uint64_t reserved, bool is_for_graph, const void *caller)
{
    enum mg_heap_block result = MG_HEAP_BLOCK_UNCHECKED;
    pthread_mutex_lock(&lock);
    struct mg_allocation *segment = around(start);
    if (segment && is_for_graph && !segment->has_graph_blocks) {
        segment->has_graph_blocks = true;
        mg_heap_generation++;
    }
    if (segment && !segment->has_graph_blocks) {
        mg_blocks_add(start, reserved, caller);
        if (!segment->blocks_since)
            segment->blocks_since = mg_blocks_now();
        result = start - segment->start < segment->blocks_extent ? MG_HEAP_BLOCK_REUSED : MG_HEAP_BLOCK_FRESH;
        segment->blocks_extent = mg_max(segment->blocks_extent, start - segment->start + reserved);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

/* Narrows a live segment down to its block at the address. Returns false if it had none there. */
static bool narrow_to_block(struct mg_allocation *allocation, uint64_t address, uint64_t time)
{
    if (!allocation->blocks_since || time < allocation->blocks_since || allocation->has_graph_blocks ||
        allocation->is_freed)
        return true;
    struct mg_allocation block;
    enum mg_blocks_answer answer = mg_blocks_find(address, allocation->blocks_since, time, &block);
    if (answer == MG_BLOCKS_FOUND)
        *allocation = block;
    return answer != MG_BLOCKS_NONE;
}

enum mg_heap_verdict mg_heap_judge(uint64_t address, uint64_t time, struct mg_heap_range *range)
{
    pthread_mutex_lock(&lock);
    size_t above = first_above(address);
    struct mg_allocation below = above ? heap.items[above - 1] : (struct mg_allocation){0};
    enum mg_heap_verdict verdict = MG_HEAP_ALLOWED;
    if (address - below.start >= below.reserved)
        *range = (struct mg_heap_range){below.start + below.reserved,
                                        above < heap.count ? heap.items[above].start : UINT64_MAX,
                                        mg_heap_generation, time, 0};
    else if (!narrow_to_block(&below, address, time) || address - below.start >= below.size)
        verdict = MG_HEAP_PAST_THE_END;
    else if (below.is_freed)
        verdict = MG_HEAP_FREED;
    else
        *range = (struct mg_heap_range){below.start, below.start + below.size, mg_heap_generation, time,
                                        below.pool_block};
    pthread_mutex_unlock(&lock);
    return verdict;
}

bool mg_heap_holds(uint64_t address)
{
    pthread_mutex_lock(&lock);
    const struct mg_allocation *allocation = around(address);
    bool holds = allocation && address - allocation->start < allocation->size;
    pthread_mutex_unlock(&lock);
    return holds;
}

const struct mg_python_line *mg_heap_python_line(uint64_t address, uint64_t time)
{
    pthread_mutex_lock(&lock);
    struct mg_allocation allocation = around(address) ? *around(address) : (struct mg_allocation){0};
    pthread_mutex_unlock(&lock);
    return narrow_to_block(&allocation, address, time) ? mg_caller_python_line(allocation.allocator) : NULL;
}

/* 0 inside it. The runtime's own allocations are less likely to be what was meant. */
static uint64_t distance_to(const struct mg_allocation *allocation, uint64_t address)
{
    if (address - allocation->start < allocation->size)
        return 0;
    if (allocation->source == MG_ALLOCATION_ADDRESS_RANGE)
        return NEARBY_BYTES;
    uint64_t gap = address < allocation->start ? allocation->start - address
                                               : address - allocation->start - allocation->size + 1;
    return gap + (allocation->allocator ? 0 : MG_HEAP_RED_ZONE);
}

static bool find_nearest(uint64_t address, struct mg_allocation *nearest)
{
    uint64_t least = NEARBY_BYTES;
    pthread_mutex_lock(&lock);
    /* What was released says nothing of an address that has been allocated again. */
    uint64_t released = around(address) ? 0 : mg_min(heap.released_count, RELEASED_SLOTS);
    for (size_t i = 0; i < heap.count + released; i++) {
        const struct mg_allocation *candidate =
            i < heap.count ? &heap.items[i]
                           : &heap.released[(heap.released_count - 1 - (i - heap.count)) % RELEASED_SLOTS];
        if (distance_to(candidate, address) < least) {
            least = distance_to(candidate, address);
            *nearest = *candidate;
        }
    }
    pthread_mutex_unlock(&lock);
    return least < NEARBY_BYTES;
}

bool mg_heap_describe(uint64_t address, uint64_t time, struct mg_finding *finding)
{
    struct mg_allocation near = {0};
    if (!find_nearest(address, &near))
        return false;
    if (address - near.start < near.size && !narrow_to_block(&near, address, time)) {
        mg_finding_note(finding, "a caching allocator has reserved this memory, but has not handed it out");
        return true;
    }
    static const struct {
        const char *what, *role;
    } words[] = {
        [MG_ALLOCATION_OF_RUNTIME] = {"allocation", "allocated at"},
        [MG_ALLOCATION_OF_PEER] = {"allocation of another process", "opened at"},
        [MG_ALLOCATION_OF_GRAPH] = {"allocation of a graph", "allocated at"},
        [MG_ALLOCATION_ADDRESS_RANGE] = {"range of addresses", "reserved at"},
    };
    /* After a fault, the driver has said what is or was mapped in the range. */
    if (near.source != MG_ALLOCATION_ADDRESS_RANGE || !finding->note[0])
        mg_finding_note_range(finding, address, near.start, near.size, words[near.source].what,
                              near.is_freed);
    if (near.source == MG_ALLOCATION_OF_GRAPH && finding->kind == MG_FINDING_MEMORY_FAULT &&
        address - near.start < near.size)
        mg_finding_advise(
            finding, "it has memory only from the graph's allocation until its free: use it between them");
    if (near.allocator)
        mg_finding_add_site(finding, mg_site_on_host(words[near.source].role, near.allocator));
    if (near.is_freed && near.freer)
        mg_finding_add_site(finding, mg_site_on_host("freed at", near.freer));
    return true;
}

static int compare_allocators(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct mg_allocation *)left)->allocator;
    uintptr_t b = (uintptr_t)((const struct mg_allocation *)right)->allocator;
    return (a > b) - (a < b);
}

/* Libraries keep their pools and workspaces until the process ends, on purpose. */
static void report_leak(const void *allocator, size_t count, uint64_t bytes)
{
    struct mg_code_place place;
    struct mg_finding finding;
    if (!mg_site_locate_call(allocator, &place) ||
        !mg_report_begin(&finding, MG_FINDING_LEAK, (uintptr_t)allocator, 0))
        return;
    mg_finding_say(&finding, "%zu allocation%s never freed, of %" PRIu64 " bytes in all", count,
                   count == 1 ? " was" : "s were", bytes);
    mg_finding_add_site(&finding, mg_site_on_host("allocated at", allocator));
    mg_report_submit(&finding);
}

void mg_heap_report_leaks(void)
{
    pthread_mutex_lock(&lock);
    MG_AUTO_FREE struct mg_allocation *live = mg_alloc((heap.count + 1) * sizeof *live);
    size_t count = 0;
    for (size_t i = 0; i < heap.count; i++)
        if (heap.items[i].source == MG_ALLOCATION_OF_RUNTIME && heap.items[i].allocator &&
            !heap.items[i].is_freed && !heap.items[i].freer)
            live[count++] = heap.items[i];
    pthread_mutex_unlock(&lock);

    qsort(live, count, sizeof *live, compare_allocators);
    for (size_t first = 0, end; first < count; first = end) {
        uint64_t bytes = 0;
        for (end = first; end < count && live[end].allocator == live[first].allocator; end++)
            bytes += live[end].size;
        report_leak(live[first].allocator, end - first, bytes);
    }
}
