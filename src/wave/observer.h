/* Where the checkers join the interpreter: steps of their own, put in as code is decoded. */
#pragma once

#include "wave/code_cache.h"

/* An access to LDS by several waves of a workgroup. */
struct mg_group_access {
    const struct mg_step *site; /* Its `data` is the plan. It stands for the offsets too. */
    const uint32_t *offsets;    /* For each work-item. */
    uint32_t base, waves;
    const uint64_t *lanes; /* For each wave. NULL if the site always has all of them. */
};

struct mg_allowed_range {
    uint64_t start, size;
};

enum {
    MG_EMPTY_LOG = 1,
};

/* A plan is whatever the observer wants to find in its step's `data`, or NULL for no step. It belongs in the
 * cache. Such a step reads the wave's registers, which must be up to date, and changes none. */
struct mg_observer {
    const void *(*plan_instruction)(struct mg_code_cache *cache, const struct mg_instruction *instruction,
                                    uint64_t pc, enum mg_observation observation);
    mg_handler *before_instruction;

    /* `access` is one of the instruction's memory steps, as mg_memory_locate takes it. Its data is in `dst`,
     * or for an atomic in `sdst`. */
    const void *(*plan_access)(struct mg_code_cache *cache, const struct mg_instruction *instruction,
                               const struct mg_step *access, unsigned rights);
    mg_handler *before_access;

    /* Whether before_access may raise the observation of a workgroup's waves. It does when one of them reads
     * an aligned dword that holds poison, or reads beyond its LDS. */
    bool looks_for_poison;

    /* Under MG_OBSERVE_RANGES, before_access may be left out where an access reads no poison, and lies within
     * the wave's observed size of LDS or in global memory that `allows` agrees to. */
    uint32_t (*poison_for)(const struct mg_wave *wave); /* 0 if its kernel may read anything. */
    bool (*allows)(
        struct mg_wave *wave, const void *access_plan, uint64_t address, uint64_t bytes,
        struct mg_allowed_range *range /* It may set this to more that the launch may touch for now. */);

    /* False if before_access would raise the observation now. With `is_final` it also does all else that
     * before_access does for a load. */
    bool (*reads_sound)(struct mg_wave *wave, const void *access_plan, bool is_final);

    /* Under MG_OBSERVE_ACCESSES, code that leaves before_access out calls this for global memory instead.
     * Each lane is at `lowest` plus its offset, and a scalar load has no offsets. Unless `run` is 0, all
     * lanes are active, and their bytes follow each other in runs of that many lanes. True spares the wave's
     * siblings the same call. */
    bool (*order_access)(struct mg_wave *wave, const void *access_plan, uint64_t lowest,
                         const uint32_t *offsets, uint64_t lanes, unsigned run);

    /* Whether a load may wait for a flag. If so it must be made before the observer next sees the wave. */
    bool (*may_listen)(struct mg_wave *wave, const void *access_plan);

    /* Due after such a load, a store or before_access, before another wave runs. */
    void (*finish_access)(struct mg_wave *wave);

    /* For LDS it is this, unless it is NULL. It returns the log of the accesses since the barrier, with one
     * more, or 0 if that one must go to before_access. Between two barriers, before_access sees LDS only
     * after all accesses that are logged. */
    uint32_t (*extend_log)(struct mg_wave *wave, uint32_t log, const struct mg_group_access *access);

    /* `wave` is any of those that have come to the step. */
    void (*pass_barrier)(struct mg_wave *wave, uint32_t waves, const struct mg_step *step, uint32_t log);
    void (*end_waves)(struct mg_wave *wave, uint32_t waves, const struct mg_step *step);
};

/* Set it before any wave's observation is more than MG_OBSERVE_NOTHING. */
extern const struct mg_observer *mg_wave_observer;

/* The step after an instruction that may have raised the observation. It leaves the block if it has. */
mg_handler mg_lower_leave_if_observed_closely;
