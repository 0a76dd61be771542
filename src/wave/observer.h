/* Where the checkers join the interpreter: steps of their own, put in as code is decoded. */
#pragma once

#include "wave/code_cache.h"

/* A plan is whatever the observer wants to find in its step's `data`, or NULL for no step. It belongs in the
 * cache. Such a step reads the wave's registers, which must be up to date, and changes none. */
struct mg_observer {
    const void *(*plan_instruction)(struct mg_code_cache *cache, const struct mg_instruction *instruction,
                                    uint64_t pc);
    mg_handler *before_instruction;

    /* `access` is one of the instruction's memory steps, as mg_memory_locate takes it. Its data is in `dst`,
     * or for an atomic in `sdst`. */
    const void *(*plan_access)(struct mg_code_cache *cache, const struct mg_instruction *instruction,
                               const struct mg_step *access, unsigned rights);
    mg_handler *before_access;
};

/* NULL for none. Set it before any code is decoded. Compiled code is not observed. */
extern const struct mg_observer *mg_wave_observer;
