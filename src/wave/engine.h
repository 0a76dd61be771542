/* Where an engine that compiles code joins the interpreter. */
#pragma once

#include "wave/step.h"

struct mg_engine {
    int64_t sample_interval; /* In interpreted instructions. */

    /* Sees a block that a wave is about to interpret, and may set `compiled` in any block. */
    void (*sample)(struct mg_wave *wave, struct mg_block *block);

    /* If that block was then interpreted, hears how long it took. May be NULL. */
    void (*charge)(struct mg_wave *wave, struct mg_block *block, uint64_t nanoseconds);
};

/* NULL leaves everything to the interpreter. Call it while no wave runs. */
void mg_wave_set_engine(const struct mg_engine *engine);

/* The block at the wave's pc. NULL if its code cannot be fetched. */
struct mg_block *mg_wave_find_block(struct mg_wave *wave);
