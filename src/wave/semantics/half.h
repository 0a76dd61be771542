/* The arithmetic of 16-bit, mixed-precision and dot-product vector instructions.
 * A 16-bit integer arrives extended to 32 bits, and F16 as its bits. Only 16 bits of a result count. */
#pragma once

#include "wave/semantics/float.h"

typedef vu32 vf16;

static inline vu32 pack_halves(vu32 low, vu32 high)
{
    return (low & 0xffff) | high << 16;
}

/* Unlike half_to_f32, this leaves a signaling NaN signaling. */
static inline vf32 widen_f16(vf16 half)
{
    return (vf32)((vu32)half_to_f32(half) & ~((vu32)((half & 0x7e00) == 0x7c00) & 0x400000));
}

static inline vf16 flush_f16(vf16 half)
{
    return half & ((vu32)((half & 0x7c00) != 0) | 0x8000);
}

/* F32 has more than twice the precision, so rounding a sum, product, quotient or root through it is right. */

static inline vf16 v_add_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_add_f32(half_to_f32(s0), half_to_f32(s1)));
}

static inline vf16 v_sub_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_sub_f32(half_to_f32(s0), half_to_f32(s1)));
}

static inline vf16 v_subrev_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_subrev_f32(half_to_f32(s0), half_to_f32(s1)));
}

static inline vf16 v_mul_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_mul_f32(half_to_f32(s0), half_to_f32(s1)));
}

static inline vf16 v_rcp_f16(vf16 s0)
{
    return f32_to_half(v_rcp_f32(half_to_f32(s0)));
}

static inline vf16 v_sqrt_f16(vf16 s0)
{
    return f32_to_half(v_sqrt_f32(half_to_f32(s0)));
}

static inline vf16 v_rsq_f16(vf16 s0)
{
    return f32_to_half(v_rsq_f32(half_to_f32(s0)));
}

static inline vf16 v_log_f16(vf16 s0)
{
    return f32_to_half(v_log_f32(half_to_f32(s0)));
}

static inline vf16 v_sin_f16(vf16 s0)
{
    return f32_to_half(v_sin_f32(half_to_f32(s0)));
}

static inline vf16 v_cos_f16(vf16 s0)
{
    return f32_to_half(v_cos_f32(half_to_f32(s0)));
}

static inline vf16 v_floor_f16(vf16 s0)
{
    return f32_to_half(v_floor_f32(half_to_f32(s0)));
}

static inline vf16 v_ceil_f16(vf16 s0)
{
    return f32_to_half(v_ceil_f32(half_to_f32(s0)));
}

static inline vf16 v_trunc_f16(vf16 s0)
{
    return f32_to_half(v_trunc_f32(half_to_f32(s0)));
}

static inline vf16 v_rndne_f16(vf16 s0)
{
    return f32_to_half(v_rndne_f32(half_to_f32(s0)));
}

static inline vf16 v_frexp_mant_f16(vf16 s0)
{
    return f32_to_half(v_frexp_mant_f32(half_to_f32(s0)));
}

/* The limit keeps an overflow finite in F32, so that FP16_OVFL can tell it from infinity. */
static inline vf16 v_exp_f16(vf16 s0)
{
    return f32_to_half(v_exp_f32(half_to_f32(choose((s0 > 0x5000) & (s0 < 0x7c00), splat(0x5000), s0))));
}

static inline vf16 v_fract_f16(vf16 s0)
{
    vf16 fraction = f32_to_half(v_fract_f32(half_to_f32(s0)));
    return fraction + (vu32)(fraction == 0x3c00);
}

static inline vi32 v_frexp_exp_i16_f16(vf16 s0)
{
    return v_frexp_exp_i32_f32(half_to_f32(s0));
}

static inline vf16 v_ldexp_f16(vf16 s0, vi32 s1)
{
    return f32_to_half(v_ldexp_f32(half_to_f32(s0), clamp_i32(s1, -50, 50)));
}

