/* One host vector of lanes. The back end is chosen by a macro, and its header holds all the intrinsics.
 *
 * A back end defines, with the same bits as every other:
 *   mask_bits, mask_from_bits   a lane mask as a vector of 0 and -1, and as bits
 *   any_bits                    whether any bit is set
 *   store_active                stores the lanes whose bit is set
 *   load_active                 reads only the lanes whose bit is set, from unaligned memory; others are 0
 *   gather                      the dwords at base + signed byte offsets
 *   permute_slice               value[index] within one vector
 *   select_lanes                row[index] for a row of 64 lanes
 *   load_quads, transpose_quads move between 16 bytes a lane and one register a dword
 *   min_, max_ of u32 and i32; mul_even_u32, mul_even_i32, the 64-bit products of the even lanes
 *   multiply_words              the sum of the products of each lane's two signed words
 *   any_nan_, fma_, sqrt_, trunc_, floor_, round_even_ of f32 and f64
 *   half_to_f32, f32_to_half    in the low 16 bits of each lane; the latter rounds by MXCSR
 *
 * One that defines PICKS_NEAR_LANES also has pick_dwords and pick_words, which beat a gather. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

#if defined(MG_BACKEND_AVX512)
#define LANES 16
#define BACKEND_SYMBOL(name) name##_avx512
#elif defined(MG_BACKEND_AVX2)
#define LANES 8
#define BACKEND_SYMBOL(name) name##_avx2
#else
#define LANES 4
#define BACKEND_SYMBOL(name) name##_portable
#endif

#define ALL_LANES ((1U << LANES) - 1)
#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef uint32_t vu32 __attribute__((vector_size(LANES * 4), may_alias));
typedef int32_t vi32 __attribute__((vector_size(LANES * 4), may_alias));
typedef uint16_t vu16 __attribute__((vector_size(LANES * 4))); /* Two for each lane. */
typedef int16_t vi16 __attribute__((vector_size(LANES * 4)));
typedef float vf32 __attribute__((vector_size(LANES * 4), may_alias));
typedef uint32_t vu32_unaligned __attribute__((vector_size(LANES * 4), may_alias, aligned(1)));
typedef uint16_t vu16_unaligned __attribute__((vector_size(LANES * 2), may_alias, aligned(1)));
typedef uint8_t vu8_unaligned __attribute__((vector_size(LANES), may_alias, aligned(1)));

/* 64-bit values fill a vector with half of the lanes, the even ones or the odd ones. */
typedef uint64_t vu64 __attribute__((vector_size(LANES * 4)));
typedef int64_t vi64 __attribute__((vector_size(LANES * 4)));
typedef double vf64 __attribute__((vector_size(LANES * 4)));
typedef uint32_t half_vu32 __attribute__((vector_size(LANES * 2)));
typedef int32_t half_vi32 __attribute__((vector_size(LANES * 2)));
typedef float half_vf32 __attribute__((vector_size(LANES * 2)));

/* The four dwords of one lane, as they lie in memory. */
typedef uint32_t quad __attribute__((vector_size(16), may_alias, aligned(1)));

/* A 64-bit integer in every lane, split as the registers hold it. */
typedef struct {
    vu32 low, high;
} vpair;

ALWAYS_INLINE vu32 splat(uint32_t value)
{
    return (vu32){0} + value;
}

ALWAYS_INLINE vi32 splat_i32(int32_t value)
{
    return (vi32){0} + value;
}

ALWAYS_INLINE vf32 splat_f32(float value)
{
    return value - (vf32){0};
}

ALWAYS_INLINE vf64 splat_f64(double value)
{
    return value - (vf64){0};
}

ALWAYS_INLINE vu32 lane_numbers(void)
{
    static const uint32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const vu32_unaligned *)numbers;
}

/* condition ? yes : no, in each lane. */
ALWAYS_INLINE vu32 choose(vi32 condition, vu32 yes, vu32 no)
{
    return ((vu32)condition & yes) | (~(vu32)condition & no);
}

ALWAYS_INLINE vi32 choose_i32(vi32 condition, vi32 yes, vi32 no)
{
    return (condition & yes) | (~condition & no);
}

