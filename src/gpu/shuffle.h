/* Other orders for workgroups and waves, all of them legal, under --schedule-seed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"

/* Reads MORGANA_SCHEDULE_SEED, and returns whether it is set. Call it before any worker starts. */
bool mg_shuffle_configure(void);

/* For a queue's launch of that number, or 0 if nothing is shuffled. */
uint64_t mg_shuffle_seed(uint64_t launch);

/* The workgroup, of `count`, that starts in the place of `index`. It stays within its run of `window`, which
 * the device holds at once, so one that waits for an earlier workgroup does not wait for ever. */
uint64_t mg_shuffle_workgroup(uint64_t seed, uint64_t index, uint64_t window, uint64_t count);

static inline uint64_t mg_shuffle_next(uint64_t *state)
{
    return *state = mg_hash_mix(*state, 0);
}
