/* Checks accesses to global memory against the shadow, and passes on the signals in it. */
#pragma once

#include "check/footprint.h"
#include "check/race/queue.h"

/* What a load has read is known only after it, so one that may be of a signal waits here. */
struct mg_race_listener {
    const struct mg_access_plan *plan;
    unsigned count; /* 0 if none waits. */
    struct mg_span spans[MG_MAX_LANES];
};

/* Before the access. */
/* Returns true if it is a read that the wave's siblings would add nothing to. */
bool mg_race_check_global(struct mg_wave *wave, const struct mg_access_plan *plan,
                          const struct mg_footprint *footprint);

/* After it, and before the wave's next access, wait, fence or stop. */
void mg_race_finish_listening(struct mg_wave *wave);

void mg_race_check_copy(const struct mg_race_launch *launch, uint32_t segment,
                        const struct mg_mapping *mapping, uint64_t address, uint64_t size, bool writes);

/* Of a load. False if it is never checked after it was made. */
bool mg_race_may_listen(struct mg_wave *wave, const struct mg_access_plan *plan);

/* For a whole wave whose bytes follow each other in runs of so many lanes, each from `lowest` plus its
 * offset. It notes a plain access that meets nothing new. On false the access is still to be checked. */
bool mg_race_try_runs(struct mg_wave *wave, const struct mg_access_plan *plan, uint64_t lowest,
                      const uint32_t *offsets, unsigned run);
