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
void mg_race_check_global(struct mg_wave *wave, const struct mg_access_plan *plan,
                          const struct mg_footprint *footprint);

/* After it, and before the wave's next access, wait, fence or stop. */
void mg_race_finish_listening(struct mg_wave *wave);

void mg_race_check_copy(const struct mg_race_launch *launch, uint32_t segment,
                        const struct mg_mapping *mapping, uint64_t address, uint64_t size, bool writes);
