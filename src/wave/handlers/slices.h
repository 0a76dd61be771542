/* Running an operation over the slices of a wave, a host vector of lanes at a time. */
#pragma once

#include "wave/backend.h"
#include "wave/simd/simd.h"

/* The lanes from `lane` on, of which those in `active` are to be written. */
struct slice {
    struct mg_wave *wave;
    const struct mg_step *step;
    unsigned lane;
    uint32_t active;
};

ALWAYS_INLINE vu32 *slice_of(struct slice slice, uint32_t vgpr)
{
    return (vu32 *)(mg_step_register(slice.wave, vgpr) + slice.lane);
}

ALWAYS_INLINE uint32_t slice_bits(uint64_t mask, unsigned lane)
{
    return (uint32_t)(mask >> lane) & ALL_LANES;
}

ALWAYS_INLINE uint32_t slice_vcc(struct slice slice)
{
    return slice_bits(mg_wave_mask(slice.wave, MG_SGPR_VCC), slice.lane) & slice.active;
}

/* A blend and a whole store, because the next instruction's load cannot be served by a masked one. */
ALWAYS_INLINE void write_slice(struct slice slice, uint32_t vgpr, vu32 value)
{
    vu32 *target = slice_of(slice, vgpr);
    *target =
        __builtin_constant_p(slice.active) ? value : choose(mask_from_bits(slice.active), value, *target);
}

/* Returns a bit for each of its lanes, if it makes a mask. */
typedef uint32_t slice_function(struct slice slice);

ALWAYS_INLINE uint64_t for_all_slices(struct mg_wave *wave, const struct mg_step *step,
                                      slice_function *function)
{
    const struct mg_step held = *step; /* Else each store to a register would make the compiler reload it. */
    unsigned lanes = wave->lanes;
    uint64_t mask = 0;
#if LANES > 8
#pragma GCC unroll 2
#endif
    for (unsigned first = 0; first < MG_MAX_LANES; first += 32) {
#if LANES > 4
#pragma GCC unroll 4
#endif
        for (unsigned lane = 0; lane < 32; lane += LANES)
            mask |= (uint64_t)function((struct slice){wave, &held, first + lane, ALL_LANES})
                    << (first + lane);
        if (lanes != MG_MAX_LANES)
            break;
    }
    return mask;
}

ALWAYS_INLINE uint64_t for_active_slices(struct mg_wave *wave, const struct mg_step *step,
                                         slice_function *function)
{
    uint64_t exec = mg_wave_exec(wave), mask = 0;
    if (LANES > 4 && MG_LIKELY(exec == mg_wave_all_lanes(wave)))
        return for_all_slices(wave, step, function);
    for (uint64_t left = exec; left;) {
        unsigned lane = (unsigned)__builtin_ctzll(left) & -LANES;
        left &= ~((uint64_t)ALL_LANES << lane);
        mask |= (uint64_t)function((struct slice){wave, step, lane, slice_bits(exec, lane)}) << lane;
    }
    return mask & exec;
}

/* Defines the handler `name` from the slice function `function`. */
#define HANDLER(name, for_slices, function)                                             \
    static const struct mg_step *name(struct mg_wave *wave, const struct mg_step *step) \
    {                                                                                   \
        for_slices(wave, step, function);                                               \
        return mg_step_next(wave, step);                                                \
    }

/* The same for one whose mask goes to sdst, with inactive lanes 0. */
#define MASK_HANDLER(name, for_slices, function)                                                     \
    static const struct mg_step *name(struct mg_wave *wave, const struct mg_step *step)              \
    {                                                                                                \
        mg_step_write_mask(wave, step->sdst, for_slices(wave, step, function) & mg_wave_exec(wave)); \
        return mg_step_next(wave, step);                                                             \
    }

/* Source n of the step as each type of the tables, and the result. */

ALWAYS_INLINE vu32 source_U32(struct slice slice, unsigned n)
{
    return *slice_of(slice, slice.step->src[n]);
}

ALWAYS_INLINE vi32 source_I32(struct slice slice, unsigned n)
{
    return (vi32)source_U32(slice, n);
}

