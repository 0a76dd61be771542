/* Running whole workgroups by code that is compiled for a kernel and a shape of workgroup. */
#pragma once

#include "jit/lockstep/frame.h"

struct mg_lockstep_code;
struct mg_lockstep_kernel;

/* How the waves of a typical workgroup start. */
struct mg_group_start {
    uint32_t work_items, lds_size;
    const uint32_t *work_item_ids; /* v0, in whole waves. */
    uint64_t own_sgprs[2];         /* One bit for each in which the waves differ, but for EXEC. */
    unsigned user_sgpr_count;
    uint32_t sample_sgprs[MG_SGPR_FILE];
};

/* A workgroup's, or that of one after another of the same launch. */
struct mg_lockstep {
    uint64_t code_cache; /* The serial number of the one in which `kernel` and `code` live. */
    struct mg_lockstep_kernel *kernel;
    struct mg_lockstep_code *code; /* That the workgroup has last run, or NULL. */
    unsigned exit;                 /* By which it left that. */
    struct mg_lockstep_frame frame;
};

enum mg_lockstep_outcome {
    MG_LOCKSTEP_HAS_ENDED,
    MG_LOCKSTEP_IS_PREEMPTED, /* It can go on in lockstep, or else as after the next. */
    MG_LOCKSTEP_HAS_LEFT,     /* The waves that remain have their pc and their registers. */
    MG_LOCKSTEP_HAS_STOPPED,  /* frame.current says why. */
};

/* Finds the kernel that `wave` is about to start. `shape` tells launches with different mg_group_starts
 * apart, but for their samples and LDS. */
void mg_lockstep_find_kernel(struct mg_lockstep *lockstep, struct mg_wave *wave, uint64_t shape);

/* Forgets the kernel if its code has been dropped. Returns whether there is one. */
bool mg_lockstep_has_kernel(struct mg_lockstep *lockstep, const struct mg_tlb *tlb);

/* Whether it is time for mg_lockstep_translate. */
bool mg_lockstep_is_due(const struct mg_lockstep *lockstep);
void mg_lockstep_translate(struct mg_lockstep *lockstep, const struct mg_wave *wave,
                           const struct mg_group_start *start);

/* Chooses the code for a new workgroup. Returns false if there is none yet. */
bool mg_lockstep_begin(struct mg_lockstep *lockstep);

/* Whether the code reads SGPRs in which the waves differ, other than EXEC. */
bool mg_lockstep_reads_own_sgprs(const struct mg_lockstep *lockstep);

/* Runs the frame's waves, and leaves in `live` those that have not ended. */
enum mg_lockstep_outcome mg_lockstep_run(struct mg_lockstep *lockstep, uint32_t *live);

/* Whether time that the kernel's waves take one by one is of interest, and whether code is on its way for it.
 */
bool mg_lockstep_wants_time(const struct mg_lockstep *lockstep);
bool mg_lockstep_is_awaited(const struct mg_lockstep *lockstep);

/* Counts such time. `is_unsuited` says that the waves have waited, or called a function. */
void mg_lockstep_charge(struct mg_lockstep *lockstep, uint64_t instructions, uint64_t nanoseconds,
                        bool is_unsuited);
