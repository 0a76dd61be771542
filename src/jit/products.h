/* Joining matrix products that add to the same sums, so that those are loaded and stored once for several. */
#pragma once

#include "jit/graph.h"
#include "wave/code_cache.h"

/* For a node whose actions are complete. `cache` keeps what the joined steps point to. */
void mg_jit_join_products(struct mg_graph *graph, const struct mg_node *node, struct mg_code_cache *cache);
