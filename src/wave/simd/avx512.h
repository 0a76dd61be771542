/* The AVX-512 back end (F, BW, DQ and VL). simd.h says what each function does. */
#pragma once

#include <immintrin.h>

#include "wave/simd/vex.h"

ALWAYS_INLINE uint32_t mask_bits(vi32 mask)
{
    return _mm512_movepi32_mask((__m512i)mask);
}

ALWAYS_INLINE vi32 mask_from_bits(uint32_t bits)
{
    return (vi32)_mm512_movm_epi32((__mmask16)bits);
}

ALWAYS_INLINE bool any_bits(vu32 value)
{
    return mask_bits(value != 0) != 0;
}

ALWAYS_INLINE void store_active(void *to, vu32 value, uint32_t active)
{
    _mm512_mask_storeu_epi32(to, (__mmask16)active, (__m512i)value);
}

ALWAYS_INLINE vu32 load_active(const void *from, uint32_t active)
{
    return (vu32)_mm512_maskz_loadu_epi32((__mmask16)active, from);
}

ALWAYS_INLINE vu32 gather(const uint8_t *base, const int32_t offsets[LANES])
{
    return (vu32)_mm512_mask_i32gather_epi32(_mm512_setzero_si512(), 0xffff, _mm512_loadu_si512(offsets),
                                             base, 1);
}

ALWAYS_INLINE vu32 permute_slice(vu32 value, vu32 index)
{
    return (vu32)_mm512_permutexvar_epi32((__m512i)index, (__m512i)value);
}

ALWAYS_INLINE vu32 select_lanes(const uint32_t row[64], vu32 index)
{
    const __m512i *slices = (const __m512i *)row;
    __m512i lower = _mm512_permutex2var_epi32(slices[0], (__m512i)index, slices[1]);
    __m512i upper = _mm512_permutex2var_epi32(slices[2], (__m512i)index, slices[3]);
    return (vu32)_mm512_mask_blend_epi32(_mm512_test_epi32_mask((__m512i)index, (__m512i)splat(32)), lower,
                                         upper);
}

#define PICKS_NEAR_LANES 1

ALWAYS_INLINE vu32 vector_at(const uint8_t *base, size_t number, unsigned vectors)
{
    return ((const vu32_unaligned *)base)[number < vectors ? number : vectors - 1];
}

/* The dword with each lane's index, among up to four whole vectors. */
ALWAYS_INLINE vu32 pick_dwords(const uint8_t *base, unsigned vectors, vu32 index)
{
    if (vectors == 1)
        return permute_slice(vector_at(base, 0, vectors), index);
    __m512i lower = _mm512_permutex2var_epi32((__m512i)vector_at(base, 0, vectors), (__m512i)index,
                                              (__m512i)vector_at(base, 1, vectors));
    if (vectors == 2)
        return (vu32)lower;
    __m512i upper = _mm512_permutex2var_epi32((__m512i)vector_at(base, 2, vectors), (__m512i)index,
                                              (__m512i)vector_at(base, 3, vectors));
    return (vu32)_mm512_mask_blend_epi32(_mm512_test_epi32_mask((__m512i)index, (__m512i)splat(32)), lower,
                                         upper);
}

/* In assembly, since its intrinsic's header takes the JIT's compiler long to read. */
ALWAYS_INLINE vu16 pick_among_two(vu32 first, vu32 second, vu16 index)
{
    __asm__("vpermi2w %2, %1, %0" : "+v"(index) : "v"(first), "v"(second));
    return index;
}

/* The same for the two words from each lane's index on. */
ALWAYS_INLINE vu32 pick_words(const uint8_t *base, unsigned vectors, vu32 index)
{
    vu16 both = (vu16)(index + (index << 16) + (1 << 16));
    vu16 lower = pick_among_two(vector_at(base, 0, vectors), vector_at(base, 1, vectors), both);
    if (vectors <= 2)
        return (vu32)lower;
    vu16 upper = pick_among_two(vector_at(base, 2, vectors), vector_at(base, 3, vectors), both);
    return choose((vi32)(both >= 64), (vu32)upper, (vu32)lower);
}

