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
};

/* An entry holds a whole mapping, so a stream through a large buffer misses once in 2 MiB. Small
 * mappings that share a region fall back on the entries by page. */
struct mg_tlb {
    struct mg_space *space;
    struct mg_code_cache *code;
    uint64_t stamp; /* Names one state of one space. Entries with another stamp are stale. */
    unsigned stripe;
    bool unfenced; /* This thread has stored to GPU memory since its last full fence. */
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

/* Reads the page table itself. With `for_code`, unmapping the result will drop decoded code. */
bool mg_space_find(struct mg_space *space, uint64_t address, bool for_code, struct mg_mapping *found);
enum mg_target mg_space_target(const struct mg_space *space);
