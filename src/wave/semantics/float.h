/* The arithmetic of F32 vector instructions. What F64 shares is in ieee.inc. */
#pragma once

#include "wave/semantics/ieee.h"
#include "wave/semantics/integer.h"
#include "wave/semantics/transcendental.h"
#include "wave/soft_float.h"

/* A sum with one sign flipped, a NaN's too. */
static inline vf32 v_sub_f32(vf32 s0, vf32 s1)
{
    return v_add_f32(s0, -s1);
}

static inline vf32 v_subrev_f32(vf32 s0, vf32 s1)
{
    return v_sub_f32(s1, s0);
}

/* Zero times anything, infinity and NaN included, is +0. */
static inline vf32 v_mul_legacy_f32(vf32 s0, vf32 s1)
{
    return choose_f32((s0 == 0) | (s1 == 0), splat_f32(0), v_mul_f32(s0, s1));
}

static inline vf32 v_fma_dx9_zero_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return choose_f32((s0 == 0) | (s1 == 0), s2, v_fma_f32(s0, s1, s2));
}

/* A product for lighting, which gives the lowest number where its logarithm would have no meaning. */
static inline vf32 v_mullit_f32(vf32 s0, vf32 s1, vf32 s2)
{
    vf32 lowest = splat_f32(-__FLT_MAX__);
    return choose_f32((s1 > lowest) & (s2 > 0), v_mul_legacy_f32(s0, s1), lowest);
}

/* Rounds twice, and flushes denormals whatever MODE says. */
static inline vf32 v_mad_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return settle_nan_f32(flush_f32(flush_f32(flush_f32(s0) * flush_f32(s1)) + flush_f32(s2)), s0, s1, s2);
}

static inline vf32 v_mad_legacy_f32(vf32 s0, vf32 s1, vf32 s2)
{
    vi32 nonzero = (flush_f32(s0) != 0) & (flush_f32(s1) != 0);
    return v_mad_f32((vf32)((vi32)s0 & nonzero), (vf32)((vi32)s1 & nonzero), s2);
}

/* D = S0 * 2^S1. In F64 the product is exact, so it is rounded once. */
static inline vf32 v_ldexp_f32(vf32 s0, vi32 s1)
{
    if (MG_LIKELY(!any((vu32)s1 + 126 > 253)))
        return s0 * (vf32)((vu32)(s1 + 127) << 23);
    vpair scale = {splat(0), (vu32)(clamp_i32(s1, -300, 300) + 1023) << 20};
    return narrow_f64(widen_f32(s0, 0) * (vf64)join_dwords(scale, 0),
                      widen_f32(s0, 1) * (vf64)join_dwords(scale, 1));
}

static inline vi32 v_frexp_exp_i32_f32(vf32 s0)
{
    vi32 exponent;
    split_exponent_f32(s0, &exponent);
    return exponent;
}

static inline vf32 v_div_scale_f32(vf32 s0, vf32 s1, vf32 s2, vi32 *rescale)
{
    return scale_for_division_f32(s0, s1, s2, rescale);
}

/* The division's last step. Where v_div_scale moved only one operand, the size of the quotient S2 tells
 * which way to move it back. */
static inline vf32 rescaled_fma_f32(vf32 s0, vf32 s1, vf32 s2, uint32_t rescale)
{
    vf32 result = fma_f32(s0, s1, s2);
    for (; rescale; rescale &= rescale - 1) {
        int lane = __builtin_ctz(rescale);
        result[lane] =
            mg_soft_fma_f32(s0[lane], s1[lane], s2[lane], __builtin_fabsf(s2[lane]) >= 2 ? 0x1p64 : 0x1p-64);
    }
    return settle_nan_f32(result, s0, s1, s2);
}

/* Order */

static inline vf32 v_min3_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_min_f32(v_min_f32(s0, s1), s2);
}

static inline vf32 v_max3_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_max_f32(v_max_f32(s0, s1), s2);
}

static inline vf32 v_maxmin_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_min_f32(v_max_f32(s0, s1), s2);
}

static inline vf32 v_minmax_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_max_f32(v_min_f32(s0, s1), s2);
}

static inline vf32 v_med3_f32(vf32 s0, vf32 s1, vf32 s2)
{
    vf32 top = larger_f32(larger_f32(s0, s1), s2);
    vf32 median = larger_f32(choose_f32(top == s0, s1, s0), choose_f32((top == s0) | (top == s1), s2, s1));
    vi32 unordered = (s0 != s0) | (s1 != s1) | (s2 != s2);
    return any(unordered) ? choose_f32(unordered, v_min3_f32(s0, s1, s2), median) : median;
}

static inline vf32 v_min3_num_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_min_num_f32(v_min_num_f32(s0, s1), s2);
}

static inline vf32 v_max3_num_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_max_num_f32(v_max_num_f32(s0, s1), s2);
}

static inline vf32 v_minmax_num_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_max_num_f32(v_min_num_f32(s0, s1), s2);
}

static inline vf32 v_maxmin_num_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_min_num_f32(v_max_num_f32(s0, s1), s2);
}

static inline vf32 v_minimummaximum_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_maximum_f32(v_minimum_f32(s0, s1), s2);
}

