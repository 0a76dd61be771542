/* Finds a flag whose store stays in a cache that its poller does not see.
 *
 * A write-back may still follow the store, so the writer's side decides, and may do so after the poll. The
 * store is at fault if its wave then waits for something itself, or if its workgroup ends while the poller
 * keeps the kernel from ending. */
#pragma once

#include "check/race/report.h"

/* A segment's `fate` is the scope that its stores were written back to, and one of these. */
enum {
    MG_FATE_SCOPE = 3,
    MG_FATE_WAITS = 4,
    MG_FATE_ENDED = 8,
};

/* A workgroup's last segments whose stores do not reach the whole system by themselves. */
struct mg_flag_stores {
    unsigned count;
    struct mg_flag_store {
        uint32_t segment, time;
        uint8_t wave, scope;
    } stores[8];
};

void mg_flags_add_store(struct mg_flag_stores *flags, uint32_t segment, unsigned wave, uint32_t time);
void mg_flags_write_back(struct mg_flag_stores *flags, unsigned wave, const struct mg_wave_clock *clocks,
                         enum mg_scope scope);
void mg_flags_wait(struct mg_flag_stores *flags, unsigned wave);
void mg_flags_end(struct mg_flag_stores *flags);

/* The poller's side. It is reported now, or by a review once the writer has decided. */
void mg_flags_watch(const struct mg_race *race);
void mg_flags_review(void);
