/* A wave's clock, by which the waves of a workgroup keep pace. docs/device.md states the rule.
 *
 * The clock is looked at only where a block starts. So lower/pace.c ends a block early wherever that would
 * otherwise be too coarse, and gpu/pace.h sets the limits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a block does to memory that a sibling can reach: LDS and global memory, but not scratch. */
enum mg_pace_access {
    MG_PACE_NO_ACCESS,
    MG_PACE_READS,
    MG_PACE_WRITES,  /* Any reads come after its writes. */
    MG_PACE_SIGNALS, /* It writes with system scope, as to a doorbell or to another GPU's flag. */
};

/* In the clock's unit, which is the time of one instruction: about four cycles. */
enum {
    MG_PACE_MEMORY_LATENCY = 128,
    MG_PACE_SLEEP_UNIT = 16, /* s_sleep counts 64 cycles. */
    MG_PACE_RESOLUTION = 64, /* No access comes later than this in its block. */
};

struct mg_block_pace {
    uint32_t duration;
    enum mg_pace_access access;
};

struct mg_wave_pace {
    int64_t clock;                      /* Since the wave started, or last came to a barrier. */
    int64_t limits[MG_PACE_WRITES + 1]; /* The latest at which it may start a block of each kind. */
    bool holds_signals;                 /* Until the rest of its grid is under way. */
};

static inline bool mg_pace_allows(const struct mg_wave_pace *pace, enum mg_pace_access access)
{
    if (__builtin_expect(access == MG_PACE_SIGNALS, 0))
        return !pace->holds_signals && pace->clock <= pace->limits[MG_PACE_WRITES];
    return pace->clock <= pace->limits[access];
}
