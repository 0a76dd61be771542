/* What the translation of a kernel keeps as it goes from node to node. */
#pragma once

#include "jit/lockstep/states.h"

struct mg_node_states {
    struct mg_state in, out[2];
    int join; /* Its number in the frame, counted from 1, if waves park there. */
};

struct mg_translator {
    struct mg_walk walk;
    struct mg_flow flow;
    struct mg_node_states *nodes;
    bool is_writing; /* The states have settled. */
    bool has_failed;
    bool is_typical;
    unsigned walked;
    int ending_branch; /* The last at which waves are known to end, if `walk.idle_waves` has any. */
    int unrolled;      /* The head of the loop whose last turns are being written, or MG_NODE_UNKNOWN. */
    FILE *resumptions; /* The cases of the switch by which the function is entered again. */
};

static inline FILE *mg_translator_out(const struct mg_translator *translator)
{
    return translator->walk.algebra.uniforms.out;
}

static inline const struct mg_liveness *mg_jit_live_at(const struct mg_graph *graph, int node)
{
    return &graph->actions[graph->nodes[node].first_action].live;
}

/* nodes.c */

/* Writes a node and its continuations from the state that it has, and notes the states of their edges. */
void mg_translator_walk_from(struct mg_translator *translator, int index);

/* edges.c. Those that end a node close its segment. */

void mg_translator_leave(struct mg_translator *translator, struct mg_exit exit);
void mg_translator_jump(struct mg_translator *translator, int from);
void mg_translator_branch(struct mg_translator *translator, int from);

/* Gives some waves the registers that are not virtual at a node, which they come to in `state`. */
void mg_translator_prepare_for(struct mg_translator *translator, int node, const char *waves,
                               const struct mg_state *state);

/* Assumes that the branch in hand goes back to `head`. Returns false if that cannot be. */
bool mg_translator_assume_repeat(struct mg_translator *translator, int from, int head);

/* Ends an unrolled loop with a jump to its head. Returns false if the head's state does not hold there. */
bool mg_translator_repeat(struct mg_translator *translator, int from, int head);
