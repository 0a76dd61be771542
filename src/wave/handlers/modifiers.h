/* The lane-by-lane steps around an operation: modifiers, SDWA, and what MODE asks for.
 * backend.h says what each does. Include it after a definition of struct slice. */
#pragma once

#include "wave/handlers/shapes.h"
#include "wave/semantics/packing.h"

#define EVERY_LANE(name, value)                             \
    ALWAYS_INLINE uint32_t slice_##name(struct slice slice) \
    {                                                       \
        result_U32(slice, value);                           \
        return 0;                                           \
    }                                                       \
    HANDLER(run_##name, for_all_slices, slice_##name)

ALWAYS_INLINE vu32 picked_halves(vu32 value, uint32_t control)
{
    return pack_halves(value >> (control & 1) * 16, value >> (control & 2) * 8);
}

ALWAYS_INLINE unsigned field_width(uint32_t control)
{
    return control & MG_FIELD_IS_WORD ? 16 : 8;
}

ALWAYS_INLINE vu32 extended(vu32 field, uint32_t control)
{
    unsigned spare = 32 - field_width(control);
    return control & MG_FIELD_SIGNED ? (vu32)((vi32)(field << spare) >> spare) : field << spare >> spare;
}

ALWAYS_INLINE vu32 inserted(vu32 field, vu32 old, uint32_t control)
{
    unsigned shift = control & MG_FIELD_SHIFT;
    uint32_t kept = control & MG_FIELD_PRESERVES ? ~(((1U << field_width(control)) - 1) << shift) : 0;
    return extended(field, control) << shift | (old & kept);
}

EVERY_LANE(modify, (source_U32(slice, 0) & slice.step->keep) ^ slice.step->flip)
EVERY_LANE(pick_halves, picked_halves(source_U32(slice, 0), slice.step->control) ^ slice.step->flip)
EVERY_LANE(extract,
           extended(source_U32(slice, 0) >> (slice.step->control & MG_FIELD_SHIFT), slice.step->control))
LANEWISE(insert, result_U32(slice, inserted(source_U32(slice, 0), old_result(slice), slice.step->control)))

static inline vf16 adjusted_f16(vf16 half, uint32_t control)
{
    if (control & MG_ADJUST_FLUSH)
        half = flush_f16(half);
    if (control & ~MG_ADJUST_FLUSH)
        half = f32_to_half(adjusted_f32(half_to_f32(half), control));
    if (control & MG_ADJUST_OMOD)
        half &= (vu32)((half & 0x7c00) != 0);
    return half;
}

ALWAYS_INLINE vf16 finite_half(vf16 half, vf16 other)
{
    return choose((half & 0x7fff) == 0x7c00, other, half);
}

ALWAYS_INLINE vu32 finite_halves(vu32 halves, vu32 others)
{
    return pack_halves(finite_half(halves, others), finite_half(halves >> 16, others >> 16));
}

LANEWISE(adjust_half, parts_to_PK_F16(slice, adjusted_f16(part_PK_F16(slice, 0, 0), slice.step->control),
                                      adjusted_f16(part_PK_F16(slice, 0, 1), slice.step->control)))
LANEWISE(adjust_single, result_F32(slice, adjusted_f32(source_F32(slice, 0), slice.step->control)))
LANEWISE(adjust_double, parts_to_F64(slice, adjusted_f64(part_F64(slice, 0, 0), slice.step->control),
                                     adjusted_f64(part_F64(slice, 0, 1), slice.step->control)))
LANEWISE(keep_finite, result_U32(slice, finite_halves(old_result(slice), source_U32(slice, 0))))
