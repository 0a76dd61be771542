/* The control flow of a kernel, and where its waves may part and meet again. */
#pragma once

#include "jit/graph.h"

/* Memory that the waves of a workgroup share. */
enum {
    MG_SPACE_LDS = 1,
    MG_SPACE_GLOBAL = 2,
};

struct mg_traffic {
    uint8_t reads, writes; /* By vector instructions. */
    uint8_t scalar_reads;
};

struct mg_flow_node {
    int rank; /* Its place in `order`, or -1 if nothing reaches it. */
    unsigned predecessors;
    bool is_in_loop;
    bool has_barrier, has_end, has_calls;
    struct mg_traffic traffic;
    struct mg_registers_written written;
};

struct mg_flow {
    const struct mg_graph *graph;
    struct mg_flow_node *nodes; /* Beside the graph's. */
    int *order;                 /* Reverse postorder, so only the edges that close a loop go backward. */
    int count;
};

/* Sets `is_whole` in the actions, for waves that start with all of their lanes. */
void mg_flow_mark_whole_waves(struct mg_graph *graph, int entry);

void mg_flow_init(struct mg_flow *flow, const struct mg_graph *graph, int entry);
void mg_flow_free(struct mg_flow *flow);

struct mg_traffic mg_flow_traffic_of(const struct mg_instruction *instruction);

/* The node that nothing but a jump from this one leads to, or MG_NODE_UNKNOWN. */
int mg_flow_continuation(const struct mg_flow *flow, int index);

/* Whether all that a wave has left to do at this node is to end. */
bool mg_flow_only_ends(const struct mg_flow *flow, int node);

/* Whether waves that go to `join` may wait there for those that go to `other`, with no change to what any of
 * them reads. If so, `written` gets what those may write meanwhile. */
bool mg_flow_may_park(const struct mg_flow *flow, int join, int other, struct mg_registers_written *written);

/* Sets `is_idle` in the actions before a branch on SCC, for waves that end right after it. */
void mg_flow_mark_idle_work(const struct mg_flow *flow, int branching);

/* How many instructions can be reached from the entry only through this node. */
unsigned mg_flow_dominated_size(const struct mg_flow *flow, int node);