/* Leaves in the last bit a trace of the error, so that a second rounding, to F16, is the right one. */
static inline vf32 round_to_odd(vf32 rounded, vf32 error)
{
    vi32 inexact = magnitude_f32(error) > 0, overshot = inexact & ((vi32)error ^ (vi32)rounded) >> 31;
    return (vf32)(((vi32)rounded + overshot) | (inexact & 1));
}

/* The product is exact in F32. */
static inline vf16 v_fma_f16(vf16 s0, vf16 s1, vf16 s2)
{
    vf32 a = half_to_f32(s0), b = half_to_f32(s1), c = half_to_f32(s2);
    vf32 product = a * b, sum = product + c;
    vf32 part = sum - product, error = (product - (sum - part)) + (c - part);
    return f32_to_half(settle_nan_f32(round_to_odd(sum, error), a, b, c));
}

/* Rounds twice, and flushes denormals whatever MODE says. */
static inline vf16 v_mad_f16(vf16 s0, vf16 s1, vf16 s2)
{
    vf32 sum = half_to_f32(flush_f16(v_mul_f16(flush_f16(s0), flush_f16(s1)))) + half_to_f32(flush_f16(s2));
    return flush_f16(f32_to_half(settle_nan_f32(sum, half_to_f32(s0), half_to_f32(s1), half_to_f32(s2))));
}

static inline vf16 v_min_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_min_f32(widen_f16(s0), widen_f16(s1)));
}

static inline vf16 v_max_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_max_f32(widen_f16(s0), widen_f16(s1)));
}

static inline vf16 v_min3_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return f32_to_half(v_min3_f32(widen_f16(s0), widen_f16(s1), widen_f16(s2)));
}

static inline vf16 v_max3_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return f32_to_half(v_max3_f32(widen_f16(s0), widen_f16(s1), widen_f16(s2)));
}

static inline vf16 v_maxmin_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return v_min_f16(v_max_f16(s0, s1), s2);
}

static inline vf16 v_minmax_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return v_max_f16(v_min_f16(s0, s1), s2);
}

static inline vf16 v_med3_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return f32_to_half(v_med3_f32(widen_f16(s0), widen_f16(s1), widen_f16(s2)));
}

static inline vf16 v_minimum3_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return f32_to_half(v_minimum3_f32(widen_f16(s0), widen_f16(s1), widen_f16(s2)));
}

static inline vf16 v_maximum3_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return f32_to_half(v_maximum3_f32(widen_f16(s0), widen_f16(s1), widen_f16(s2)));
}

static inline vf16 v_div_fixup_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return f32_to_half(v_div_fixup_f32(widen_f16(s0), widen_f16(s1), widen_f16(s2)));
}

/* The shape has already widened the sources that are halves. */
static inline vf32 v_fma_mix_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_fma_f32(s0, s1, s2);
}

/* The sign of a * b + c - rounded, in the even or odd lanes. The product is exact in F64. */
static inline vf64 fma_error(vf32 a, vf32 b, vf32 c, vf32 rounded, unsigned parity)
{
    vf64 product = widen_f32(a, parity) * widen_f32(b, parity), addend = widen_f32(c, parity);
    vf64 sum = product + addend, part = sum - product;
    vf64 error = (sum - widen_f32(rounded, parity)) + ((product - (sum - part)) + (addend - part));
    return choose_f64(error > 0, splat_f64(1), choose_f64(error < 0, splat_f64(-1), splat_f64(0)));
}

static inline vf16 v_fma_mixlo_f16(vf32 s0, vf32 s1, vf32 s2)
{
    vf32 rounded = v_fma_f32(s0, s1, s2);
    /* Only a result that looks like a half, or like the middle of two, can hide which side it is on. */
    if (any(((vu32)rounded & 0xfff) == 0))
        rounded = round_to_odd(
            rounded, narrow_f64(fma_error(s0, s1, s2, rounded, 0), fma_error(s0, s1, s2, rounded, 1)));
    return f32_to_half(rounded);
}

