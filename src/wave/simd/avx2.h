/* The AVX2 back end (with FMA and F16C). simd.h says what each function does. */
#pragma once

#include <immintrin.h>

#include "wave/simd/vex.h"

ALWAYS_INLINE uint32_t mask_bits(vi32 mask)
{
    return (uint32_t)_mm256_movemask_ps((__m256)mask);
}

ALWAYS_INLINE vi32 mask_from_bits(uint32_t bits)
{
    vu32 own_bit = {1, 2, 4, 8, 16, 32, 64, 128};
    return (splat(bits) & own_bit) == own_bit;
}

ALWAYS_INLINE bool any_bits(vu32 value)
{
    return !_mm256_testz_si256((__m256i)value, (__m256i)value);
}

ALWAYS_INLINE void store_active(void *to, vu32 value, uint32_t active)
{
    _mm256_maskstore_epi32(to, (__m256i)mask_from_bits(active), (__m256i)value);
}

ALWAYS_INLINE vu32 load_active(const void *from, uint32_t active)
{
    return (vu32)_mm256_maskload_epi32(from, (__m256i)mask_from_bits(active));
}

ALWAYS_INLINE __m256 spread_dword(const uint8_t *from)
{
    typedef float dword __attribute__((may_alias, aligned(1)));
    return _mm256_set1_ps(*(const dword *)from);
}

/* On Zen 3 the gather instruction takes twice as long as this. */
ALWAYS_INLINE vu32 gather(const uint8_t *base, const int32_t offsets[LANES])
{
    __m256 pairs[4];
#pragma GCC unroll 4
    for (size_t n = 4; n-- > 0;)
        pairs[n] = _mm256_blend_ps(spread_dword(base + offsets[2 * n]),
                                   spread_dword(base + offsets[2 * n + 1]), 0xaa);
    return (vu32)_mm256_blend_ps(_mm256_blend_ps(pairs[0], pairs[1], 0xcc),
                                 _mm256_blend_ps(pairs[2], pairs[3], 0xcc), 0xf0);
}

ALWAYS_INLINE vu32 permute_slice(vu32 value, vu32 index)
{
    return (vu32)_mm256_permutevar8x32_epi32((__m256i)value, (__m256i)index);
}

ALWAYS_INLINE vu32 select_lanes(const uint32_t row[64], vu32 index)
{
    /* Most exchanges take a slice's lanes from one slice, and a gather costs ten times as much. */
    uint32_t first = index[0] & 56;
    if (!any_bits((index ^ first) & 56))
        return permute_slice(*(const vu32 *)(row + first), index);
    return (vu32)_mm256_i32gather_epi32((const int *)row, (__m256i)(index & 63), 4);
}

ALWAYS_INLINE vu32 load_quads(const quad quads[LANES / 4])
{
    return (vu32)_mm256_set_m128i((__m128i)quads[1], (__m128i)quads[0]);
}

ALWAYS_INLINE void transpose_quads(vu32 rows[4])
{
    __m256i low01 = _mm256_unpacklo_epi32((__m256i)rows[0], (__m256i)rows[1]);
    __m256i high01 = _mm256_unpackhi_epi32((__m256i)rows[0], (__m256i)rows[1]);
    __m256i low23 = _mm256_unpacklo_epi32((__m256i)rows[2], (__m256i)rows[3]);
    __m256i high23 = _mm256_unpackhi_epi32((__m256i)rows[2], (__m256i)rows[3]);
    rows[0] = (vu32)_mm256_unpacklo_epi64(low01, low23);
    rows[1] = (vu32)_mm256_unpackhi_epi64(low01, low23);
    rows[2] = (vu32)_mm256_unpacklo_epi64(high01, high23);
    rows[3] = (vu32)_mm256_unpackhi_epi64(high01, high23);
}

ALWAYS_INLINE vu32 min_u32(vu32 a, vu32 b)
{
    return (vu32)_mm256_min_epu32((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE vu32 max_u32(vu32 a, vu32 b)
{
    return (vu32)_mm256_max_epu32((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE vi32 min_i32(vi32 a, vi32 b)
{
    return (vi32)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE vi32 max_i32(vi32 a, vi32 b)
{
    return (vi32)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE vu64 mul_even_u32(vu32 a, vu32 b)
{
    return (vu64)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE vu64 mul_even_i32(vi32 a, vi32 b)
{
    return (vu64)_mm256_mul_epi32((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE bool any_nan_f32(vf32 value)
{
    return _mm256_movemask_ps(_mm256_cmp_ps(value, value, _CMP_UNORD_Q)) != 0;
}

ALWAYS_INLINE bool any_nan_f64(vf64 value)
{
    return _mm256_movemask_pd(_mm256_cmp_pd(value, value, _CMP_UNORD_Q)) != 0;
}

ALWAYS_INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c)
{
    return _mm256_fmadd_ps(a, b, c);
}

ALWAYS_INLINE vf64 fma_f64(vf64 a, vf64 b, vf64 c)
{
    return _mm256_fmadd_pd(a, b, c);
}

ALWAYS_INLINE vf32 sqrt_f32(vf32 value)
{
    return _mm256_sqrt_ps(value);
}

ALWAYS_INLINE vf64 sqrt_f64(vf64 value)
{
    return _mm256_sqrt_pd(value);
}

ALWAYS_INLINE vf32 trunc_f32(vf32 value)
{
    return _mm256_round_ps(value, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf64 trunc_f64(vf64 value)
{
    return _mm256_round_pd(value, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf32 floor_f32(vf32 value)
{
    return _mm256_round_ps(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf64 floor_f64(vf64 value)
{
    return _mm256_round_pd(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf32 round_even_f32(vf32 value)
{
    return _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf64 round_even_f64(vf64 value)
{
    return _mm256_round_pd(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf32 half_to_f32(vu32 half)
{
    __m256i low = (__m256i)(half & 0xffff);
    return _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

ALWAYS_INLINE vu32 f32_to_half(vf32 value)
{
    return (vu32)_mm256_cvtepu16_epi32(_mm256_cvtps_ph(value, _MM_FROUND_CUR_DIRECTION));
}
