/* What a workgroup in lockstep has done to its LDS since the barrier.
 *
 * All workgroups of a kernel make the same few series of accesses. So logs are kept as a tree of prefixes, in
 * which each is judged once, and a workgroup only needs its place there. No log holds a race. */
#pragma once

#include "check/race/lds.h"
#include "wave/observer.h"

struct mg_lds_logs {
    uint64_t code_cache; /* The serial number of the one that has the sites. */
    uint32_t used;       /* Of `words`. A log's number is its place there. */
    uint32_t last_site;

    /* For each byte, 1 more than the wave that has read or written it in one log. */
    uint32_t marked_log, marked_bytes;
    uint8_t readers[MG_CHECKED_LDS_DWORDS * 4], writers[MG_CHECKED_LDS_DWORDS * 4];

    uint64_t words[1 << 18];
};

/* See wave/observer.h. */
uint32_t mg_lds_log_extend(struct mg_wave *wave, uint32_t log, const struct mg_group_access *access);

/* One bit for each wave that has made an access. */
uint32_t mg_lds_log_waves(const struct mg_lds_logs *logs, uint32_t log);

/* Gives the accesses to the shadow of LDS, for waves that go on one by one. */
void mg_lds_log_replay(struct mg_wave *wave, uint32_t log);
