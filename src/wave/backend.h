/* The handlers of one SIMD back end, by what they do. The files in handlers/ are compiled once for each
 * back end, and those in scalar/ once for all. */
#pragma once

#include "wave/step.h"

enum mg_float_format {
    MG_FLOAT_HALF, /* Both halves of the register. */
    MG_FLOAT_SINGLE,
    MG_FLOAT_DOUBLE,
    MG_FLOAT_FORMATS,
};

/* The control of an `adjust` step: the output modifier in the low two bits, and these. */
enum {
    MG_ADJUST_OMOD = 3,
    MG_ADJUST_QUIET = 1 << 2,
    MG_ADJUST_FLUSH = 1 << 3,
    MG_ADJUST_CLAMP = 1 << 4,
    MG_ADJUST_CLAMP_KEEPS_NAN = 1 << 5,
};

/* The control of `extract` and `insert` steps: the field's first bit, and these. */
enum {
    MG_FIELD_SHIFT = 31,
    MG_FIELD_IS_WORD = 1 << 5, /* Else a byte. */
    MG_FIELD_SIGNED = 1 << 6,
    MG_FIELD_PRESERVES = 1 << 7,
};

/* The data of a `permute` step. */
struct mg_permutation {
    uint32_t source[MG_MAX_LANES];
    uint64_t has_source; /* The others read 0, as may those whose source is inactive. */
    uint64_t enabled;    /* DPP's row and bank masks. */
    bool fetches_inactive;
    bool bound_control; /* DPP: lanes that read 0 for want of a source stay enabled. */
};

/* What M0 adds to a register's number. The control of an `indexed_move` step has one for the source, and one
 * shifted for the destination. */
enum mg_register_index {
    MG_INDEX_NONE,
    MG_INDEX_M0,
    MG_INDEX_M0_LOW, /* Ten bits of that half. */
    MG_INDEX_M0_HIGH,
    MG_INDEX_DST_SHIFT = 8,
};

struct mg_backend {
    const char *name;
    unsigned index;
    unsigned lanes;        /* In a slice. */
    bool picks_near_lanes; /* See simd/simd.h. */

    mg_handler *ops[MG_OP_COUNT];
    mg_handler *clamped_ops[MG_OP_COUNT]; /* Integer instructions that saturate under the clamp bit. */

    /* These write every lane of dst. */
    mg_handler *splat;       /* The scalar src[0], through keep and flip. */
    mg_handler *modify;      /* src[0], through keep and flip. */
    mg_handler *pick_halves; /* Bits 0 and 1 of control say which half of src[0] each half gets; then flip. */
    mg_handler *extract;
    mg_handler *permute;    /* Leaves in sdst the lanes that a DPP instruction would write. */
    mg_handler *lane_steps; /* The scalar src[0] AND keep, plus control times the lane's number. */

    /* These write the active lanes. */
    mg_handler *insert;
    mg_handler *indexed_move;
    mg_handler *adjust[MG_FLOAT_FORMATS];
    mg_handler *keep_finite; /* Halves of dst that are infinite are taken from src[0]. */

    mg_handler *multiply_series; /* Its data is a struct mg_matrix_series. */

    void (*copy_register)(uint32_t *to, const uint32_t *from, unsigned lanes);

    mg_handler *loads[MG_ADDRESS_BUFFER + 1], *stores[MG_ADDRESS_BUFFER + 1];
};

/* The one that mg_wave_select_backend chose. */
extern const struct mg_backend *mg_wave_backend;

void mg_wave_bind_avx512(struct mg_backend *backend);
void mg_wave_bind_avx2(struct mg_backend *backend);
void mg_wave_bind_portable(struct mg_backend *backend);
