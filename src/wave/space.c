/* A GPU's page table, and the grace period after which no thread uses what was taken out of it. */
#include "wave/space.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "wave/code_cache.h"
#include "wave/host_address.h"
#include "wave/tlb.h"

enum {
    STRIPES = 32
};

struct mg_space {
    enum mg_target target;
    pthread_mutex_t change_lock; /* Held through a whole change, its grace period included. */
    pthread_mutex_t table_lock;
    struct mg_mapping *mappings; /* Sorted and disjoint. */
    size_t count, capacity;

    mg_hole_finder *hole_finder;
    void *hole_context;
    mg_pager *pager; /* What it gives is kept only by the TLBs. */
    void *pager_context;

    _Atomic(struct mg_code_cache *) code;
    _Atomic uint64_t stamp; /* Unique in the process. Its low bit flips with each grace period. */

    /* Threads inside, by their stamp's low bit, spread so that workers do not share a cache line. */
    struct {
        atomic_uint inside[2];
        char padding[120];
    } stripes[STRIPES];
};

static uint64_t new_stamp(uint64_t parity)
{
    static _Atomic uint64_t issued;
    return ++issued << 1 | parity;
}

struct mg_space *mg_space_create(enum mg_target target)
{
    struct mg_space *space = mg_alloc(sizeof *space);
    space->target = target;
    pthread_mutex_init(&space->change_lock, NULL);
    pthread_mutex_init(&space->table_lock, NULL);
    space->code = mg_code_cache_create();
    space->stamp = new_stamp(0);
    return space;
}

void mg_space_destroy(struct mg_space *space)
{
    if (!space)
        return;
    mg_code_cache_destroy(space->code);
    pthread_mutex_destroy(&space->change_lock);
    pthread_mutex_destroy(&space->table_lock);
    free(space->mappings);
    free(space);
}

enum mg_target mg_space_target(const struct mg_space *space)
{
    return space->target;
}

void mg_space_set_hole_finder(struct mg_space *space, mg_hole_finder *finder, void *context)
{
    space->hole_finder = finder;
    space->hole_context = context;
}

bool mg_space_finds_holes(const struct mg_space *space)
{
    return space->hole_finder;
}

uint64_t mg_space_measure_hole(const struct mg_space *space, const void *host, uint64_t size)
{
    return space->hole_finder(space->hole_context, host, size);
}

static atomic_uint *inside_count(const struct mg_tlb *tlb)
{
    return &tlb->space->stripes[tlb->stripe % STRIPES].inside[tlb->stamp & 1];
}

void mg_tlb_enter(struct mg_tlb *tlb, struct mg_space *space)
{
    uint64_t earlier_stamp = tlb->stamp;
    tlb->space = space;
    for (;;) {
        tlb->stamp = space->stamp;
        ++*inside_count(tlb);
        if (MG_LIKELY(tlb->stamp == space->stamp))
            break;
        --*inside_count(tlb);
    }
    if (tlb->stamp != earlier_stamp)
        memset(tlb->windows, 0, sizeof tlb->windows);
    tlb->code = space->code;
}

void mg_tlb_leave(struct mg_tlb *tlb)
{
    --*inside_count(tlb);
}

/* Makes every cached translation stale, and waits for the threads that may still use one. */
static void wait_for_readers(struct mg_space *space)
{
    uint64_t parity = space->stamp & 1;
    space->stamp = new_stamp(parity ^ 1);
    for (unsigned stripe = 0; stripe < STRIPES; stripe++) {
        for (unsigned tries = 0; space->stripes[stripe].inside[parity]; tries++) {
            if (tries < 16)
                sched_yield();
            else
                nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
        }
    }
}

static void drop_code(struct mg_space *space)
{
    struct mg_code_cache *old = atomic_exchange(&space->code, mg_code_cache_create());
    wait_for_readers(space);
    mg_code_cache_destroy(old);
}

void mg_space_set_pager(struct mg_space *space, mg_pager *pager, void *context)
{
    pthread_mutex_lock(&space->change_lock);
    space->pager = pager;
    space->pager_context = context;
    wait_for_readers(space);
    pthread_mutex_unlock(&space->change_lock);
}

void mg_space_invalidate_code(struct mg_space *space)
{
    pthread_mutex_lock(&space->change_lock);
    drop_code(space);
    pthread_mutex_unlock(&space->change_lock);
}

