/* Hazards: an instruction that follows another too closely for the hardware, which does not wait. */
#pragma once

#include "isa/usage.h"

/* No rule looks further than this many instructions. */
#define MG_HAZARD_REACH 20

/* Only the first is sure to go wrong on a GPU. */
enum mg_hazard_grounds {
    MG_HAZARD_CERTAIN,
    MG_HAZARD_BY_MANUAL, /* Slow instructions may fill the gap, or shipped assembly ignores the rule. */
    MG_HAZARD_BY_LLVM,
};

struct mg_hazard {
    uint64_t first_pc, second_pc;
    uint16_t register_number; /* As in struct mg_usage. */
    uint8_t needed, present;  /* Wait states between the two. */
    bool first_writes, second_writes;
    bool shares_no_register;
    bool counts_only_valu, ends_with_wait;
    uint8_t grounds; /* enum mg_hazard_grounds */
};

/* An instruction that later ones must keep their distance from, on one path through the code. */
struct mg_hazard_source {
    struct mg_usage usage;
    uint64_t pc, next_pc;
    uint64_t rules;                        /* Those that it can still break. */
    uint32_t overwritten[MG_WRITING_USES]; /* A bit for each register that has a later value by now. */
    uint8_t target;                        /* enum mg_target */
    bool with_doubtful;

    /* Since the instruction */
    uint8_t instructions, valu, transcendentals;
    uint8_t wait_states;     /* As the manuals count them. */
    uint8_t matrix_stall;    /* More that have passed while MFMAs waited for the one before. */
    uint8_t matrix_free;     /* The time, with `matrix_stall`, from which another MFMA can start. */
    uint16_t possible_stall; /* More that may have passed, by a generous estimate. */
};

/* Returns false if no rule starts with the instruction. Without `with_doubtful`, only certain hazards count.
 */
bool mg_isa_begin_hazard(struct mg_hazard_source *source, enum mg_target target, const struct mg_usage *usage,
                         uint64_t pc, bool with_doubtful);

/* Takes in the next instruction, and returns whether it comes too soon. The source has no `rules` left once
 * nothing more can follow from it. */
bool mg_isa_follow_hazard(struct mg_hazard_source *source, const struct mg_usage *next, uint64_t pc,
                          struct mg_hazard *hazard);

struct mg_hazard_text {
    char problem[160], remedy[112];
};

struct mg_hazard_text mg_isa_explain_hazard(const struct mg_hazard *hazard);
