/* Writing a region as C. */
#pragma once

#include "jit/graph.h"

/* The C defines the handler `region`. The step that it is called with gives in `control` the node to start
 * at, and in `data` the table. Release both with free. */
struct mg_emitted {
    char *source; /* To follow the prelude. */
    struct mg_step *table;
    size_t table_count;
};

struct mg_emitted mg_jit_emit(const struct mg_graph *graph);
