/* What an MFMA or SMFMAC does, worked out once from its encoding and MODE.
 *
 * Each of `blocks` products is D[edge][edge] = C + A[edge][depth] * B[depth][edge]. A lane of A holds a run
 * of consecutive k of one row, and a lane of B of one column. The `width` lanes that share their k come
 * together, ordered by block and then by row or column. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"
#include "wave/step.h"

#define MG_MATRIX_SCALE_RUN 32 /* The k that share a scale. */

/* Registers are named as in struct mg_step. */
struct mg_matrix_operand {
    uint32_t registers;
    uint8_t element; /* enum mg_type */
    uint8_t dwords;
    uint8_t parts; /* An operand of eight registers is two of four, each for half of the k. */
    uint8_t lanes; /* That hold it. */
    uint8_t run;   /* The elements in one part of one lane. */
    bool in_place; /* Its registers can serve as its panel. */

    /* Broadcasts: a lane reads lane ((its own + rotate) & keep) | from. */
    bool broadcast;
    uint8_t rotate, keep, from;

    uint32_t scale; /* The register whose bits from `scale_shift` on are its E8M0 scales, or 0. */
    uint8_t scale_shift;
};

struct mg_matrix_plan {
    struct mg_matrix_operand a, b;
    uint32_t c, d;
    uint32_t indices; /* SMFMAC: the register that says, from `index_shift` on, where A's elements are. */
    uint8_t index_shift;
    uint8_t edge, blocks, width;
    uint8_t depth; /* Of A as it is stored: half of K if it is sparse. */
    uint8_t result_dwords;
    uint8_t negate;  /* F64: bit n for source n. */
    bool c_is_splat; /* C is one register, or one pair, for all of its elements. */
    bool in_place;   /* One block that adds to D, from F32 registers as they are. */
    bool is_plain;   /* One dense block, with no broadcast, scale, flushing or saturation. */
    bool fnuz;
    bool flush_sources, flush_sums;
    bool saturate;
};

enum {
    MG_MATRIX_LONGEST_SERIES = 8,
    MG_MATRIX_SERIES_PANEL = 2048, /* The elements of A, or of B, in all products of a series. */
};

/* Products of one kind that add to the same D, one after the other. */
struct mg_matrix_series {
    const struct mg_matrix_plan *plan;
    unsigned count;
    uint32_t a[MG_MATRIX_LONGEST_SERIES], b[MG_MATRIX_LONGEST_SERIES];
};

static inline bool mg_matrix_overlaps_sums(const struct mg_matrix_plan *plan,
                                           const struct mg_matrix_operand *factor)
{
    return factor->registers < plan->d + plan->result_dwords * MG_VGPR_BYTES &&
           plan->d < factor->registers + factor->dwords * MG_VGPR_BYTES;
}

static inline bool mg_matrix_may_be_joined(const struct mg_matrix_plan *plan)
{
    enum mg_type element = plan->a.element;
    bool is_usual =
        element == MG_TYPE_F32 || element == MG_TYPE_XF32 ||
        ((element == MG_TYPE_F16 || element == MG_TYPE_BF16) && (plan->a.dwords == 2 || plan->a.dwords == 4));
    return is_usual && plan->is_plain && plan->c == plan->d && !mg_matrix_overlaps_sums(plan, &plan->a) &&
           !mg_matrix_overlaps_sums(plan, &plan->b);
}

static inline unsigned mg_matrix_longest_series(const struct mg_matrix_plan *plan)
{
    return (unsigned)mg_min(MG_MATRIX_SERIES_PANEL / (plan->depth * plan->edge), MG_MATRIX_LONGEST_SERIES);
}

/* A WMMA: one product of 16 by 16 by 16. Lanes 0 to 15 each hold a row of A and a column of B, and the others
 * are taken to repeat them. The rows of C and D go through the lanes, 16 to a row, and then the registers. */
struct mg_wave_matrix_plan {
    struct mg_matrix_operand a, b;
    uint32_t c, d;
    uint32_t keep, flip; /* abs and neg, on the elements of C as F32. */
    uint8_t sum;         /* enum mg_type */
    uint8_t shift;       /* To the half that holds a 16-bit sum. */
    bool c_is_splat;
    bool saturate;
};
