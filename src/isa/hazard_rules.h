/* The dependencies that the hardware does not wait for. Private to this module. */
#pragma once

#include "isa/usage.h"

/* Instructions of any of `classes` and none of `except`, and a bit for each enum mg_use that is meant. */
struct mg_hazard_party {
    uint32_t classes, uses, except;
};

enum mg_hazard_rule_flag {
    MG_RULE_PLUS_PASSES = 1 << 0,    /* The first instruction's passes are added to the wait states. */
    MG_RULE_SAME_REGISTERS = 1 << 1, /* The operands must be equal, and not only overlap. */
    MG_RULE_NOT_SAME_REGISTERS = 1 << 2,
    MG_RULE_OTHER_OPCODE = 1 << 3,
    MG_RULE_ANY_REGISTERS = 1 << 4,
    MG_RULE_COUNTS_VALU = 1 << 5,    /* Only vector arithmetic makes a wait state. */
    MG_RULE_ENDS_WITH_WAIT = 1 << 6, /* Whatever waits for all VALU results ends the hazard. */
    MG_RULE_ONLY_BY_LLVM = 1 << 7,   /* The manual does not ask for it. */
    MG_RULE_IGNORED = 1 << 8,        /* The manual asks for it, but shipped assembly breaks it. */
};

/* Added to each number of wait states, so that 0 is left for the targets that lack the rule. */
#define MG_RULE_BIAS 2

struct mg_hazard_rule {
    struct mg_hazard_party first, second;
    uint8_t biased_wait_states[MG_TARGET_COUNT];
    uint16_t flags; /* enum mg_hazard_rule_flag */
};

/* At most 64. */
extern const struct mg_hazard_rule mg_hazard_rules[];
extern const unsigned mg_hazard_rule_count;
