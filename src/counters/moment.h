/* A time in a wave's cycles, by each of its clocks. */
#pragma once

#include "base/macros.h"
#include "counters/events.h"

struct mg_moment {
    uint64_t cycles[MG_SOURCE_LEVELS];
};

static inline struct mg_moment mg_moment_after(struct mg_moment moment, uint64_t cycles)
{
    for (unsigned level = 0; level < MG_SOURCE_LEVELS; level++)
        moment.cycles[level] += cycles;
    return moment;
}

/* When a new line that is asked for at this moment arrives. */
static inline struct mg_moment mg_moment_after_miss(struct mg_moment moment)
{
    for (unsigned level = 0; level < MG_SOURCE_LEVELS; level++)
        moment.cycles[level] += mg_source_latency[level];
    return moment;
}

static inline void mg_moment_delay(struct mg_moment *moment, struct mg_moment until)
{
    for (unsigned level = 0; level < MG_SOURCE_LEVELS; level++)
        moment->cycles[level] = mg_max(moment->cycles[level], until.cycles[level]);
}

static inline struct mg_moment mg_moment_earlier(struct mg_moment one, struct mg_moment other)
{
    for (unsigned level = 0; level < MG_SOURCE_LEVELS; level++)
        one.cycles[level] = mg_min(one.cycles[level], other.cycles[level]);
    return one;
}