static inline vf16 v_fma_mixhi_f16(vf32 s0, vf32 s1, vf32 s2)
{
    return v_fma_mixlo_f16(s0, s1, s2);
}

/* Integers */

static inline vu32 v_add_u16(vu32 s0, vu32 s1)
{
    return s0 + s1;
}

static inline vu32 v_sub_u16(vu32 s0, vu32 s1)
{
    return s0 - s1;
}

static inline vu32 v_subrev_u16(vu32 s0, vu32 s1)
{
    return s1 - s0;
}

static inline vi32 v_add_i16(vi32 s0, vi32 s1)
{
    return s0 + s1;
}

static inline vi32 v_sub_i16(vi32 s0, vi32 s1)
{
    return s0 - s1;
}

static inline vu32 v_mul_lo_u16(vu32 s0, vu32 s1)
{
    return s0 * s1;
}

static inline vu32 v_mad_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return s0 * s1 + s2;
}

static inline vi32 v_mad_i16(vi32 s0, vi32 s1, vi32 s2)
{
    return v_add_i32(s0 * s1, s2);
}

static inline vu32 v_mad_u32_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return v_mad_u16(s0, s1, s2);
}

static inline vi32 v_mad_i32_i16(vi32 s0, vi32 s1, vi32 s2)
{
    return v_mad_i16(s0, s1, s2);
}

static inline vu32 v_lshlrev_b16(vu32 s0, vu32 s1)
{
    return s1 << (s0 & 15);
}

static inline vu32 v_lshrrev_b16(vu32 s0, vu32 s1)
{
    return s1 >> (s0 & 15);
}

static inline vi32 v_ashrrev_i16(vu32 s0, vi32 s1)
{
    return s1 >> (vi32)(s0 & 15);
}

static inline vu32 v_min_u16(vu32 s0, vu32 s1)
{
    return min_u32(s0, s1);
}

static inline vu32 v_max_u16(vu32 s0, vu32 s1)
{
    return max_u32(s0, s1);
}

static inline vu32 v_min3_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return v_min3_u32(s0, s1, s2);
}

static inline vu32 v_max3_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return v_max3_u32(s0, s1, s2);
}

static inline vu32 v_med3_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return v_med3_u32(s0, s1, s2);
}

static inline vi32 v_min_i16(vi32 s0, vi32 s1)
{
    return min_i32(s0, s1);
}

static inline vi32 v_max_i16(vi32 s0, vi32 s1)
{
    return max_i32(s0, s1);
}

static inline vi32 v_min3_i16(vi32 s0, vi32 s1, vi32 s2)
{
    return v_min3_i32(s0, s1, s2);
}

static inline vi32 v_max3_i16(vi32 s0, vi32 s1, vi32 s2)
{
    return v_max3_i32(s0, s1, s2);
}

static inline vi32 v_med3_i16(vi32 s0, vi32 s1, vi32 s2)
{
    return v_med3_i32(s0, s1, s2);
}

/* Conversions and packing. Those to integers saturate. */

static inline vf16 v_cvt_f16_f32(vf32 s0)
{
    return f32_to_half(s0);
}

static inline vf32 v_cvt_f32_f16(vf16 s0)
{
    return half_to_f32(s0);
}

static inline vf32 v_cvt_f32_bf16(vu32 s0)
{
    return (vf32)(s0 << 16);
}

static inline vf16 v_cvt_f16_u16(vu32 s0)
{
    return f32_to_half(v_cvt_f32_i32((vi32)s0));
}

static inline vf16 v_cvt_f16_i16(vi32 s0)
{
    return f32_to_half(v_cvt_f32_i32(s0));
}

static inline vu32 saturate_u16(vu32 value)
{
    return min_u32(value, splat(UINT16_MAX));
}

static inline vi32 saturate_i16(vi32 value)
{
    return clamp_i32(value, INT16_MIN, INT16_MAX);
}

static inline vu32 v_cvt_u16_f16(vf16 s0)
{
    return saturate_u16(v_cvt_u32_f32(half_to_f32(s0)));
}

