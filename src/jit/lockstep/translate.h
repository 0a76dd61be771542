/* Writing a kernel as one C function that runs all waves of a workgroup in lockstep. docs/jit.md has the
 * design.
 */
#pragma once

#include <stdatomic.h>

#include "jit/lockstep.h"

/* An affine register, which the waves get when the code leaves. Its base and factors are in the frame. */
struct mg_spill {
    uint16_t slot, term_count;
    uint32_t table, term_tables[MG_AFFINE_TERMS]; /* Their places. */
};

/* A point where the waves can go on one by one. */
struct mg_exit {
    uint64_t pc;
    uint64_t assumed_at; /* The instruction whose assumption has failed, or 0. */
    unsigned first_spill, spill_count;
    bool is_for_budget, is_for_decision;
    _Atomic uint64_t cost; /* Instructions that have been run one wave at a time after it. */
};

struct mg_translation {
    char *source; /* To follow the prelude. */
    struct mg_step *steps;
    uint32_t *tables;
    struct mg_exit *exits; /* By the number that the code returns. */
    struct mg_spill *spills;
    size_t step_count, table_dwords, exit_count, spill_count;
    unsigned join_count, join_exits[MG_LOCKSTEP_JOINS];
    unsigned unknown_accesses; /* Whose addresses are not affine. */
    bool reads_own_sgprs;      /* Those in which the waves of a workgroup differ at the start. */
};

/* Instructions at which the code is to assume nothing. */
struct mg_distrusted {
    bool decisions; /* All that assume a test to go the same way in all work-items. */
    uint64_t pcs[64];
    unsigned count;
};

/* `wave` is about to start the kernel. Returns false if the kernel is too large. */
bool mg_jit_translate(struct mg_translation *translation, const struct mg_wave *wave,
                      const struct mg_group_start *start, const struct mg_distrusted *distrusted);
void mg_jit_free_translation(struct mg_translation *translation);
