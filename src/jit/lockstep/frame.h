/* What lockstep code keeps of a workgroup, beside its waves. */
#pragma once

#include "wave/executor.h"
#include "wave/observer.h"

enum {
    MG_MAX_GROUP_WAVES = 32,

    /* Lockstep code may read this far to either side of LDS, in lanes whose result it does not use. */
    MG_LDS_SLACK = 4096,

    /* Registers in one numbering: the scalar ones, SCC, and the vector ones. */
    MG_SLOT_SCC = MG_SGPR_FILE,
    MG_SLOT_VGPR = MG_SLOT_SCC + 1,
    MG_SLOTS = MG_SLOT_VGPR + MG_VGPR_FILE,

    MG_AFFINE_TERMS = 3,
    MG_LOCKSTEP_JOINS = 128,
};

/* What the compiled function returns. Higher values number its exits. */
enum {
    MG_LOCKSTEP_ENDED,
    MG_LOCKSTEP_STOPPED,
    MG_LOCKSTEP_FIRST_EXIT,
};

struct mg_lockstep_frame {
    uint32_t running; /* One bit for each wave. */
    uint32_t lds_size;
    uint32_t written_lds; /* So many bytes from its start are known to hold no poison. */
    int64_t budget;       /* In instructions of all waves together. */
    uint8_t *lds;
    struct mg_executor *executor;
    struct mg_wave *volatile current; /* The one to blame if a step fails, or the host faults. */
    const struct mg_observer *observer;
    uint32_t lds_log; /* The observer's. */
    const struct mg_step *steps;
    const uint32_t *tables;
    struct mg_wave *waves[MG_MAX_GROUP_WAVES];
    uint32_t parked[MG_LOCKSTEP_JOINS]; /* The waves that have gone ahead to each join. */

    uint64_t bounds_stamp;
    struct mg_allowed_range allowed[32]; /* For each access, the last that the observer gave. */

    /* Of the registers that are affine: each one's base, and then each one's factors. */
    _Alignas(64) uint32_t words[MG_SLOTS * (1 + MG_AFFINE_TERMS)];
};

static inline unsigned mg_lockstep_factor_word(unsigned slot, unsigned term)
{
    return MG_SLOTS + slot * MG_AFFINE_TERMS + term;
}

/* `entry` is 0 to start, or the exit by which it last returned for want of budget. */
typedef unsigned mg_lockstep_function(struct mg_lockstep_frame *frame, unsigned entry);
