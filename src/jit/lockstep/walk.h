/* Going through a kernel's actions with what is known of each register, and writing their C.
 *
 * The C comes in segments. Each first does what is uniform and tests its assumptions, and then has a loop
 * over the waves for the rest. Where a test fails, nothing of the segment has happened yet. */
#pragma once

#include "jit/actions.h"
#include "jit/lockstep/affine.h"
#include "jit/lockstep/flow.h"
#include "jit/lockstep/translate.h"

/* Zeroed, nothing is known, and the value is in the waves. */
struct mg_register {
    struct mg_affine form;
    struct mg_interval bounds; /* Of one that is not affine, in the active lanes, until the segment ends. */
    uint32_t guess; /* Of a scalar one. A lane mask's shows whether all lanes will be active again. */
    bool is_affine, is_bounded;
    bool is_virtual;  /* The waves do not have it. */
    bool is_partial;  /* The form holds only in the active lanes, or for a mask only in their bits. */
    bool is_unstored; /* The frame does not have its base and factors yet. */
};

/* What an action leaves in one register. */
struct mg_result {
    unsigned slot;
    struct mg_register value;
};

struct mg_results {
    struct mg_result items[16];
    unsigned count;
};

struct mg_segment {
    struct mg_exit exit; /* To its start. */
    int fallback; /* In an unrolled loop, 1 more than its head, whose single turn stands for the exit. */
    unsigned instructions;
    bool has_read, has_written, has_changed_exec;
    bool is_needed_by_all; /* The loop over waves has more than idle work. */
    bool is_materialised[MG_SLOTS];
    bool must_finish_access;   /* See wave/observer.h. */
    struct mg_uniform lds_log; /* A constant until the segment extends it. */
    bool has_called;           /* A handler, for something that may order the accesses after it. */
    char *text;                /* Of the loop over waves. */
    size_t length;
    unsigned prefetch_count;
    struct mg_prefetched {
        unsigned table;
        uint64_t sample;
    } prefetched[16];
};

struct mg_walk {
    const struct mg_graph *graph;
    const struct mg_group_start *start;
    const struct mg_distrusted *distrusted;
    struct mg_wave *scratch; /* For trying steps on. */
    struct mg_tlb *tlb;

    struct mg_algebra algebra;
    struct mg_emitter emitter;
    struct mg_translation *translation;
    size_t exit_capacity, spill_capacity;
    unsigned accesses, gathers;
    uint32_t idle_waves; /* Those that need not do what is idle. */

    /* The observer sees all accesses to LDS in one way: through a log, or from each wave. */
    bool may_log_lds, has_logged_lds, has_shown_lds;

    struct mg_segment segment;
    const struct mg_action *action;
    const struct mg_step *step;
    uint64_t pc;
    struct mg_register registers[MG_SLOTS];
};

static inline unsigned mg_walk_slot(uint32_t offset)
{
    return offset >= mg_step_vgpr(0) ? MG_SLOT_VGPR + mg_jit_vgpr_at(offset) : mg_jit_sgpr_at(offset);
}

static inline unsigned mg_walk_mask_dwords(const struct mg_walk *walk)
{
    return walk->graph->lanes / 32;
}

static inline uint64_t mg_walk_all_lanes(const struct mg_walk *walk)
{
    return UINT64_MAX >> (MG_MAX_LANES - walk->graph->lanes);
}

static inline struct mg_register mg_register_of(struct mg_affine form)
{
    return (struct mg_register){form, .guess = (uint32_t)form.base.sample, .is_affine = true};
}

/* registers.c */

/* Whether all lanes are known to be active. */
bool mg_walk_is_whole(const struct mg_walk *walk);
bool mg_walk_is_live(const struct mg_walk *walk, const struct mg_liveness *live, unsigned slot);

/* Each fails the attempt unless the registers are so. A mask may be partial. */
struct mg_affine mg_walk_affine(struct mg_walk *walk, unsigned slot);
struct mg_uniform mg_walk_uniform(struct mg_walk *walk, unsigned slot, unsigned dwords);
struct mg_uniform mg_walk_uniform_mask(struct mg_walk *walk, unsigned slot);

uint64_t mg_walk_guess(const struct mg_walk *walk, unsigned slot, unsigned dwords);

/* A C expression in the loop over slices, or for a scalar in the loop over waves. */
struct mg_spelling mg_walk_spell(struct mg_walk *walk, struct mg_affine form, bool is_vector);

/* Gives the waves a virtual register. The first leaves what is known as it was. */
void mg_walk_write_to_waves(struct mg_walk *walk, FILE *out, unsigned slot);
void mg_walk_materialise(struct mg_walk *walk, unsigned slot, unsigned dwords);

