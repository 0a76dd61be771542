/* Where the checkers join the interpreter: steps of their own, put in as code is decoded. */
#pragma once

#include "wave/code_cache.h"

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
    bool (*allows)(struct mg_wave *wave, const void *access_plan, uint64_t address, uint64_t bytes);

    /* False if before_access would raise the observation now. With `checks_bounds` it also does all else that
     * before_access does for a load. */
    bool (*reads_sound)(struct mg_wave *wave, const void *access_plan, bool checks_bounds);
};

/* Set it before any wave's observation is more than MG_OBSERVE_NOTHING. */
extern const struct mg_observer *mg_wave_observer;

/* The step after an instruction that may have raised the observation. It leaves the block if it has. */
mg_handler mg_lower_leave_if_observed_closely;
