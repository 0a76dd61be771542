/* Making a block's loads and stores cheaper, by following where their addresses come from.
 *
 * Compilers spell a[i] as 64-bit vector arithmetic: extend i, shift it, add a scalar base. An access through
 * such a pair is rewritten to take i and the base, which leaves the arithmetic dead. And accesses through the
 * same register are told to share one pattern. */
#pragma once

#include "jit/graph.h"
#include "wave/pattern.h"

/* base + (index << shift), where the index is extended to 64 bits. */
struct mg_address {
    uint16_t index; /* A VGPR of the JIT's own. */
    uint16_t base;  /* An SGPR pair, or MG_SGPR_ZERO. */
    uint8_t shift;
    bool is_signed;
};

/* What is known of a VGPR in the active lanes. */
struct mg_term {
    enum {
        MG_TERM_UNKNOWN,
        MG_TERM_CONSTANT,
        MG_TERM_SCALAR, /* `value` is the SGPR. */
        MG_TERM_LOW,    /* A half of `address`. */
        MG_TERM_HIGH,
        MG_TERM_CARRY, /* In an SGPR: the carry out of the low half, when the base was added. */
    } kind;
    uint32_t value;
    struct mg_address address;
};

/* Zeroed, it knows nothing. */
struct mg_addresses {
    struct mg_term vectors[MG_VGPR_FILE], scalars[MG_SGPR_FILE];
    struct mg_found_pattern {
        uint32_t indices; /* The register, or 0. */
        uint8_t form, shift;
        bool is_signed;
    } patterns[MG_PATTERNS];
    unsigned indices_taken, patterns_taken;
};

/* Takes the block's next step in line, which it may rewrite. If it returns true, `before` has to precede it.
 */
bool mg_jit_follow_step(struct mg_addresses *known, const struct mg_action *action, unsigned lanes,
                        struct mg_step *step, struct mg_step *before);

void mg_jit_follow_call(struct mg_addresses *known, const struct mg_instruction *instruction);