static inline vi32 v_cvt_i16_f16(vf16 s0)
{
    return saturate_i16(v_cvt_i32_f32(half_to_f32(s0)));
}

/* The nearest whole number to value * one, for a value limited to [lowest / one, 1]. */
static inline vi32 normalized(vf32 value, int32_t lowest, int32_t one)
{
    vf32 scaled = narrow_f64(round_even_f64(widen_f32(value, 0) * (double)one),
                             round_even_f64(widen_f32(value, 1) * (double)one));
    return clamp_i32(v_cvt_i32_f32(scaled), lowest, one);
}

static inline vu32 signed_normalized(vf32 value)
{
    return (vu32)normalized(value, -INT16_MAX, INT16_MAX);
}

static inline vu32 unsigned_normalized(vf32 value)
{
    return (vu32)normalized(value, 0, UINT16_MAX);
}

static inline vi32 v_cvt_norm_i16_f16(vf16 s0)
{
    return (vi32)signed_normalized(half_to_f32(s0));
}

static inline vu32 v_cvt_norm_u16_f16(vf16 s0)
{
    return unsigned_normalized(half_to_f32(s0));
}

static inline vu32 v_cvt_pknorm_i16_f32(vf32 s0, vf32 s1)
{
    return pack_halves(signed_normalized(s0), signed_normalized(s1));
}

static inline vu32 v_cvt_pknorm_u16_f32(vf32 s0, vf32 s1)
{
    return pack_halves(unsigned_normalized(s0), unsigned_normalized(s1));
}

static inline vu32 v_cvt_pknorm_i16_f16(vf16 s0, vf16 s1)
{
    return v_cvt_pknorm_i16_f32(half_to_f32(s0), half_to_f32(s1));
}

static inline vu32 v_cvt_pknorm_u16_f16(vf16 s0, vf16 s1)
{
    return v_cvt_pknorm_u16_f32(half_to_f32(s0), half_to_f32(s1));
}

static inline vu32 v_cvt_pk_u16_u32(vu32 s0, vu32 s1)
{
    return pack_halves(saturate_u16(s0), saturate_u16(s1));
}

static inline vu32 v_cvt_pk_i16_i32(vi32 s0, vi32 s1)
{
    return pack_halves((vu32)saturate_i16(s0), (vu32)saturate_i16(s1));
}

static inline vu32 v_cvt_pk_u16_f32(vf32 s0, vf32 s1)
{
    return v_cvt_pk_u16_u32(v_cvt_u32_f32(s0), v_cvt_u32_f32(s1));
}

static inline vu32 v_cvt_pk_i16_f32(vf32 s0, vf32 s1)
{
    return v_cvt_pk_i16_i32(v_cvt_i32_f32(s0), v_cvt_i32_f32(s1));
}

static inline vi32 v_cvt_i32_i16(vi32 s0)
{
    return s0;
}

static inline vu32 v_pack_b32_f16(vf16 s0, vf16 s1)
{
    return pack_halves(s0, s1);
}

static inline vu32 v_cvt_pk_f16_f32(vf32 s0, vf32 s1)
{
    return pack_halves(f32_to_half(s0), f32_to_half(s1));
}

/* Steps back from a result that was rounded away from zero. */
static inline vf16 half_toward_zero(vf32 value)
{
    vf16 rounded = f32_to_half(value);
    return rounded + (vu32)(magnitude_f32(half_to_f32(rounded)) > magnitude_f32(value));
}

static inline vu32 v_cvt_pkrtz_f16_f32(vf32 s0, vf32 s1)
{
    return pack_halves(half_toward_zero(s0), half_toward_zero(s1));
}

