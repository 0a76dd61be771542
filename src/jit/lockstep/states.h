/* What is known of the registers where a node starts, and how that follows from the edges into it. */
#pragma once

#include "jit/lockstep/walk.h"

/* Zeroed, nothing comes there. */
struct mg_state {
    bool is_reached;
    bool is_typical; /* The sample workgroup may come there. */
    uint32_t guesses[MG_SLOT_VGPR];
    size_t count;
    struct mg_result *affine; /* Sorted by slot. */
};

void mg_state_clear(struct mg_state *state);

/* Between two segments. `forgotten` may be NULL. */
void mg_state_save(struct mg_state *state, const struct mg_walk *walk, const struct mg_liveness *live,
                   const struct mg_registers_written *forgotten, bool is_typical);
void mg_state_load(const struct mg_state *state, struct mg_walk *walk);

/* Keeps what also holds on another edge. Returns whether that is less than before. */
bool mg_state_meet(struct mg_state *state, const struct mg_state *edge, bool closes_loop);

/* Whether all that a settled state says is true on an edge. */
bool mg_state_covers(const struct mg_state *settled, const struct mg_state *edge);

/* Whether code that starts from the state needs the waves to have a register. */
bool mg_state_needs_in_waves(const struct mg_state *state, unsigned slot);
