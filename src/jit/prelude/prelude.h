/* What the C of a region is written in. The build joins this and all that it includes into one text, which
 * goes to the compiler ahead of each region. */
#pragma once

#include "jit/prelude/intrinsics.h"

/* Early, because the joining would otherwise leave it inside the portable back end. */
#include "wave/soft_float.h"

#include "wave/memory.h"
#include "wave/scalar/shapes.h"
#include "wave/scalar/stop.h"
#include "wave/semantics/branch.h"
#include "wave/semantics/compare.h"
#include "wave/semantics/double.h"
#include "wave/semantics/saturating.h"

#include "jit/prelude/access.h"
#include "jit/prelude/functions.h"

/* Each region defines it. */
extern const unsigned wave_lanes;

ALWAYS_INLINE uint64_t mask_in(const struct mg_wave *wave, unsigned sgpr)
{
    return wave_lanes == MG_MAX_LANES ? mg_wave_sgpr_pair(wave, sgpr) : wave->sgpr[sgpr];
}

ALWAYS_INLINE bool is_whole_wave(const struct mg_wave *wave)
{
    return mask_in(wave, MG_SGPR_EXEC) == UINT64_MAX >> (MG_MAX_LANES - wave_lanes);
}

ALWAYS_INLINE void save_mask(struct mg_wave *wave, unsigned sgpr, uint64_t mask)
{
    if (wave_lanes == MG_MAX_LANES)
        mg_wave_set_sgpr_pair(wave, sgpr, mask);
    else
        wave->sgpr[sgpr] = (uint32_t)mask;
}

ALWAYS_INLINE unsigned first_active_lane(const struct mg_wave *wave)
{
    uint64_t exec = mask_in(wave, MG_SGPR_EXEC);
    return exec ? (unsigned)__builtin_ctzll(exec) : 0;
}

/* AVX2 spreads the bits once for all slices, and then needs only a shift. */
ALWAYS_INLINE vi32 slice_of_half(uint32_t half, unsigned first)
{
    if (LANES != 8)
        return mask_from_bits(half >> first & ALL_LANES);
    return (vi32)(splat(half) << (31 - first - lane_numbers())) < 0;
}

ALWAYS_INLINE bool may_go_on(const struct mg_wave *wave)
{
    return MG_LIKELY(wave->budget > 0 && wave->stop == MG_STOP_NONE);
}

#define REGION const struct mg_step *region(struct mg_wave *wave, const struct mg_step *entry)

#define BEGIN_REGION()                               \
    const struct mg_step *const table = entry->data; \
    struct mg_tlb *const tlb = wave->tlb;            \
    const vu32 none = {0}

#define BEGIN_BLOCK(instructions, duration) \
    wave->budget -= (instructions);         \
    wave->pace.clock += (duration)

/* Each kind of code defines STOPPED. */
#define CALL(index)                             \
    if (!table[index].run(wave, &table[index])) \
    STOPPED

#define SGPR32(index) wave->sgpr[index]
#define SGPR64(index) *(unaligned64 *)&wave->sgpr[index]
#define READ_LANE(to, from, number) SGPR32(to) = wave->vgpr[from][(number) & (wave_lanes - 1)]

#define STOP(index) return mg_stop_wave(wave, &table[index])

#define SCALAR_LOAD(dst, base, added, offset, bytes, is_signed, index)                                     \
    if (MG_UNLIKELY(!try_scalar_load(wave, tlb, dst, mg_memory_scalar_address(base, added, offset, bytes), \
                                     bytes, is_signed, index)))                                            \
    CALL(index)

#define ACCESS(index, ...)                                                                  \
    if (MG_UNLIKELY(!is_whole_wave(wave) ||                                                 \
                    !try_access(wave, tlb, (struct site){__VA_ARGS__, index}, wave_lanes))) \
    CALL(index)

#define SLICE_OF(mask) ((uint32_t)((mask) >> lane) & ALL_LANES)

/* The body of these loops sees `lane`, the slice's first, and the bits of its `active` lanes. */
#define PRAGMA(text) _Pragma(#text)
#define FOR_ALL_SLICES(unrolled) \
    PRAGMA(GCC unroll unrolled)  \
    for (uint64_t lane = 0, active = ALL_LANES; lane < wave_lanes; lane += LANES)

#define FOR_ACTIVE_SLICES                                                                            \
    for (uint64_t left = mask_in(wave, MG_SGPR_EXEC), lane = 0; left; left >>= LANES, lane += LANES) \
        for (uint32_t active = left & ALL_LANES; active; active = 0)

/* Lanes that diverge at random would make a branch for each slice unpredictable. `half` has EXEC's bits. */
#define FOR_ACTIVE_HALVES(unrolled)                                                 \
    for (uint64_t first = 0, active = ALL_LANES; first < wave_lanes; first += 32)   \
        for (uint32_t half = wave->sgpr[MG_SGPR_EXEC + first / 32]; half; half = 0) \
            PRAGMA(GCC unroll unrolled)                                             \
    for (uint64_t within = 0, lane = first; within < 32; within += LANES, lane += LANES)

#define REGISTER(index) (*(vu32 *)&wave->vgpr[index][lane])
#define SAVE(index, value) REGISTER(index) = (value)
#define SAVE_EVERYWHERE(index, value) FOR_ALL_SLICES(8) SAVE(index, value)
#define COPY_ROW(name, index, is_whole)             \
    _Alignas(64) uint32_t name[MG_MAX_LANES] = {0}; \
    FOR_ALL_SLICES(8) * (vu32 *)(name + lane) =     \
        (is_whole) ? REGISTER(index)                \
                   : (vu32)(REGISTER(index) & (vu32)mask_from_bits(SLICE_OF(mask_in(wave, MG_SGPR_EXEC))))
/* Volatile, or clang would make it a masked store, which takes AMD's processors six cycles. */
#define SAVE_WHERE(mask, index, value) \
    *(volatile vu32 *)&REGISTER(index) = choose(mask, value, REGISTER(index))
#define SAVE_ACTIVE(index, value) SAVE_WHERE(mask_from_bits(active), index, value)
#define SAVE_IN_HALF(index, value) SAVE_WHERE(slice_of_half(half, within), index, value)

#include "jit/prelude/lockstep.h"