/* To nearest even. */
static inline vu32 f32_to_bf16(vf32 value)
{
    vu32 bits = (vu32)value;
    return choose(is_nan_f32(value), bits | 0x400000, bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline vu32 v_cvt_pk_bf16_f32(vf32 s0, vf32 s1)
{
    return pack_halves(f32_to_bf16(s0), f32_to_bf16(s1));
}

static inline vu32 pack_bytes(vi32 low, vi32 high, int32_t lowest, int32_t highest)
{
    return ((vu32)clamp_i32(low, lowest, highest) & 0xff) | (vu32)clamp_i32(high, lowest, highest) << 8;
}

static inline vu32 v_sat_pk_u8_i16(vu32 s0)
{
    return pack_bytes(sign_extend(s0, 16), (vi32)s0 >> 16, 0, UINT8_MAX);
}

static inline vu32 v_ashr_pk_i8_i32(vi32 s0, vi32 s1, vu32 s2)
{
    return pack_bytes(v_ashrrev_i32(s2, s0), v_ashrrev_i32(s2, s1), INT8_MIN, INT8_MAX);
}

static inline vu32 v_ashr_pk_u8_i32(vi32 s0, vi32 s1, vu32 s2)
{
    return pack_bytes(v_ashrrev_i32(s2, s0), v_ashrrev_i32(s2, s1), 0, UINT8_MAX);
}

/* Dot products. The float ones flush F32 denormals whatever MODE says. */

static inline vf32 v_dot2_f32_f16(vu32 s0, vu32 s1, vf32 s2)
{
    vf32 first = v_fma_f32(half_to_f32(s0), half_to_f32(s1), flush_f32(s2));
    return flush_f32(v_fma_f32(half_to_f32(s0 >> 16), half_to_f32(s1 >> 16), first));
}

static inline vf32 v_dot2_f32_bf16(vu32 s0, vu32 s1, vf32 s2)
{
    vf32 first = v_fma_f32(flush_f32(v_cvt_f32_bf16(s0)), flush_f32(v_cvt_f32_bf16(s1)), flush_f32(s2));
    return flush_f32(
        v_fma_f32(flush_f32(v_cvt_f32_bf16(s0 >> 16)), flush_f32(v_cvt_f32_bf16(s1 >> 16)), first));
}

static inline vf16 v_dot2_f16_f16(vu32 s0, vu32 s1, vf16 s2)
{
    return f32_to_half(v_dot2_f32_f16(s0, s1, half_to_f32(s2)));
}

static inline vu32 v_dot2_bf16_bf16(vu32 s0, vu32 s1, vu32 s2)
{
    return f32_to_bf16(v_dot2_f32_bf16(s0, s1, v_cvt_f32_bf16(s2)));
}

ALWAYS_INLINE vu32 unsigned_dot(vu32 a, vu32 b, unsigned width)
{
    vu32 sum = {0};
    for (unsigned shift = 0; shift < 32; shift += width)
        sum += (a >> shift & ((1U << width) - 1)) * (b >> shift & ((1U << width) - 1));
    return sum;
}

ALWAYS_INLINE vi32 signed_dot(vu32 a, vu32 b, unsigned width)
{
    vi32 sum = {0};
    for (unsigned shift = 0; shift < 32; shift += width)
        sum = v_add_i32(sum, sign_extend(a >> shift, width) * sign_extend(b >> shift, width));
    return sum;
}

static inline vu32 v_dot2_u32_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return unsigned_dot(s0, s1, 16) + s2;
}

static inline vi32 v_dot2_i32_i16(vu32 s0, vu32 s1, vi32 s2)
{
    return v_add_i32(signed_dot(s0, s1, 16), s2);
}

static inline vu32 v_dot4_u32_u8(vu32 s0, vu32 s1, vu32 s2)
{
    return unsigned_dot(s0, s1, 8) + s2;
}

static inline vi32 v_dot4_i32_i8(vu32 s0, vu32 s1, vi32 s2)
{
    return v_add_i32(signed_dot(s0, s1, 8), s2);
}

static inline vu32 v_dot8_u32_u4(vu32 s0, vu32 s1, vu32 s2)
{
    return unsigned_dot(s0, s1, 4) + s2;
}

static inline vi32 v_dot8_i32_i4(vu32 s0, vu32 s1, vi32 s2)
{
    return v_add_i32(signed_dot(s0, s1, 4), s2);
}