ALWAYS_INLINE vu32 load_quads(const quad quads[LANES / 4])
{
    __m512i all = _mm512_castsi128_si512((__m128i)quads[0]);
    all = _mm512_inserti32x4(all, (__m128i)quads[1], 1);
    all = _mm512_inserti32x4(all, (__m128i)quads[2], 2);
    return (vu32)_mm512_inserti32x4(all, (__m128i)quads[3], 3);
}

ALWAYS_INLINE void transpose_quads(vu32 rows[4])
{
    __m512i low01 = _mm512_unpacklo_epi32((__m512i)rows[0], (__m512i)rows[1]);
    __m512i high01 = _mm512_unpackhi_epi32((__m512i)rows[0], (__m512i)rows[1]);
    __m512i low23 = _mm512_unpacklo_epi32((__m512i)rows[2], (__m512i)rows[3]);
    __m512i high23 = _mm512_unpackhi_epi32((__m512i)rows[2], (__m512i)rows[3]);
    rows[0] = (vu32)_mm512_unpacklo_epi64(low01, low23);
    rows[1] = (vu32)_mm512_unpackhi_epi64(low01, low23);
    rows[2] = (vu32)_mm512_unpacklo_epi64(high01, high23);
    rows[3] = (vu32)_mm512_unpackhi_epi64(high01, high23);
}

ALWAYS_INLINE vu32 min_u32(vu32 a, vu32 b)
{
    return (vu32)_mm512_min_epu32((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE vu32 max_u32(vu32 a, vu32 b)
{
    return (vu32)_mm512_max_epu32((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE vi32 min_i32(vi32 a, vi32 b)
{
    return (vi32)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE vi32 max_i32(vi32 a, vi32 b)
{
    return (vi32)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE vu64 mul_even_u32(vu32 a, vu32 b)
{
    return (vu64)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE vu64 mul_even_i32(vi32 a, vi32 b)
{
    return (vu64)_mm512_mul_epi32((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE bool any_nan_f32(vf32 value)
{
    __mmask16 unordered = _mm512_cmp_ps_mask(value, value, _CMP_UNORD_Q);
    return !_kortestz_mask16_u8(unordered, unordered);
}

ALWAYS_INLINE bool any_nan_f64(vf64 value)
{
    return _mm512_cmp_pd_mask(value, value, _CMP_UNORD_Q) != 0;
}

ALWAYS_INLINE vf32 fma_f32(vf32 a, vf32 b, vf32 c)
{
    return _mm512_fmadd_ps(a, b, c);
}

ALWAYS_INLINE vf64 fma_f64(vf64 a, vf64 b, vf64 c)
{
    return _mm512_fmadd_pd(a, b, c);
}

ALWAYS_INLINE vf32 sqrt_f32(vf32 value)
{
    return _mm512_sqrt_ps(value);
}

ALWAYS_INLINE vf64 sqrt_f64(vf64 value)
{
    return _mm512_sqrt_pd(value);
}

ALWAYS_INLINE vf32 trunc_f32(vf32 value)
{
    return _mm512_roundscale_ps(value, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf64 trunc_f64(vf64 value)
{
    return _mm512_roundscale_pd(value, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf32 floor_f32(vf32 value)
{
    return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf64 floor_f64(vf64 value)
{
    return _mm512_roundscale_pd(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf32 round_even_f32(vf32 value)
{
    return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf64 round_even_f64(vf64 value)
{
    return _mm512_roundscale_pd(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

ALWAYS_INLINE vf32 half_to_f32(vu32 half)
{
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)half));
}

ALWAYS_INLINE vu32 f32_to_half(vf32 value)
{
    return (vu32)_mm512_cvtepu16_epi32(_mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_CUR_DIRECTION));
}
