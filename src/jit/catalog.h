/* What the JIT knows about each handler that it can write in line. It calls all others. */
#pragma once

#include "wave/backend.h"

enum mg_role {
    MG_ROLE_SCALAR,
    MG_ROLE_SCALAR_LOAD,
    MG_ROLE_SPLAT,
    MG_ROLE_VECTOR,
    MG_ROLE_PERMUTE, /* ds_bpermute_b32, whose data is in sdst. */
    MG_ROLE_READ_LANE,
    MG_ROLE_LOAD, /* These two are called, but what they read and write is known exactly. */
    MG_ROLE_STORE,
    MG_ROLE_ORDER, /* The observer's step before a wait or a fence. It reads no register. */
    MG_ROLE_BRANCH,
    MG_ROLE_JUMP,
};

#define MG_KIND_MASK UINT8_MAX /* In place of a vector source's dwords: it is a lane mask. */

struct mg_kind {
    mg_handler *handler;
    enum mg_role role;
    const char *name;       /* Of its function in the emitted C. */
    const char *definition; /* The line that makes that function, if the prelude lacks it. */
    uint8_t dst_dwords, src_dwords[3];
    bool makes_mask, reads_vcc, reads_dst;
    bool swaps_exec; /* It also reads and writes EXEC. */
    bool reads_scc, writes_scc;
    bool reads_lane_number;
    enum mg_op op;         /* Unless it clamps, or is no instruction's own step. */
    const char *operation; /* Its function in wave/semantics/, which several instructions may share. */
};

/* Whether its dst is a scalar register. */
static inline bool mg_jit_writes_scalars(const struct mg_kind *kind)
{
    return kind->role == MG_ROLE_SCALAR || kind->role == MG_ROLE_SCALAR_LOAD ||
           kind->role == MG_ROLE_READ_LANE;
}

/* NULL for a step that has to be called. One thread at a time. */
const struct mg_kind *mg_jit_kind_of(const struct mg_step *step);

/* Every kind of the selected back end, in no order. */
const struct mg_kind *mg_jit_kinds(size_t *count);

/* Runs one step on a wave that is there only for that. */
void mg_jit_try_step(struct mg_wave *wave, const struct mg_step *step);
