/* Dot products. Those of 16-bit floats flush F32 denormals whatever MODE says. */
#pragma once

#include "wave/semantics/bfloat.h"
#include "wave/semantics/small_float.h"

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

ALWAYS_INLINE vf32 small_float_dot(vu32 a, enum mg_type a_type, vu32 b, enum mg_type b_type, vf32 sum)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        sum = v_fma_f32(widen_small(a >> shift, mg_float_layout(a_type, false)),
                        widen_small(b >> shift, mg_float_layout(b_type, false)), sum);
    return sum;
}

static inline vf32 v_dot4_f32_fp8_fp8(vu32 s0, vu32 s1, vf32 s2)
{
    return small_float_dot(s0, MG_TYPE_FP8, s1, MG_TYPE_FP8, s2);
}

static inline vf32 v_dot4_f32_fp8_bf8(vu32 s0, vu32 s1, vf32 s2)
{
    return small_float_dot(s0, MG_TYPE_FP8, s1, MG_TYPE_BF8, s2);
}

static inline vf32 v_dot4_f32_bf8_fp8(vu32 s0, vu32 s1, vf32 s2)
{
    return small_float_dot(s0, MG_TYPE_BF8, s1, MG_TYPE_FP8, s2);
}

static inline vf32 v_dot4_f32_bf8_bf8(vu32 s0, vu32 s1, vf32 s2)
{
    return small_float_dot(s0, MG_TYPE_BF8, s1, MG_TYPE_BF8, s2);
}

/* The even or the odd bytes, each as a word. */
ALWAYS_INLINE vu32 signed_bytes(vu32 value, unsigned parity)
{
    return (vu32)((vi16)((vu16)value << (parity ? 0 : 8)) >> 8);
}

ALWAYS_INLINE vu32 unsigned_dot(vu32 a, vu32 b, unsigned width)
{
    const uint32_t even = 0x00ff00ff;
    if (width == 8)
        return (vu32)(multiply_words(a & even, b & even) + multiply_words(a >> 8 & even, b >> 8 & even));
    vu32 sum = {0};
    for (unsigned shift = 0; shift < 32; shift += width)
        sum += (a >> shift & ((1U << width) - 1)) * (b >> shift & ((1U << width) - 1));
    return sum;
}

ALWAYS_INLINE vi32 signed_dot(vu32 a, vu32 b, unsigned width)
{
    if (width == 8)
        return v_add_i32(multiply_words(signed_bytes(a, 0), signed_bytes(b, 0)),
                         multiply_words(signed_bytes(a, 1), signed_bytes(b, 1)));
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
