/* What one of GFX12's WMMAs or SWMMACs does, worked out once from its encoding.
 *
 * It is D[16][16] = C + A[16][K] * B[K][16]. In a wave of 32, lanes i and i + 16 hold row i of A, and column
 * i of B, C and D. The two take turns with runs of consecutive k, and each has eight consecutive rows of C
 * and D. A wave of 64 keeps the second half of each operand's registers in its upper 32 lanes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MG_WMMA_MAX_DEPTH 128

/* Registers are named as in struct mg_step. */
struct mg_wmma_operand {
    uint32_t registers;
    uint32_t flip;   /* neg and neg_hi, on each register of 16-bit floats. */
    uint8_t element; /* enum mg_type */
    uint8_t dwords;  /* As in a wave of 32. */
    uint8_t run;     /* In elements as they are stored. */
};

/* A byte for each run of k, in the lane of the row or column. */
struct mg_wmma_scales {
    uint32_t registers; /* 0 for none. */
    uint8_t first_lane, run;
    bool is_uniform; /* The first byte serves for all k. */
    enum {
        MG_SCALE_E8M0,
        MG_SCALE_E5M3,
        MG_SCALE_E4M3,
    } format;
};

struct mg_wmma_plan {
    struct mg_wmma_operand a, b, c, d;
    struct mg_wmma_scales scales[2];
    uint32_t keep, flip; /* abs and neg, on the elements of C as F32. */
    uint32_t indices;    /* SWMMAC: the register that says, from `index_shift` on, where A's elements are. */
    uint8_t index_shift;
    uint16_t depth;  /* Of A as it is stored: half of K if it is sparse. */
    bool c_is_splat; /* C is the low bits of one register, for all of its elements. */
    bool saturate;   /* Integers and 16-bit floats stay finite. */
};
