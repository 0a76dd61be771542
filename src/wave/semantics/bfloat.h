/* The arithmetic of BF16, which rounds to nearest and keeps denormals whatever MODE says. */
#pragma once

#include "wave/semantics/packing.h"

/* The shape has already widened the sources that are halves. */
static inline vu32 v_fma_mixlo_bf16(vf32 s0, vf32 s1, vf32 s2)
{
    vf32 rounded = v_fma_f32(s0, s1, s2);
    /* Only a result in the middle of two BF16 can hide which side it is on. */
    if (any(((vu32)rounded & 0xffff) == 0x8000))
        rounded = round_to_odd(
            rounded, narrow_f64(fma_error(s0, s1, s2, rounded, 0), fma_error(s0, s1, s2, rounded, 1)));
    return f32_to_bf16(rounded);
}

static inline vu32 v_fma_bf16(vu32 s0, vu32 s1, vu32 s2)
{
    return v_fma_mixlo_bf16(v_cvt_f32_bf16(s0), v_cvt_f32_bf16(s1), v_cvt_f32_bf16(s2));
}

static inline vu32 v_mul_bf16(vu32 s0, vu32 s1)
{
    return v_fma_bf16(s0, s1, splat(0x8000));
}

static inline vu32 v_add_bf16(vu32 s0, vu32 s1)
{
    return f32_to_bf16(v_add_f32(v_cvt_f32_bf16(s0), v_cvt_f32_bf16(s1)));
}

static inline vu32 v_min_num_bf16(vu32 s0, vu32 s1)
{
    return f32_to_bf16(v_min_num_f32(v_cvt_f32_bf16(s0), v_cvt_f32_bf16(s1)));
}

static inline vu32 v_max_num_bf16(vu32 s0, vu32 s1)
{
    return f32_to_bf16(v_max_num_f32(v_cvt_f32_bf16(s0), v_cvt_f32_bf16(s1)));
}

static inline vu32 v_tanh_bf16(vu32 s0)
{
    return f32_to_bf16(v_tanh_f32(v_cvt_f32_bf16(s0)));
}

static inline vu32 v_rcp_bf16(vu32 s0)
{
    return f32_to_bf16(v_rcp_f32(v_cvt_f32_bf16(s0)));
}

static inline vu32 v_sqrt_bf16(vu32 s0)
{
    return f32_to_bf16(v_sqrt_f32(v_cvt_f32_bf16(s0)));
}

static inline vu32 v_rsq_bf16(vu32 s0)
{
    return f32_to_bf16(v_rsq_f32(v_cvt_f32_bf16(s0)));
}

static inline vu32 v_log_bf16(vu32 s0)
{
    return f32_to_bf16(v_log_f32(v_cvt_f32_bf16(s0)));
}

static inline vu32 v_exp_bf16(vu32 s0)
{
    return f32_to_bf16(v_exp_f32(v_cvt_f32_bf16(s0)));
}

static inline vu32 v_sin_bf16(vu32 s0)
{
    return f32_to_bf16(v_sin_f32(v_cvt_f32_bf16(s0)));
}

static inline vu32 v_cos_bf16(vu32 s0)
{
    return f32_to_bf16(v_cos_f32(v_cvt_f32_bf16(s0)));
}