ALWAYS_INLINE vf32 choose_f32(vi32 condition, vf32 yes, vf32 no)
{
    return (vf32)choose_i32(condition, (vi32)yes, (vi32)no);
}

ALWAYS_INLINE vi64 choose_i64(vi64 condition, vi64 yes, vi64 no)
{
    return (condition & yes) | (~condition & no);
}

ALWAYS_INLINE vf64 choose_f64(vi64 condition, vf64 yes, vf64 no)
{
    return (vf64)choose_i64(condition, (vi64)yes, (vi64)no);
}

#if LANES == 16
#define EACH_LANE(f, n)                                                                                 \
    f(0, n), f(1, n), f(2, n), f(3, n), f(4, n), f(5, n), f(6, n), f(7, n), f(8, n), f(9, n), f(10, n), \
        f(11, n), f(12, n), f(13, n), f(14, n), f(15, n)
#elif LANES == 8
#define EACH_LANE(f, n) f(0, n), f(1, n), f(2, n), f(3, n), f(4, n), f(5, n), f(6, n), f(7, n)
#else
#define EACH_LANE(f, n) f(0, n), f(1, n), f(2, n), f(3, n)
#endif

/* Each lane gets the element with the number f(lane, n) among those of two vectors. */
#ifdef __clang__
#define SHUFFLE(a, b, f, n) __builtin_shufflevector(a, b, EACH_LANE(f, n))
#else
#define SHUFFLE(a, b, f, n) __builtin_shuffle(a, b, (vu32){EACH_LANE(f, n)})
#endif

#define INTERLEAVED(lane, half) ((lane) % 2 * LANES + (half)*LANES / 2 + (lane) / 2)
#define EVERY_OTHER(lane, parity) (2 * (lane) + (parity))

/* a[0], b[0], a[1], b[1] and so on, as two vectors, and the way back. */
ALWAYS_INLINE void interleave(vu32 a, vu32 b, vu32 *first, vu32 *second)
{
    *first = SHUFFLE(a, b, INTERLEAVED, 0);
    *second = SHUFFLE(a, b, INTERLEAVED, 1);
}

ALWAYS_INLINE void deinterleave(vu32 first, vu32 second, vu32 *a, vu32 *b)
{
    *a = SHUFFLE(first, second, EVERY_OTHER, 0);
    *b = SHUFFLE(first, second, EVERY_OTHER, 1);
}

#define LOW_DWORD UINT64_C(0xffffffff)

/* The even (parity 0) or odd lanes of a register pair, as 64-bit values. */
ALWAYS_INLINE vu64 join_dwords(vpair pair, unsigned parity)
{
    if (parity == 0)
        return ((vu64)pair.low & LOW_DWORD) | (vu64)pair.high << 32;
    return (vu64)pair.low >> 32 | ((vu64)pair.high & ~LOW_DWORD);
}

ALWAYS_INLINE vpair split_dwords(vu64 even, vu64 odd)
{
    return (vpair){(vu32)((even & LOW_DWORD) | odd << 32), (vu32)(even >> 32 | (odd & ~LOW_DWORD))};
}

ALWAYS_INLINE half_vu32 half_of(vu32 value, unsigned parity)
{
    return __builtin_convertvector((vu64)value >> (32 * parity), half_vu32);
}

ALWAYS_INLINE vu32 merge_halves(half_vu32 even, half_vu32 odd)
{
    return split_dwords(__builtin_convertvector(even, vu64), __builtin_convertvector(odd, vu64)).low;
}

#if defined(MG_BACKEND_AVX512)
#include "wave/simd/avx512.h"
#elif defined(MG_BACKEND_AVX2)
#include "wave/simd/avx2.h"
#else
#include "wave/simd/portable.h"
#endif

ALWAYS_INLINE bool any(vi32 condition)
{
    return mask_bits(condition) != 0;
}

ALWAYS_INLINE vi32 clamp_i32(vi32 value, int32_t lowest, int32_t highest)
{
    return min_i32(max_i32(value, splat_i32(lowest)), splat_i32(highest));
}
