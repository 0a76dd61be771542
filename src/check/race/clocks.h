/* What each wave of a workgroup knows: of its siblings by a vector clock, and of all else by a record. */
#pragma once

#include "check/plan.h"
#include "check/race/flags.h"
#include "check/race/search.h"

#define MG_CHECKED_WAVES 32

struct mg_race_group;

struct mg_race_wave {
    struct mg_race_group *group;
    uint8_t index;

    uint32_t segment; /* 0 if the next access opens one. */
    uint32_t time;    /* Of the last segment. */
    uint8_t reach;    /* The same. */
    bool is_outdated; /* A store would have more to tell than the segment does. */
    uint32_t storing; /* The segment that has `is_storing` set, or 0. */

    uint32_t stored, completed; /* The times of its last store, and of its last complete one. */
    unsigned counted;           /* Accesses on the counter of stores, from the first incomplete store. */
    uint8_t writing_back;       /* The scope of a write-back that still waits for its stores. */
    uint32_t invalidated;       /* The time when it last invalidated its CU's first cache. */

    uint32_t past;
    uint8_t effects;                /* Of fences, since `past` last grew. */
    uint32_t heard[8], hosts_heard; /* Of late. */

    bool has_own_clocks; /* Else they are the workgroup's. */
    uint32_t clocks_record;
    struct mg_wave_clock clocks[MG_CHECKED_WAVES];
};

struct mg_race_group {
    struct mg_race_launch *launch;
    const uint32_t *id;
    unsigned wave_count;
    uint32_t record; /* 0 until it has a segment. */
    bool has_heard;

    /* The time goes on from one workgroup to the next, so that the shadow of LDS need not be cleared. */
    uint32_t time, barrier_time;
    bool has_clocks; /* It has passed a barrier, and these are as of then. */
    struct mg_wave_clock clocks[MG_CHECKED_WAVES];

    /* Waves mostly do the same, and then share a record. */
    uint32_t clocks_record;
    struct mg_wave_clock recorded_clocks[MG_CHECKED_WAVES];
    struct mg_shared_fence {
        uint32_t past, effects, record;
    } fences[4];

    uint32_t l1_emptied; /* By the history's time, or 0 if no wave has acquired. */
    bool has_loaded;     /* Into L1, since then. */
    struct mg_cached_lines l1;

    struct mg_flag_stores flags;
    struct mg_race_wave waves[MG_CHECKED_WAVES];
};

static inline const struct mg_wave_clock *mg_clocks_of(const struct mg_race_wave *wave)
{
    return wave->has_own_clocks ? wave->clocks : wave->group->clocks;
}

void mg_clocks_begin_group(struct mg_race_group *group, struct mg_race_launch *launch, const uint32_t id[3],
                           unsigned wave_count);
void mg_clocks_end_wave(struct mg_race_wave *wave);
void mg_clocks_end_group(struct mg_race_group *group);
void mg_clocks_pass_barrier(struct mg_race_group *group);

/* A wait, or a cache instruction. */
void mg_clocks_follow(struct mg_race_wave *wave, const struct mg_instruction_plan *plan);

uint32_t mg_clocks_open_segment(struct mg_race_wave *wave, enum mg_scope reach, bool is_complete);

static inline uint32_t mg_clocks_segment_for_load(struct mg_race_wave *wave)
{
    return mg_history_holds(wave->segment) ? wave->segment : mg_clocks_open_segment(wave, wave->reach, false);
}

/* `is_complete` is for a store that needs no wait. */
uint32_t mg_clocks_segment_for_store(struct mg_race_wave *wave, enum mg_scope reach, bool is_complete);

/* The wave's last store has reached memory. */
static inline void mg_clocks_end_store(struct mg_race_wave *wave)
{
    if (mg_history_holds(wave->storing))
        __atomic_store_n(&mg_history_at(wave->storing)->segment.is_storing, false, __ATOMIC_RELEASE);
    wave->storing = 0;
}

/* Sets what the wave has done so far apart from what it does next, and returns the time of the first. */
static inline uint32_t mg_clocks_cut(struct mg_race_wave *wave)
{
    wave->segment = 0;
    return wave->group->time++;
}

/* For a signal that does not go through memory. Returns its record. */
uint32_t mg_clocks_signal(struct mg_race_wave *wave);

void mg_clocks_hear(struct mg_race_wave *wave, uint32_t record, bool is_guess);
void mg_clocks_add_fence(struct mg_race_wave *wave, unsigned effects);
void mg_clocks_hear_hosts(struct mg_race_wave *wave);

/* It has seen a signal in LDS that a sibling made at that time. */
void mg_clocks_hear_sibling(struct mg_race_wave *wave, unsigned sibling, uint32_t time);

/* Whether an earlier access happens before what the wave does now. */
enum mg_verdict mg_clocks_judge(const struct mg_race_wave *wave, const struct mg_question *question);