ALWAYS_INLINE vf32 source_F32(struct slice slice, unsigned n)
{
    return (vf32)source_U32(slice, n);
}

ALWAYS_INLINE vu32 source_U16(struct slice slice, unsigned n)
{
    return source_U32(slice, n) & 0xffff;
}

ALWAYS_INLINE vi32 source_I16(struct slice slice, unsigned n)
{
    return (vi32)(source_U32(slice, n) << 16) >> 16;
}

ALWAYS_INLINE vpair source_U64(struct slice slice, unsigned n)
{
    return (vpair){source_U32(slice, n), *slice_of(slice, slice.step->src[n] + MG_VGPR_BYTES)};
}

ALWAYS_INLINE vi32 source_MASK(struct slice slice, unsigned n)
{
    return mask_from_bits(slice_bits(mg_step_read64(slice.wave, slice.step->src[n]), slice.lane));
}

#define source_I64 source_U64
#define source_F16 source_U16
#define source_BF16 source_U16
#define source_PK_U16 source_U32
#define source_PK_I16 source_U32
#define source_PK_F16 source_U32
#define source_PK_BF16 source_U32
#define source_PK_F32 source_F32 /* Each register of the pair is a step of its own. */

ALWAYS_INLINE void result_U32(struct slice slice, vu32 value)
{
    write_slice(slice, slice.step->dst, value);
}

ALWAYS_INLINE void result_U64(struct slice slice, vpair value)
{
    write_slice(slice, slice.step->dst, value.low);
    write_slice(slice, slice.step->dst + MG_VGPR_BYTES, value.high);
}

#define result_I32(slice, value) result_U32(slice, (vu32)(value))
#define result_U16(slice, value) result_U32(slice, 0xffff & (vu32)(value))
#define result_F32 result_I32
#define result_I64 result_U64
#define result_I16 result_U16
#define result_F16 result_U16
#define result_BF16 result_U16
#define result_PK_U16 result_U32
#define result_PK_I16 result_U32
#define result_PK_F16 result_U32
#define result_PK_BF16 result_U32
#define result_PK_F32 result_F32

/* The low (part 0) or high half of a packed source. */

ALWAYS_INLINE vu32 part_PK_U16(struct slice slice, unsigned n, unsigned part)
{
    return part ? source_U32(slice, n) >> 16 : source_U16(slice, n);
}

ALWAYS_INLINE vi32 part_PK_I16(struct slice slice, unsigned n, unsigned part)
{
    return part ? source_I32(slice, n) >> 16 : source_I16(slice, n);
}

#define part_PK_F16 part_PK_U16

/* The even (part 0) or odd lanes of a source of an F64 instruction, and a result from both. */

ALWAYS_INLINE vf64 part_F64(struct slice slice, unsigned n, unsigned part)
{
    return (vf64)join_dwords(source_U64(slice, n), part);
}

ALWAYS_INLINE half_vu32 part_U32(struct slice slice, unsigned n, unsigned part)
{
    return half_of(source_U32(slice, n), part);
}

ALWAYS_INLINE half_vi32 part_I32(struct slice slice, unsigned n, unsigned part)
{
    return (half_vi32)part_U32(slice, n, part);
}

ALWAYS_INLINE half_vf32 part_F32(struct slice slice, unsigned n, unsigned part)
{
    return (half_vf32)part_U32(slice, n, part);
}

ALWAYS_INLINE uint32_t mask_of_parts(vi64 even, vi64 odd)
{
    return mask_bits((vi32)split_dwords((vu64)even, (vu64)odd).low);
}

#define parts_to_F64(slice, even, odd) result_U64(slice, split_dwords((vu64)(even), (vu64)(odd)))
#define parts_to_U32(slice, even, odd) result_U32(slice, merge_halves((half_vu32)(even), (half_vu32)(odd)))
#define parts_to_I32 parts_to_U32
#define parts_to_F32 parts_to_U32
#define parts_to_PK_U16(slice, low, high) result_U32(slice, (0xffff & (vu32)(low)) | (vu32)(high) << 16)
#define parts_to_PK_I16 parts_to_PK_U16
#define parts_to_PK_F16 parts_to_PK_U16