static size_t first_ending_after(const struct mg_space *space, uint64_t address)
{
    size_t low = 0, high = space->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (space->mappings[middle].start + space->mappings[middle].size > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct mg_mapping part_of(struct mg_mapping mapping, uint64_t from, uint64_t to)
{
    mapping.host += from - mapping.start;
    mapping.physical += mapping.physical ? from - mapping.start : 0;
    mapping.start = from;
    mapping.size = to - from;
    return mapping;
}

bool mg_space_find(struct mg_space *space, uint64_t address, bool for_code, struct mg_mapping *found)
{
    pthread_mutex_lock(&space->table_lock);
    size_t index = first_ending_after(space, address);
    bool mapped = index < space->count && space->mappings[index].start <= address;
    if (mapped) {
        space->mappings[index].has_code |= for_code;
        *found = space->mappings[index];
    }
    uint64_t gap_start = index ? space->mappings[index - 1].start + space->mappings[index - 1].size : 0;
    uint64_t gap_end = index < space->count ? space->mappings[index].start : UINT64_MAX;
    pthread_mutex_unlock(&space->table_lock);

    struct mg_mapping pages;
    if (mapped || for_code || !space->pager || !space->pager(space->pager_context, address, &pages))
        return mapped;
    *found = part_of(pages, mg_max(pages.start, gap_start), mg_min(pages.start + pages.size, gap_end));
    return true;
}

static bool maps_host(const struct mg_mapping *mapping, const void *host, uint64_t *address)
{
    uint64_t into = (uintptr_t)host - (uintptr_t)mapping->host;
    *address = mapping->start + into;
    return into < mapping->size;
}

bool mg_space_find_by_host(const struct mg_tlb *tlb, const void *host, uint64_t *address)
{
    /* The TLB needs no lock, and still has a mapping whose removal is waiting for this thread. */
    for (const struct mg_tlb_entry *entry = tlb->by_region; entry < tlb->by_region + MG_TLB_REGIONS; entry++)
        if (entry->stamp == tlb->stamp && maps_host(&entry->mapping, host, address))
            return true;

    struct mg_space *space = tlb->space;
    struct timespec deadline = {.tv_sec = time(NULL) + 2}; /* This thread may have crashed with the lock. */
    if (pthread_mutex_timedlock(&space->table_lock, &deadline) != 0)
        return false;
    bool found = false;
    for (size_t i = 0; i < space->count && !found; i++)
        found = maps_host(&space->mappings[i], host, address);
    pthread_mutex_unlock(&space->table_lock);
    if (!found) /* A pager's pages lie at their own address, and may have left the TLB's entries. */
        *address = (uintptr_t)host;
    return found || (space->pager && *address >= MG_PAGE_SIZE);
}

/* Puts `fresh`, or nothing, in place of whatever lies in [start, end). */
static void replace(struct mg_space *space, uint64_t start, uint64_t end, const struct mg_mapping *fresh)
{
    if (start >= end)
        return;
    pthread_mutex_lock(&space->change_lock);
    pthread_mutex_lock(&space->table_lock);
    space->mappings =
        mg_alloc_grow(space->mappings, &space->capacity, space->count + 2, sizeof *space->mappings);
    struct mg_mapping *mappings = space->mappings;

    size_t first = first_ending_after(space, start), past = first;
    bool had_code = false;
    for (; past < space->count && mappings[past].start < end; past++)
        had_code |= mappings[past].has_code;

    struct mg_mapping pieces[3];
    size_t piece_count = 0;
    if (past > first && mappings[first].start < start)
        pieces[piece_count++] = part_of(mappings[first], mappings[first].start, start);
    if (fresh)
        pieces[piece_count++] = *fresh;
    uint64_t last_end = past > first ? mappings[past - 1].start + mappings[past - 1].size : 0;
    if (last_end > end)
        pieces[piece_count++] = part_of(mappings[past - 1], end, last_end);

    memmove(&mappings[first + piece_count], &mappings[past], (space->count - past) * sizeof *mappings);
    memcpy(&mappings[first], pieces, piece_count * sizeof *mappings);
    space->count = space->count - (past - first) + piece_count;
    pthread_mutex_unlock(&space->table_lock);

    if (had_code)
        drop_code(space);
    else if (past > first || space->pager)
        wait_for_readers(space);
    pthread_mutex_unlock(&space->change_lock);
}

void mg_space_add(struct mg_space *space, struct mg_mapping mapping)
{
    replace(space, mapping.start, mapping.start + mapping.size, &mapping);
}

void mg_space_map(struct mg_space *space, uint64_t address, uint64_t size, void *host, unsigned rights)
{
    struct mg_memory_type type = mg_memory_type_of(space->target, MG_GRAIN_COARSE, MG_HOME_OWN);
    mg_space_add(space, (struct mg_mapping){
                            .start = address, .size = size, .host = host, .rights = rights, .type = type});
}

void mg_space_unmap(struct mg_space *space, uint64_t address, uint64_t size)
{
    replace(space, address, address + mg_min(size, UINT64_MAX - address), NULL);
}

void mg_tlb_refresh_code(struct mg_tlb *tlb)
{
    if (mg_code_cache_is_current(tlb->code))
        return;
    struct mg_space *space = tlb->space;
    mg_tlb_leave(tlb);
    mg_space_invalidate_code(space);
    mg_tlb_enter(tlb, space);
}
