/* The arithmetic of F64 vector instructions, on the even or the odd lanes of a slice.
 * What F32 shares is in ieee.inc. */
#pragma once

#include "wave/semantics/transcendental.h"
#include "wave/soft_float.h"

/* Hardware gives these three to about 23 bits, and programs refine them. */
static inline vf64 v_rcp_f64(vf64 s0)
{
    return 1 / s0;
}

static inline vf64 v_sqrt_f64(vf64 s0)
{
    return settle_nan_f64(sqrt_f64(s0), s0, s0, s0);
}

static inline vf64 v_rsq_f64(vf64 s0)
{
    return settle_nan_f64(1 / sqrt_f64(s0), s0, s0, s0);
}

/* D = S0 * 2^S1, rounded once */
static inline vf64 v_ldexp_f64(vf64 s0, half_vi32 s1)
{
    vi64 field = __builtin_convertvector(s1, vi64) + 1023;
    if (MG_LIKELY(!any((vi32)((vu64)field - 1 > 2045))))
        return s0 * (vf64)((vu64)field << 52);
    vf64 result = s0;
    for (unsigned lane = 0; lane < LANES / 2; lane++) {
        int exponent = s1[lane] < -3000 ? -3000 : s1[lane] > 3000 ? 3000 : s1[lane];
        if (s0[lane] != 0)
            result[lane] = mg_soft_fma_f64(s0[lane], 1, 0, exponent);
    }
    return settle_nan_f64(result, s0, s0, s0);
}

static inline half_vi32 v_frexp_exp_i32_f64(vf64 s0)
{
    vi64 exponent;
    split_exponent_f64(s0, &exponent);
    return __builtin_convertvector(exponent, half_vi32);
}

static inline vf64 v_div_scale_f64(vf64 s0, vf64 s1, vf64 s2, vi64 *rescale)
{
    return scale_for_division_f64(s0, s1, s2, rescale);
}

/* As rescaled_fma_f32. The lanes' bits in `rescale` are two apart. */
static inline vf64 rescaled_fma_f64(vf64 s0, vf64 s1, vf64 s2, uint32_t rescale)
{
    vf64 result = fma_f64(s0, s1, s2);
    for (rescale &= ALL_LANES / 3; rescale; rescale &= rescale - 1) {
        int lane = __builtin_ctz(rescale) / 2;
        result[lane] =
            mg_soft_fma_f64(s0[lane], s1[lane], s2[lane], __builtin_fabs(s2[lane]) >= 2 ? 128 : -128);
    }
    return settle_nan_f64(result, s0, s1, s2);
}

/* 53 bits of 2/pi, starting after `skipped` of them, in their place times 2^scale. Rounds to zero. */
static inline double segment_of_two_over_pi(unsigned skipped, int scale)
{
    static const uint64_t first_1201_bits[20] = {
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
        0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
        0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};
    unsigned word = skipped / 64;
    if (word + 1 >= MG_COUNT(first_1201_bits))
        return 0;
    unsigned __int128 window = (unsigned __int128)first_1201_bits[word] << 64 | first_1201_bits[word + 1];
    uint64_t segment = (uint64_t)(window << skipped % 64 >> (128 - 53));
    int exponent = scale - 53 - (int)skipped, too_low = -1074 - exponent;
    if (too_low > 0)
        return mg_f64_from_bits(too_low < 64 ? segment >> too_low : 0);
    return mg_soft_fma_f64((double)(int64_t)segment, 1, 0, exponent);
}

/* Segment S1[4:0] of those bits of 2/pi that matter for reducing the angle S0. */
static inline vf64 v_trig_preop_f64(vf64 s0, half_vu32 s1)
{
    vi64 field = exponent_field_f64(s0);
    for (unsigned lane = 0; lane < LANES / 2; lane++) {
        unsigned skipped = (s1[lane] & 31) * 53 + (field[lane] > 1077 ? (unsigned)field[lane] - 1077 : 0);
        s0[lane] = segment_of_two_over_pi(skipped, field[lane] >= 1968 ? 128 : 0);
    }
    return s0;
}

/* Conversions. Those to integers saturate, and make NaN 0. */

static inline vf64 v_cvt_f64_f32(half_vf32 s0)
{
    return __builtin_convertvector(s0, vf64);
}

static inline half_vf32 v_cvt_f32_f64(vf64 s0)
{
    return __builtin_convertvector(s0, half_vf32);
}

static inline vf64 v_cvt_f64_i32(half_vi32 s0)
{
    return __builtin_convertvector(s0, vf64);
}

/* The magnitude is taken as in v_cvt_f32_u32. */
static inline vf64 v_cvt_f64_u32(half_vu32 s0)
{
    return magnitude_f64(__builtin_convertvector(s0, vf64));
}

static inline vf64 within(vf64 value, double lowest, double highest)
{
    value = choose_f64(value < lowest, splat_f64(lowest), (vf64)((vi64)value & ~is_nan_f64(value)));
    return choose_f64(value > highest, splat_f64(highest), value);
}

static inline half_vi32 v_cvt_i32_f64(vf64 s0)
{
    return __builtin_convertvector(within(s0, INT32_MIN, INT32_MAX), half_vi32);
}

static inline half_vu32 v_cvt_u32_f64(vf64 s0)
{
    return __builtin_convertvector(trunc_f64(within(s0, 0, UINT32_MAX)), half_vu32);
}
