/* The inside of a thread's translation cache, for the interpreter's memory instructions. */
#pragma once

#include "base/macros.h"
#include "wave/space.h"

struct mg_code_cache;

/* Pages that are contiguous both for the GPU and on the host. */
struct mg_mapping {
    uint64_t start, size;
    uint8_t *host;
    uint32_t rights;
    bool has_code; /* Something has been decoded from it. */
};

struct mg_tlb_entry {
    struct mg_mapping mapping;
    uint64_t stamp;
};

enum {
    MG_TLB_REGION_SHIFT = 21,
    MG_TLB_REGIONS = 64,
    MG_TLB_PAGES = 256,

    /* Looking for a hole is a system call, which must be paid for in stores that it saves. */
    MG_TLB_HOLE_CREDIT = 128,
    MG_TLB_HOLE_HIT_COST = 16,
    MG_TLB_HOLE_MISS_COST = 64,
};

/* An entry holds a whole mapping, so a stream through a large buffer misses once in 2 MiB. Small
 * mappings that share a region fall back on the entries by page. */
struct mg_tlb {
    struct mg_space *space;
    struct mg_code_cache *code;
    uint64_t stamp; /* Names one state of one space. Entries with another stamp are stale. */
    unsigned stripe;
    int64_t until_sample; /* Interpreted instructions before the compiling engine is next called. */
    bool unfenced;        /* This thread has stored to GPU memory since its last full fence. */

    /* Writable memory that was untouched when looked up: see handlers/zero_store.h. */
    uint64_t hole_start, hole_size;
    int hole_credit; /* What this thread may still spend on looking, until it next enters. */

    struct mg_tlb_entry by_region[MG_TLB_REGIONS];
    struct mg_tlb_entry by_page[MG_TLB_PAGES];
};

static inline bool mg_tlb_entry_holds(const struct mg_tlb *tlb, const struct mg_tlb_entry *entry,
                                      uint64_t address)
{
    return entry->stamp == tlb->stamp && address - entry->mapping.start < entry->mapping.size;
}

const struct mg_mapping *mg_tlb_find_by_page(struct mg_tlb *tlb, uint64_t address);

/* The mapping that holds an address, or NULL. It is good until the next look-up. */
static inline const struct mg_mapping *mg_tlb_find(struct mg_tlb *tlb, uint64_t address)
{
    const struct mg_tlb_entry *entry = &tlb->by_region[(address >> MG_TLB_REGION_SHIFT) % MG_TLB_REGIONS];
    if (MG_LIKELY(mg_tlb_entry_holds(tlb, entry, address)))
        return &entry->mapping;
    return mg_tlb_find_by_page(tlb, address);
}

/* How many bytes from `address` up are known to be writable and never to have been touched. */
uint64_t mg_tlb_hole_above(struct mg_tlb *tlb, uint64_t address);

static inline void mg_tlb_forget_hole(struct mg_tlb *tlb)
{
    tlb->hole_size = 0;
}

uint64_t mg_space_measure_hole(const struct mg_space *space, const void *host, uint64_t size);

/* Reads the page table itself. With `for_code`, unmapping the result will drop decoded code. */
bool mg_space_find(struct mg_space *space, uint64_t address, bool for_code, struct mg_mapping *found);
enum mg_target mg_space_target(const struct mg_space *space);