/* Lets the stretch compute a VGPR where it needs it, if that is virtual. */
void mg_walk_lend_to_stretch(struct mg_walk *walk, unsigned vgpr);

/* Before the action writes some lanes of VGPRs in the waves. */
void mg_walk_prepare_vectors(struct mg_walk *walk, unsigned slot, unsigned dwords);

/* Whether the action's write to a VGPR has to leave inactive lanes as they are. */
bool mg_walk_keeps_lanes(const struct mg_walk *walk, unsigned slot);

/* Has each wave run the action, after which nothing is known of its results. */
void mg_walk_run_in_waves(struct mg_walk *walk);

/* Completes the action. It runs in the waves unless all of its results that are read are affine. */
void mg_walk_finish(struct mg_walk *walk, const struct mg_results *results);

/* segments.c */

void mg_walk_open_segment(struct mg_walk *walk, uint64_t pc, const struct mg_liveness *live);

/* It leaves a C block open, in which the segment's variables can still be read. */
void mg_walk_close_segment(struct mg_walk *walk, const struct mg_liveness *live);

/* Ends the segment and opens another, before the walk's action, which is of the instruction at `pc`. */
void mg_walk_split(struct mg_walk *walk, uint64_t pc);

/* An exit from where the walk stands between two segments. */
struct mg_exit mg_walk_describe_exit(struct mg_walk *walk, uint64_t pc, const struct mg_liveness *live);
unsigned mg_walk_add_exit(struct mg_walk *walk, const struct mg_exit *exit);

/* Between two segments, a scalar register is found to have this value in all waves that go on. */
void mg_walk_set_in_frame(struct mg_walk *walk, unsigned slot, uint32_t value);

bool mg_walk_is_distrusted(const struct mg_walk *walk);

/* Writes the statement for a test that fails. `assumed_at` is the pc to distrust if it often does, or 0. */
void mg_walk_abandon_segment(struct mg_walk *walk, uint64_t assumed_at);

/* Ends an attempt. Unless that has failed, it writes the test of its assumptions and returns true. */
bool mg_walk_commit(struct mg_walk *walk);

/* checks.c. They do nothing for an action that is not observed. */

/* That the access may touch all these bytes of global memory. */
void mg_walk_assume_allowed(struct mg_walk *walk, struct mg_uniform address, struct mg_uniform bytes);

/* What the action must not read, or 0. */
uint32_t mg_walk_poison(const struct mg_walk *walk);

/* Checks the action lane by lane, before it runs in the waves. */
void mg_walk_observe_in_waves(struct mg_walk *walk);

/* Begins a new segment at an instruction, without losing the pace. */
void mg_walk_split_for_check(struct mg_walk *walk);

/* Adds a step of the observer's for the action's access to the table, and returns its index. */
size_t mg_walk_add_plan(struct mg_walk *walk);

/* order.c. They do nothing unless the observer follows the order of accesses. */

bool mg_walk_follows_order(const struct mg_walk *walk);
bool mg_walk_shows_lds(const struct mg_walk *walk);

/* Before each instruction. */
void mg_walk_prepare_log(struct mg_walk *walk, const struct mg_instruction *instruction);

/* Ends an attempt, for an access to LDS that is known to be in bounds. */
bool mg_walk_log_lds(struct mg_walk *walk, struct mg_uniform lowest, struct mg_affine offsets);

/* Before an affine access to global memory is made, and after it. A scalar load has no offsets. */
void mg_walk_order_access(struct mg_walk *walk, struct mg_uniform lowest, const struct mg_affine *offsets);
void mg_walk_end_access(struct mg_walk *walk);

/* An action of MG_ROLE_ORDER. */
void mg_walk_order(struct mg_walk *walk);

/* Between two segments. `step` is the one that stops the waves. */
void mg_walk_pass_barrier(struct mg_walk *walk, const struct mg_step *step);
void mg_walk_end_waves(struct mg_walk *walk, const char *waves, const struct mg_step *step,
                       unsigned instructions);

/* evaluate.c, rules.c, accesses.c and permutes.c */

/* A scalar, splat or vector step, or one that reads a lane. */
void mg_walk_compute(struct mg_walk *walk);

/* Fills in those results that follow from the algebra of affine values. */
void mg_walk_apply_rules(struct mg_walk *walk, struct mg_results *results);

/* Assumes that a mask has all lanes or none, and returns 1 or 0. */
struct mg_uniform mg_walk_condition(struct mg_walk *walk, unsigned slot);

/* A load or a store, vector or scalar. */
void mg_walk_access(struct mg_walk *walk);

/* In a loop over waves, declares the offsets of the wave's lanes, and returns the number of that variable. */
unsigned mg_walk_write_offsets(struct mg_walk *walk, FILE *out, struct mg_affine offsets);

void mg_walk_permute(struct mg_walk *walk);
