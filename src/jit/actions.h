/* Writing as C what one wave does between two jumps. */
#pragma once

#include "jit/stretch.h"

struct mg_emitter {
    const struct mg_graph *graph;
    struct mg_stretch stretch; /* Its `out` takes the text. */
    unsigned accesses_in_line;
    uint32_t found_patterns; /* One bit for each that this text has had a handler find. */
    long after_call;         /* Where in that text the last call ends. */

    /* All that is of this process: the steps that the code calls, and the jumps by which it leaves. */
    struct mg_step *table;
    size_t table_count, table_capacity;
};

/* Each returns the index of the first. A chain is an action's steps, and then a jump that only returns. */
size_t mg_jit_add_steps(struct mg_emitter *emitter, const struct mg_step *steps, unsigned count);
size_t mg_jit_add_chain(struct mg_emitter *emitter, const struct mg_action *action);

/* Any action but a branch or a jump. */
void mg_jit_write_action(struct mg_emitter *emitter, const struct mg_action *action);

/* The functions that the compiled nodes use, and the size of a wave. */
void mg_jit_write_definitions(FILE *out, const struct mg_graph *graph);
