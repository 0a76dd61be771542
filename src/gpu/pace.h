/* Keeping the waves of a workgroup at the hardware's pace with each other, by their clocks (wave/pace.h).
 *
 * The waves take turns in passes. Each pass sets their limits from what the pass before it found, and since
 * clocks only advance, a limit is never too late. The slowest wave is never held. */
#pragma once

#include "base/macros.h"
#include "wave/wave.h"

enum {
    /* Held writes that are this close go in one pass, so that a short branch does not put waves out of step.
     */
    MG_PACE_TIE = 8,

    /* How far past the slowest sibling a wave may read. It bounds the lead that a polling wave builds up. */
    MG_PACE_LONGEST_LEAD = 4096,

    /* A polling wave is moved up to this far behind a held one. It runs the rest, since it may only be in a
     * loop that rereads one word, a turn behind its siblings. */
    MG_PACE_POLLING_LAG = 256,
};

#define MG_PACE_NEVER (INT64_MAX / 2)

/* The earliest clocks among the waves that wait at no barrier. */
struct mg_pace {
    int64_t slowest;
    int64_t first_held, first_held_write;
    bool waits_for_grid; /* One is held before a signal. */
};

#define MG_PACE_OF_NO_WAVES ((struct mg_pace){MG_PACE_NEVER, MG_PACE_NEVER, MG_PACE_NEVER, false})
#define MG_PACE_AT_START ((struct mg_pace){0, MG_PACE_NEVER, MG_PACE_NEVER, false})

static inline int64_t mg_pace_earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* The latest clocks at which the waves of one pass may read and write. */
struct mg_pace_limits {
    int64_t read, write;
};

static inline void mg_pace_hold_reads(struct mg_pace_limits *limits, const struct mg_pace *pace)
{
    limits->read = mg_pace_earlier(limits->read, pace->first_held_write + MG_PACE_RESOLUTION);
}

static inline struct mg_pace_limits mg_pace_limits_after(const struct mg_pace *last)
{
    struct mg_pace_limits limits = {.read = last->slowest + MG_PACE_LONGEST_LEAD, .write = last->slowest};
    mg_pace_hold_reads(&limits, last);
    return limits;
}

/* Returns false if the wave is still held. */
static inline bool mg_pace_set_limits(struct mg_wave *wave, const struct mg_pace_limits *limits)
{
    struct mg_wave_pace *pace = &wave->pace;
    pace->limits[MG_PACE_READS] = limits->read;
    pace->limits[MG_PACE_WRITES] = limits->write;
    if (wave->stop != MG_STOP_PACE)
        return true;
    if (pace->clock > limits->write + MG_PACE_TIE)
        return mg_pace_allows(pace, wave->detail);
    pace->limits[MG_PACE_WRITES] = pace->clock;
    return true;
}

static inline void mg_pace_lift_limits(struct mg_wave *wave)
{
    wave->pace.limits[MG_PACE_READS] = wave->pace.limits[MG_PACE_WRITES] = INT64_MAX;
}

/* A wave that waits would pass any amount of time in the same way, so nobody need wait while it does. */
static inline void mg_pace_skip_wait(struct mg_wave *wave, const struct mg_pace *last)
{
    if (last->first_held != MG_PACE_NEVER && wave->pace.clock < last->first_held - MG_PACE_POLLING_LAG)
        wave->pace.clock = last->first_held - MG_PACE_POLLING_LAG;
}

static inline void mg_pace_add_wave(struct mg_pace *pace, const struct mg_wave *wave)
{
    pace->slowest = mg_pace_earlier(pace->slowest, wave->pace.clock);
    if (wave->stop != MG_STOP_PACE)
        return;
    pace->first_held = mg_pace_earlier(pace->first_held, wave->pace.clock);
    pace->waits_for_grid |= wave->detail == MG_PACE_SIGNALS && wave->pace.holds_signals;
    if (wave->detail >= MG_PACE_WRITES)
        pace->first_held_write = mg_pace_earlier(pace->first_held_write, wave->pace.clock);
}
