/* Tells a read that came too soon from one of memory that nobody was going to write.
 *
 * The cures differ, so the finding is held while the address is watched: until its kernel has ended, and with
 * it those that were launched before it on other queues. */
#pragma once

#include "check/footprint.h"
#include "finding/finding.h"

struct mg_watch {
    enum mg_watch_state {
        MG_WATCH_OPEN,
        MG_WATCH_UPDATED, /* By an atomic. It is still open, but the contents no longer tell. */
        MG_WATCH_CLOSED,  /* The first write was one that is ordered after the read. */
        MG_WATCH_WRITTEN,
    } state;
    enum mg_memory_kind memory;
    uint64_t address;
    const void *launch;       /* Tells one launch from another. NULL once it has ended. */
    unsigned barriers_passed; /* By the reader. */
    struct mg_position read, write;
    bool is_by_same_launch, is_by_same_group; /* Of the write. */
};

/* Shows a store or an atomic to one watch, and to all that are held. */
void mg_watch_see(struct mg_watch *watch, struct mg_wave *wave, const struct mg_access_plan *plan,
                  const struct mg_footprint *footprint);
void mg_late_writes_see(struct mg_wave *wave, const struct mg_access_plan *plan,
                        const struct mg_footprint *footprint);

/* False if mg_late_writes_see need not see a write to these bytes. */
bool mg_late_writes_watch_any(uint64_t address, uint64_t bytes);

/* Takes the place of mg_report_submit. */
void mg_late_writes_hold(struct mg_finding *finding, const struct mg_watch *watch, struct mg_tlb *tlb);

/* Whether any finding is held. If so, the device must call the next two. */
bool mg_late_writes_are_awaited(void);
void mg_late_writes_end_kernel(const void *launch);

/* A packet has retired, and all that were queued before `oldest_time`, by the clock of check/blocks.h. */
void mg_late_writes_release(uint64_t oldest_time);

/* At a fault, a hang or the exit, when no write is to be expected any more. */
void mg_late_writes_release_all(void);
