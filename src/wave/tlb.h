/* The inside of a thread's translation cache, for the interpreter's memory instructions. */
#pragma once

#include "base/macros.h"
#include "wave/space.h"

struct mg_code_cache;

struct mg_tlb_entry {
    struct mg_mapping mapping;
    uint64_t stamp;
};

/* A mapping that one instruction of compiled code has used. */
struct mg_tlb_window {
    uint64_t start, size;
    uint8_t *host;
};

enum {
    MG_TLB_WINDOWS = 32,
    MG_TLB_REGION_SHIFT = 21,
    MG_TLB_REGIONS = 256,
    MG_TLB_PAGES = 256,
};

/* An entry holds a whole mapping, so a stream through a large buffer misses once in 2 MiB. Small
 * mappings that share a region fall back on the entries by page. */
struct mg_tlb {
    struct mg_space *space;
    struct mg_code_cache *code; /* The space's, which is not freed before the thread leaves. */
    uint64_t stamp;             /* Names one state of one space. Entries with another stamp are stale. */
    unsigned stripe;            /* Which of the space's counters of threads inside it uses. */

    struct mg_tlb_window windows[2][MG_TLB_WINDOWS]; /* Readable ones, and writable ones. */
    struct mg_tlb_entry by_region[MG_TLB_REGIONS];
    struct mg_tlb_entry by_page[MG_TLB_PAGES];
};

static inline bool mg_tlb_entry_holds(const struct mg_tlb *tlb, const struct mg_tlb_entry *entry,
                                      uint64_t address)
{
    return entry->stamp == tlb->stamp && address - entry->mapping.start < entry->mapping.size;
}

const struct mg_mapping *mg_tlb_find_by_page(struct mg_tlb *tlb, uint64_t address);

static inline struct mg_tlb_entry *mg_tlb_entry_by_region(struct mg_tlb *tlb, uint64_t address)
{
    return &tlb->by_region[(address >> MG_TLB_REGION_SHIFT) % MG_TLB_REGIONS];
}

/* The mapping that holds an address, or NULL. It is good until the next look-up. */
static inline const struct mg_mapping *mg_tlb_find(struct mg_tlb *tlb, uint64_t address)
{
    const struct mg_tlb_entry *entry = mg_tlb_entry_by_region(tlb, address);
    if (MG_LIKELY(mg_tlb_entry_holds(tlb, entry, address)))
        return &entry->mapping;
    return mg_tlb_find_by_page(tlb, address);
}

static inline bool mg_tlb_window_holds(const struct mg_tlb_window *window, uint64_t address, uint64_t bytes)
{
    uint64_t into = address - window->start;
    return into < window->size && bytes <= window->size - into;
}

/* Returns false unless one mapping has all the bytes, with the rights. */
bool mg_tlb_move_window(struct mg_tlb *tlb, struct mg_tlb_window *window, uint64_t address, uint64_t bytes,
                        unsigned rights);

/* Translates some bytes through the mapping that this instruction used last, which takes half the time of
 * mg_tlb_find. `instruction` is any number that tells it from its neighbours. */
static inline __attribute__((always_inline)) bool mg_tlb_find_in_window(struct mg_tlb *tlb,
                                                                        unsigned instruction,
                                                                        uint64_t address, uint64_t bytes,
                                                                        bool writes, uint8_t **host)
{
    struct mg_tlb_window *window = &tlb->windows[writes][instruction / 2 % MG_TLB_WINDOWS];
    if (MG_UNLIKELY(!mg_tlb_window_holds(window, address, bytes)) &&
        !mg_tlb_move_window(tlb, window, address, bytes, writes ? MG_WRITE : MG_READ))
        return false;
    *host = window->host + (address - window->start);
    return true;
}

bool mg_space_finds_holes(const struct mg_space *space);
uint64_t mg_space_measure_hole(const struct mg_space *space, const void *host, uint64_t size);

/* Reads the page table itself. With `for_code`, unmapping the result will drop decoded code. */
bool mg_space_find(struct mg_space *space, uint64_t address, bool for_code, struct mg_mapping *found);
enum mg_target mg_space_target(const struct mg_space *space);
