/* The arithmetic of F16 and of mixed precision. F16 arrives as its bits, and only 16 bits of a result count.
 */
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

static inline vf16 v_tanh_f16(vf16 s0)
{
    return f32_to_half(v_tanh_f32(half_to_f32(s0)));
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

static inline vf16 v_min_num_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_min_num_f32(widen_f16(s0), widen_f16(s1)));
}

static inline vf16 v_max_num_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_max_num_f32(widen_f16(s0), widen_f16(s1)));
}

static inline vf16 v_minimum_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_minimum_f32(widen_f16(s0), widen_f16(s1)));
}

static inline vf16 v_maximum_f16(vf16 s0, vf16 s1)
{
    return f32_to_half(v_maximum_f32(widen_f16(s0), widen_f16(s1)));
}

static inline vf16 v_min3_num_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return v_min_num_f16(v_min_num_f16(s0, s1), s2);
}

static inline vf16 v_max3_num_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return v_max_num_f16(v_max_num_f16(s0, s1), s2);
}

static inline vf16 v_minmax_num_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return v_max_num_f16(v_min_num_f16(s0, s1), s2);
}

static inline vf16 v_maxmin_num_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return v_min_num_f16(v_max_num_f16(s0, s1), s2);
}

static inline vf16 v_minimummaximum_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return v_maximum_f16(v_minimum_f16(s0, s1), s2);
}

static inline vf16 v_maximumminimum_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return v_minimum_f16(v_maximum_f16(s0, s1), s2);
}

static inline vf16 v_med3_num_f16(vf16 s0, vf16 s1, vf16 s2)
{
    return f32_to_half(v_med3_num_f32(widen_f16(s0), widen_f16(s1), widen_f16(s2)));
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

/* The sign of a * b + c - rounded, in the even or odd lanes. The product is exact in F64. */
static inline vf64 fma_error(vf32 a, vf32 b, vf32 c, vf32 rounded, unsigned parity)
{
    vf64 product = widen_f32(a, parity) * widen_f32(b, parity), addend = widen_f32(c, parity);
    vf64 sum = product + addend, part = sum - product;
    vf64 error = (sum - widen_f32(rounded, parity)) + ((product - (sum - part)) + (addend - part));
    return choose_f64(error > 0, splat_f64(1), choose_f64(error < 0, splat_f64(-1), splat_f64(0)));
}

/* The shape has already widened the sources that are halves. */
static inline vf16 v_fma_mixlo_f16(vf32 s0, vf32 s1, vf32 s2)
{
    vf32 rounded = v_fma_f32(s0, s1, s2);
    /* Only a result that looks like a half, or like the middle of two, can hide which side it is on. */
    if (any(((vu32)rounded & 0xfff) == 0))
        rounded = round_to_odd(
            rounded, narrow_f64(fma_error(s0, s1, s2, rounded, 0), fma_error(s0, s1, s2, rounded, 1)));
    return f32_to_half(rounded);
}
