/* Where the checkers join the interpreter: steps of their own, put in as code is decoded. */
#pragma once

#include "wave/code_cache.h"

struct mg_allowed_range {
    uint64_t start, end;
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

    /* Unless it is 0, before_access may raise the observation of a workgroup's waves when one of them reads
     * an aligned dword that holds this, or reads beyond its LDS. */
    uint32_t poison;

    /* Under MG_OBSERVE_RANGES, before_access may be left out where an access reads no poison and lies within
     * the wave's observed sizes of LDS and scratch, or in global memory within such a range. A range serves
     * all accesses with the same rights, for as long as the stamp stays the same. Returns false if the
     * address is in none. */
    bool (*find_range)(struct mg_wave *wave, const void *access_plan, uint64_t address,
                       struct mg_allowed_range *range);
    uint64_t (*range_stamp)(const struct mg_wave *wave);
};

/* Set it before any wave's observation is more than MG_OBSERVE_NOTHING. */
extern const struct mg_observer *mg_wave_observer;

/* The step after an instruction that may have raised the observation. It leaves the block if it has. */
mg_handler mg_lower_leave_if_observed_closely;
