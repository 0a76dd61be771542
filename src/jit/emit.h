/* Writing a region as C. */
#pragma once

#include "jit/graph.h"

/* The C defines the handler `region`. The step that it is called with gives in `control` the node to start
 * at, and in `data` the table. The table holds all that is of this process:
 * the steps that the code calls, and the jumps by which it leaves. Release both with free. */
struct mg_emitted {
    char *source; /* To follow the prelude. */
    size_t source_length;
    struct mg_step *table;
    size_t table_count, table_capacity;
};

struct mg_emitted mg_jit_emit(const struct mg_graph *graph);
