/* Reciprocals, roots, exponentials, logarithms and sines of F32.
 * Hardware promises 1 ulp and only it knows the last bit; these stay within that bound. */
#pragma once

#include "wave/semantics/ieee.h"

#define LN_2 0x1.62e42fefa39efp-1
#define TWO_PI 0x1.921fb54442d18p+2

/* Evaluates in F64, so that the only error that shows is the last rounding. */
ALWAYS_INLINE vf32 computed_in_f64(vf64 (*function)(vf64), vf32 value)
{
    return settle_nan_f32(narrow_f64(function(widen_f32(value, 0)), function(widen_f32(value, 1))), value,
                          value, value);
}

/* log2(m) = 2 atanh((m - 1) / (m + 1)) / ln 2, with m within a factor of sqrt(2) of 1. */
static inline vf64 log2_series(vf64 value)
{
    vi64 exponent;
    vf64 mantissa = split_exponent_f64(value, &exponent);
    vi64 low = mantissa < 0x1.6a09e667f3bcdp-1;
    mantissa = choose_f64(low, mantissa * 2, mantissa);
    vf64 ratio = (mantissa - 1) / (mantissa + 1), sum = {0};
#pragma GCC unroll 8
    for (int term = 13; term > 0; term -= 2)
        sum = sum * (ratio * ratio) + 2 / LN_2 / term;
    vf64 result =
        __builtin_convertvector(__builtin_convertvector(exponent + low, half_vi32), vf64) + ratio * sum;
    result = choose_f64(value == __builtin_inf(), value, result);
    return choose_f64(value > 0, result,
                      choose_f64(value == 0, splat_f64(-__builtin_inf()), splat_f64(__builtin_nan(""))));
}

/* sin(2 pi turns), for at most a quarter turn either way. */
static inline vf64 sine_series(vf64 turns)
{
    vf64 angle = turns * TWO_PI, sum = splat_f64(1);
#pragma GCC unroll 8
    for (int term = 15; term > 1; term -= 2)
        sum = 1 - sum * (angle * angle) * (1.0 / (term * (term - 1)));
    return angle * sum;
}

static inline vf64 sine_of_turns(vf64 turns)
{
    vf64 part = choose_f64(turns == 0, turns, turns - round_even_f64(turns));
    return sine_series(choose_f64(part > 0.25, 0.5 - part, choose_f64(part < -0.25, -0.5 - part, part)));
}

static inline vf64 cosine_of_turns(vf64 turns)
{
    return sine_series(0.25 - magnitude_f64(turns - round_even_f64(turns)));
}

/* Sine and cosine take turns, not radians, and are the only ones here that keep denormals. */
static inline vf32 v_sin_f32(vf32 s0)
{
    return computed_in_f64(sine_of_turns, s0);
}

static inline vf32 v_cos_f32(vf32 s0)
{
    return computed_in_f64(cosine_of_turns, s0);
}

static inline vf32 v_rcp_f32(vf32 s0)
{
    return flush_f32(1 / flush_f32(s0));
}

static inline vf32 v_sqrt_f32(vf32 s0)
{
    return settle_nan_f32(sqrt_f32(flush_f32(s0)), s0, s0, s0);
}

/* A step of Newton's method takes away the error of rounding twice. Only 0 and infinity make that a NaN. */
static inline vf32 v_rsq_f32(vf32 s0)
{
    vf32 value = flush_f32(s0), root = 1 / sqrt_f32(value), product = value * root;
    vf32 residual = fma_f32(-fma_f32(value, root, -product), root, fma_f32(-product, root, splat_f32(1)));
    vf32 refined = fma_f32(root * 0.5F, residual, root);
    if (MG_LIKELY(!any_nan_f32(refined)))
        return refined;
    return settle_nan_f32(choose_f32(refined == refined, refined, root), s0, s0, s0);
}

static inline vf32 v_log_f32(vf32 s0)
{
    return computed_in_f64(log2_series, flush_f32(s0));
}

/* D = 2^S0. Softmax lives on this, so it stays in F32: degree 7 leaves 0.1 ulp besides rounding. */
static inline vf32 v_exp_f32(vf32 s0)
{
    static const float terms[] = {0x1.ffcbfcp-17F, 0x1.430912p-13F, 0x1.5d87fep-10F, 0x1.3b2ab6p-7F,
                                  0x1.c6b08ep-5F,  0x1.ebfbep-3F,   0x1.62e43p-1F,   1};
    vi32 in_range = (s0 >= -126) & (s0 < 128);
    vf32 power = (vf32)((vi32)flush_f32(s0) & in_range);
    vf32 whole = round_even_f32(power), sum = splat_f32(terms[0]);
#pragma GCC unroll 8
    for (unsigned term = 1; term < MG_COUNT(terms); term++)
        sum = fma_f32(sum, power - whole, splat_f32(terms[term]));
    vf32 result = (vf32)((vu32)sum + ((vu32) __builtin_convertvector(whole, vi32) << 23));
    vf32 beyond = choose_f32(s0 < 0, splat_f32(0), choose_f32(s0 > 0, splat_f32(__builtin_inff()), s0));
    return settle_nan_f32(choose_f32(in_range, result, beyond), s0, s0, s0);
}

/* From e^y - 1 for a small y, which keeps its precision as y is doubled. */
static inline vf64 tanh_series(vf64 value)
{
    vf64 y = choose_f64(value > 20, splat_f64(20), choose_f64(value < -20, splat_f64(-20), value)) / 32,
         sum = splat_f64(1);
    for (int n = 12; n > 1; n--)
        sum = 1 + sum * y * (1.0 / n);
    vf64 grown = sum * y;
    for (unsigned n = 0; n < 6; n++)
        grown *= grown + 2;
    return grown / (grown + 2);
}

static inline vf32 v_tanh_f32(vf32 s0)
{
    return computed_in_f64(tanh_series, s0);
}
