/* Conversions to and from 16 and 8 bits, and packing. Those to integers saturate. */
#pragma once

#include "wave/semantics/half.h"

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

static inline vu32 v_sat_pk4_i4_i8(vu32 s0)
{
    vu32 packed = {0};
    for (unsigned n = 0; n < 4; n++)
        packed |= ((vu32)clamp_i32(sign_extend(s0 >> 8 * n, 8), -8, 7) & 15) << 4 * n;
    return packed;
}

static inline vu32 v_sat_pk4_u4_u8(vu32 s0)
{
    vu32 packed = {0};
    for (unsigned n = 0; n < 4; n++)
        packed |= min_u32(s0 >> 8 * n & 0xff, splat(15)) << 4 * n;
    return packed;
}

static inline vu32 v_ashr_pk_i8_i32(vi32 s0, vi32 s1, vu32 s2)
{
    return pack_bytes(v_ashrrev_i32(s2, s0), v_ashrrev_i32(s2, s1), INT8_MIN, INT8_MAX);
}

static inline vu32 v_ashr_pk_u8_i32(vi32 s0, vi32 s1, vu32 s2)
{
    return pack_bytes(v_ashrrev_i32(s2, s0), v_ashrrev_i32(s2, s1), 0, UINT8_MAX);
}
