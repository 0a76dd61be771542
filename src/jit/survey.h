/* The blocks that code reaches by direct branches, and their division into regions. */
#pragma once

#include "jit/graph.h"
#include "wave/lower/lower.h"

/* A block as the interpreter cuts it: up to the next branch, whatever jumps into it. */
struct mg_start {
    uint64_t pc, end;
    uint64_t loops_to; /* Its target, if that lies backward, or 0. */
    bool compiled;     /* Else it is here only for what it reads. */
};

struct mg_survey {
    struct mg_start *starts; /* Sorted by pc. Release with free. */
    size_t count;
};

/* The region that has the block at `pc`, and the code that follows it. It depends on the code and the wave's
 * root alone, and not on what has run, so that every rank and every run finds the same entry in the cache. */
struct mg_survey mg_jit_survey_region(const struct mg_wave *wave, uint64_t pc, struct mg_lowering *lowering);

/* All that a wave can reach from its pc, or nothing if that is more than `most_bytes`. */
struct mg_survey mg_jit_survey_kernel(const struct mg_wave *wave, uint64_t most_bytes,
                                      struct mg_lowering *lowering);

/* Fills in where a lowered block goes on. */
void mg_jit_find_targets(const struct mg_lowering *lowering, struct mg_node *node);
