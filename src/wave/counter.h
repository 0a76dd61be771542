/* Where `--counters` joins the interpreter. A counted wave has decoded blocks of its own, which are never
 * compiled. */
#pragma once

#include "wave/code_cache.h"

/* As in struct mg_observer, a plan becomes the `data` of a step that changes no register. */
struct mg_wave_counter {
    const void *(*plan_instruction)(const struct mg_instruction *instruction, uint64_t pc,
                                    const uint8_t bytes[MG_INSTRUCTION_MAX_BYTES]);
    mg_handler *before_instruction;
    const void *(*plan_access)(struct mg_code_cache *cache, const struct mg_instruction *instruction,
                               const struct mg_step *access, unsigned rights);
    mg_handler *before_access;
};

/* Set it before any wave is counted. */
extern const struct mg_wave_counter *mg_wave_counter;