static inline vf32 v_maximumminimum_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return v_minimum_f32(v_maximum_f32(s0, s1), s2);
}

static inline vf32 v_med3_num_f32(vf32 s0, vf32 s1, vf32 s2)
{
    vi32 unordered = (s0 != s0) | (s1 != s1) | (s2 != s2);
    vf32 median = v_med3_f32(s0, s1, s2);
    return any(unordered) ? choose_f32(unordered, v_min3_num_f32(s0, s1, s2), median) : median;
}

/* IEEE 754-2019's minimum and maximum, in which any NaN wins. */
static inline vf32 prefer_nans(vf32 result, vf32 s0, vf32 s1, vf32 s2)
{
    return settle_nan_f32((vf32)((vi32)result | (s0 != s0) | (s1 != s1) | (s2 != s2)), s0, s1, s2);
}

static inline vf32 v_minimum3_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return prefer_nans(smaller_f32(smaller_f32(s0, s1), s2), s0, s1, s2);
}

static inline vf32 v_maximum3_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return prefer_nans(larger_f32(larger_f32(s0, s1), s2), s0, s1, s2);
}

/* Conversions. Those to integers saturate, and make NaN 0. */

static inline vf32 v_cvt_f32_i32(vi32 s0)
{
    return __builtin_convertvector(s0, vf32);
}

/* The host's sequence for an unsigned source gives -0 for 0 when it rounds down. */
static inline vf32 v_cvt_f32_u32(vu32 s0)
{
    return magnitude_f32(__builtin_convertvector(s0, vf32));
}

static inline vf32 v_cvt_f32_ubyte0(vu32 s0)
{
    return v_cvt_f32_i32((vi32)(s0 & 0xff));
}

static inline vf32 v_cvt_f32_ubyte1(vu32 s0)
{
    return v_cvt_f32_ubyte0(s0 >> 8);
}

static inline vf32 v_cvt_f32_ubyte2(vu32 s0)
{
    return v_cvt_f32_ubyte0(s0 >> 16);
}

static inline vf32 v_cvt_f32_ubyte3(vu32 s0)
{
    return v_cvt_f32_ubyte0(s0 >> 24);
}

static inline vf32 v_cvt_off_f32_i4(vu32 s0)
{
    return v_cvt_f32_i32(sign_extend(s0, 4)) / 16;
}

static inline vi32 v_cvt_i32_f32(vf32 s0)
{
    vi32 fitting = __builtin_convertvector((vf32)((vi32)s0 & (magnitude_f32(s0) < 0x1p31F)), vi32);
    return fitting | ((s0 >= 0x1p31F) & INT32_MAX) | ((s0 <= -0x1p31F) & INT32_MIN);
}

static inline vu32 v_cvt_u32_f32(vf32 s0)
{
    return __builtin_convertvector((vf32)((vi32)s0 & (s0 > 0) & (s0 < 0x1p32F)), vu32) |
           (vu32)(s0 >= 0x1p32F);
}

static inline vi32 v_cvt_flr_i32_f32(vf32 s0)
{
    return v_cvt_i32_f32(floor_f32(s0));
}

/* To the nearest, with halves upward. */
static inline vi32 v_cvt_rpi_i32_f32(vf32 s0)
{
    return v_cvt_flr_i32_f32(s0) - (s0 - floor_f32(s0) >= 0.5F);
}

/* D = S2, with byte S1[1:0] replaced by S0 */
static inline vu32 v_cvt_pk_u8_f32(vf32 s0, vu32 s1, vu32 s2)
{
    vu32 shift = (s1 & 3) * 8;
    return v_bfi_b32(splat(0xff) << shift, min_u32(v_cvt_u32_f32(round_even_f32(s0)), splat(0xff)) << shift,
                     s2);
}

/* Cube maps: the face that the vector (S0, S1, S2) points at, and the coordinates on it. */

static inline vf32 by_major_axis(vf32 x, vf32 y, vf32 z, vf32 if_x, vf32 if_y, vf32 if_z)
{
    vi32 z_major = (magnitude_f32(z) >= magnitude_f32(x)) & (magnitude_f32(z) >= magnitude_f32(y));
    return choose_f32(z_major, if_z, choose_f32(magnitude_f32(y) >= magnitude_f32(x), if_y, if_x));
}

static inline vf32 negated_where(vi32 condition, vf32 value)
{
    return choose_f32(condition, -value, value);
}

static inline vf32 v_cubeid_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return by_major_axis(s0, s1, s2, v_cvt_f32_i32(0 - (s0 < 0)), v_cvt_f32_i32(2 - (s1 < 0)),
                         v_cvt_f32_i32(4 - (s2 < 0)));
}

static inline vf32 v_cubesc_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return by_major_axis(s0, s1, s2, negated_where(s0 < 0, -s2), s0, negated_where(s2 < 0, s0));
}

static inline vf32 v_cubetc_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return by_major_axis(s0, s1, s2, -s1, negated_where(s1 < 0, s2), -s1);
}

static inline vf32 v_cubema_f32(vf32 s0, vf32 s1, vf32 s2)
{
    return by_major_axis(s0, s1, s2, s0, s1, s2) * 2;
}
