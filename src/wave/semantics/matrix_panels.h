/* Turns the A or B of a matrix product into a panel: F32 values, by k and then by row or column.
 * Every element type is exact in F32, and so is any sum of integer products that one instruction makes. */
#pragma once

#include "wave/matrix_plan.h"
#include "wave/semantics/small_float.h"

#define XF32_MASK 0xffffe000U

struct panel {
    _Alignas(64) float values[32 * MG_MAX_LANES];
};

ALWAYS_INLINE unsigned element_bits(enum mg_type element)
{
    if (element == MG_TYPE_I8 || element == MG_TYPE_U8)
        return 8;
    return element == MG_TYPE_I4 || element == MG_TYPE_U4 ? 4 : mg_float_layout(element, false).bits;
}

ALWAYS_INLINE vf32 element_value(vu32 code, enum mg_type element, bool fnuz)
{
    unsigned spare = 32 - element_bits(element);
    if (element == MG_TYPE_I8 || element == MG_TYPE_I4)
        return __builtin_convertvector((vi32)(code << spare) >> spare, vf32);
    if (element == MG_TYPE_U8 || element == MG_TYPE_U4)
        return __builtin_convertvector((vi32)(code & UINT32_MAX >> spare), vf32);
    if (element == MG_TYPE_XF32)
        return (vf32)(code & XF32_MASK);
    return widen_float(code, mg_float_layout(element, fnuz));
}

/* Where in a panel the first element of a lane's part goes. Its others follow `width` apart. */
ALWAYS_INLINE unsigned panel_offset(unsigned part, unsigned lane, unsigned run, unsigned width)
{
    return (part * MG_MAX_LANES + (lane & -width)) * run + (lane & (width - 1));
}

/* `scales` is NULL, or a panel of factors for each MG_MATRIX_SCALE_RUN of k. */
ALWAYS_INLINE void fill_panel_of(enum mg_type element, bool fnuz, float *restrict panel,
                                 const uint32_t *registers, const struct mg_matrix_operand *operand,
                                 unsigned width, const float *scales)
{
    unsigned bits = element_bits(element);
    unsigned group_dwords = bits == 6 ? 3 : 1;
    unsigned group = group_dwords * 32 / bits;
    unsigned run = operand->run, parts = bits == 8 || bits == 16 ? operand->parts : 1;
    for (unsigned part = 0; part < parts; part++, registers += 4 * MG_MAX_LANES) {
        for (unsigned lane = 0; lane < operand->lanes; lane += LANES) {
            unsigned offset = panel_offset(part, lane, run, width);
            vf32 factor = splat_f32(1);
            if (bits <= 8 && scales)
                factor =
                    *(const vf32 *)(scales + (offset / MG_MATRIX_SCALE_RUN & -width) + (lane & (width - 1)));
            float *to = panel + offset;
            const uint32_t *from = registers + lane;
            for (unsigned done = 0; done < run; done += group, from += group_dwords * MG_MAX_LANES) {
#pragma GCC unroll 16
                for (unsigned n = 0; n < group; n++, to += width) {
                    vf32 value = element_value(read_bits(from, n * bits, bits), element, fnuz);
                    if (bits <= 8 && scales)
                        value *= factor;
                    *(vf32 *)to = value;
                }
            }
        }
    }
}

static inline void fill_panel(float *panel, const uint32_t *registers,
                              const struct mg_matrix_operand *operand, unsigned width, bool fnuz,
                              const float *scales)
{
#define FILL(element, fnuz) fill_panel_of(element, fnuz, panel, registers, operand, width, scales)
    switch (operand->element) {
    case MG_TYPE_F32:
        return FILL(MG_TYPE_F32, false);
    case MG_TYPE_XF32:
        return FILL(MG_TYPE_XF32, false);
    case MG_TYPE_F16:
        return FILL(MG_TYPE_F16, false);
    case MG_TYPE_BF16:
        return FILL(MG_TYPE_BF16, false);
    case MG_TYPE_I8:
        return FILL(MG_TYPE_I8, false);
    case MG_TYPE_U8:
        return FILL(MG_TYPE_U8, false);
    case MG_TYPE_I4:
        return FILL(MG_TYPE_I4, false);
    case MG_TYPE_U4:
        return FILL(MG_TYPE_U4, false);
    case MG_TYPE_FP8:
        return fnuz ? FILL(MG_TYPE_FP8, true) : FILL(MG_TYPE_FP8, false);
    case MG_TYPE_BF8:
        return fnuz ? FILL(MG_TYPE_BF8, true) : FILL(MG_TYPE_BF8, false);
    case MG_TYPE_FP6:
        return FILL(MG_TYPE_FP6, false);
    case MG_TYPE_BF6:
        return FILL(MG_TYPE_BF6, false);
    default:
        return FILL(MG_TYPE_FP4, false);
    }
#undef FILL
}

/* Values that are denormal in the element's own format become zeros of the same sign. */
static inline void flush_panel(float *panel, unsigned count, enum mg_type element)
{
    vi32 least_normal = (vi32)power_of_two_f32(element == MG_TYPE_F16 ? -14 : -126);
    for (vf32 *values = (vf32 *)panel; values < (vf32 *)(panel + count); values++)
        *values = (vf32)((vu32)*values & (F32_SIGN | (vu32)((vi32)magnitude_f32(*values) >= least_normal)));
}

/* For each element of a sparse A, in the order of its panel, where its row of B's panel starts. Each two
 * elements of A stand for four k, and have two bits to say which. */
static inline void find_sparse_rows(uint32_t *rows, const uint32_t *indices,
                                    const struct mg_matrix_plan *plan)
{
    unsigned width = plan->width, run = plan->a.run;
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane += LANES) {
        vu32 bits = *(const vu32 *)(indices + lane) >> plan->index_shift;
        uint32_t *to = rows + panel_offset(0, lane, run, width);
        unsigned first_k = lane / width * run * 2;
        for (unsigned n = 0; n < run; n++, bits >>= 2, to += width)
            *(vu32 *)to = (first_k + (n / 2 * 4) + (bits & 3)) * width;
    }
}
