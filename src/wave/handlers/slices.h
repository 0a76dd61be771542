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
    if (__builtin_constant_p(slice.active))
        *target = value;
    else
        *(volatile vu32 *)target = choose(mask_from_bits(slice.active), value, *target);
}

ALWAYS_INLINE vu32 source_dword(struct slice slice, unsigned n, unsigned dword)
{
    return *slice_of(slice, slice.step->src[n] + dword * MG_VGPR_BYTES);
}

ALWAYS_INLINE uint32_t source_bits(struct slice slice, unsigned n)
{
    return slice_bits(mg_step_read64(slice.wave, slice.step->src[n]), slice.lane);
}

ALWAYS_INLINE vu32 old_result(struct slice slice)
{
    return *slice_of(slice, slice.step->dst);
}

ALWAYS_INLINE void result_dword(struct slice slice, unsigned dword, vu32 value)
{
    write_slice(slice, slice.step->dst + dword * MG_VGPR_BYTES, value);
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

#include "wave/handlers/operands.h"
