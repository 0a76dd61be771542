/* Integer instructions under the clamp modifier, which saturates the exact result. */
#pragma once

#include "wave/semantics/dot.h"
#include "wave/semantics/short.h"

static inline vpair extend_i32(vi32 value)
{
    return (vpair){(vu32)value, (vu32)(value >> 31)};
}

static inline vpair extend_u32(vu32 value)
{
    return (vpair){value, splat(0)};
}

static inline vu32 saturated_unsigned_sum(vpair a, vpair b)
{
    vi32 ignored;
    vpair sum = add_pairs(a, b, &ignored);
    return sum.low | (vu32)(sum.high != 0);
}

static inline vi32 saturated_signed_sum(vpair a, vpair b)
{
    vi32 ignored;
    vpair sum = add_pairs(a, b, &ignored);
    return choose_i32((vi32)sum.high == (vi32)sum.low >> 31, (vi32)sum.low, (vi32)sum.high >> 31 ^ INT32_MAX);
}

static inline vu32 v_add_u32_clamped(vu32 s0, vu32 s1)
{
    return min_u32(s0, ~s1) + s1;
}

static inline vu32 v_sub_u32_clamped(vu32 s0, vu32 s1)
{
    return max_u32(s0, s1) - s1;
}

static inline vu32 v_subrev_u32_clamped(vu32 s0, vu32 s1)
{
    return v_sub_u32_clamped(s1, s0);
}

static inline vi32 v_add_i32_clamped(vi32 s0, vi32 s1)
{
    return saturated_signed_sum(extend_i32(s0), extend_i32(s1));
}

static inline vi32 v_sub_i32_clamped(vi32 s0, vi32 s1)
{
    return ~v_add_i32_clamped(~s0, s1);
}

static inline vu32 v_add_co_u32_clamped(vu32 s0, vu32 s1, vi32 *carry)
{
    vu32 wrapped = v_add_co_u32(s0, s1, carry);
    return wrapped | (vu32)*carry;
}

static inline vu32 v_sub_co_u32_clamped(vu32 s0, vu32 s1, vi32 *carry)
{
    vu32 wrapped = v_sub_co_u32(s0, s1, carry);
    return wrapped & ~(vu32)*carry;
}

static inline vu32 v_subrev_co_u32_clamped(vu32 s0, vu32 s1, vi32 *carry)
{
    vu32 wrapped = v_subrev_co_u32(s0, s1, carry);
    return wrapped & ~(vu32)*carry;
}

static inline vu32 v_addc_co_u32_clamped(vu32 s0, vu32 s1, vi32 carry_in, vi32 *carry)
{
    vu32 wrapped = v_addc_co_u32(s0, s1, carry_in, carry);
    return wrapped | (vu32)*carry;
}

static inline vu32 v_subb_co_u32_clamped(vu32 s0, vu32 s1, vi32 carry_in, vi32 *carry)
{
    vu32 wrapped = v_subb_co_u32(s0, s1, carry_in, carry);
    return wrapped & ~(vu32)*carry;
}

static inline vu32 v_subbrev_co_u32_clamped(vu32 s0, vu32 s1, vi32 carry_in, vi32 *carry)
{
    vu32 wrapped = v_subbrev_co_u32(s0, s1, carry_in, carry);
    return wrapped & ~(vu32)*carry;
}

static inline vu32 v_mad_u32_u24_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return saturated_unsigned_sum(unsigned_product(s0 & 0xffffff, s1 & 0xffffff), extend_u32(s2));
}

static inline vi32 v_mad_i32_i24_clamped(vi32 s0, vi32 s1, vi32 s2)
{
    return saturated_signed_sum(signed_product(sign_extend((vu32)s0, 24), sign_extend((vu32)s1, 24)),
                                extend_i32(s2));
}

static inline vu32 v_mul_u32_u24_clamped(vu32 s0, vu32 s1)
{
    return v_mad_u32_u24_clamped(s0, s1, splat(0));
}

static inline vi32 v_mul_i32_i24_clamped(vi32 s0, vi32 s1)
{
    return v_mad_i32_i24_clamped(s0, s1, splat_i32(0));
}

static inline vpair v_mad_u64_u32_clamped(vu32 s0, vu32 s1, vpair s2, vi32 *carry)
{
    vpair wrapped = v_mad_u64_u32(s0, s1, s2, carry);
    return (vpair){wrapped.low | (vu32)*carry, wrapped.high | (vu32)*carry};
}

static inline vpair v_mad_i64_i32_clamped(vi32 s0, vi32 s1, vpair s2, vi32 *sign)
{
    vpair wrapped = v_mad_i64_i32(s0, s1, s2, sign);
    return choose_pair(*sign == (vi32)wrapped.high >> 31, wrapped,
                       (vpair){(vu32) ~*sign, (vu32)(*sign ^ INT32_MAX)});
}

static inline vu32 v_sad_u8_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return v_add_u32_clamped(v_sad_u8(s0, s1, splat(0)), s2);
}

static inline vu32 v_sad_hi_u8_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return v_add_u32_clamped(v_sad_hi_u8(s0, s1, splat(0)), s2);
}

static inline vu32 v_sad_u16_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return v_add_u32_clamped(v_sad_u16(s0, s1, splat(0)), s2);
}

static inline vu32 v_sad_u32_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return v_add_u32_clamped(v_sad_u32(s0, s1, splat(0)), s2);
}

static inline vu32 v_msad_u8_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return v_add_u32_clamped(v_msad_u8(s0, s1, splat(0)), s2);
}

static inline vu32 v_dot4_u32_u8_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return v_add_u32_clamped(v_dot4_u32_u8(s0, s1, splat(0)), s2);
}

static inline vu32 v_dot8_u32_u4_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return v_add_u32_clamped(v_dot8_u32_u4(s0, s1, splat(0)), s2);
}

static inline vu32 v_mad_u32_u16_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return v_add_u32_clamped(v_mad_u16(s0, s1, splat(0)), s2);
}

static inline vi32 v_dot4_i32_i8_clamped(vu32 s0, vu32 s1, vi32 s2)
{
    return v_add_i32_clamped(v_dot4_i32_i8(s0, s1, splat_i32(0)), s2);
}

static inline vi32 v_dot8_i32_i4_clamped(vu32 s0, vu32 s1, vi32 s2)
{
    return v_add_i32_clamped(v_dot8_i32_i4(s0, s1, splat_i32(0)), s2);
}

static inline vi32 v_mad_i32_i16_clamped(vi32 s0, vi32 s1, vi32 s2)
{
    return v_add_i32_clamped(v_mad_i16(s0, s1, splat_i32(0)), s2);
}

static inline vu32 v_dot2_u32_u16_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return v_mad_u32_u16_clamped(s0 >> 16, s1 >> 16, v_mad_u32_u16_clamped(s0 & 0xffff, s1 & 0xffff, s2));
}

static inline vi32 v_dot2_i32_i16_clamped(vu32 s0, vu32 s1, vi32 s2)
{
    vi32 ignored;
    vpair first = v_mad_i64_i32(sign_extend(s0, 16), sign_extend(s1, 16), extend_i32(s2), &ignored);
    return saturated_signed_sum(first, signed_product((vi32)s0 >> 16, (vi32)s1 >> 16));
}

static inline vu32 v_add_u16_clamped(vu32 s0, vu32 s1)
{
    return saturate_u16(s0 + s1);
}

static inline vu32 v_mad_u16_clamped(vu32 s0, vu32 s1, vu32 s2)
{
    return saturate_u16(v_mad_u16(s0, s1, s2));
}

static inline vi32 v_add_i16_clamped(vi32 s0, vi32 s1)
{
    return saturate_i16(s0 + s1);
}

static inline vi32 v_sub_i16_clamped(vi32 s0, vi32 s1)
{
    return saturate_i16(s0 - s1);
}

static inline vi32 v_mad_i16_clamped(vi32 s0, vi32 s1, vi32 s2)
{
    return saturate_i16(v_mad_i16(s0, s1, s2));
}

static inline vpair v_add_nc_u64_clamped(vpair s0, vpair s1)
{
    return v_add_nc_u64(v_min_u64(s0, (vpair){~s1.low, ~s1.high}), s1);
}

static inline vpair v_sub_nc_u64_clamped(vpair s0, vpair s1)
{
    return v_sub_nc_u64(v_max_u64(s0, s1), s1);
}

static inline vpair v_mad_nc_u64_u32_clamped(vu32 s0, vu32 s1, vpair s2)
{
    return v_add_nc_u64_clamped(unsigned_product(s0, s1), s2);
}

static inline vpair v_mad_nc_i64_i32_clamped(vi32 s0, vi32 s1, vpair s2)
{
    vi32 ignored;
    return v_mad_i64_i32_clamped(s0, s1, s2, &ignored);
}

/* These saturate their sum without the modifier too. */

static inline vu32 v_add_min_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return v_min_u32(v_add_u32_clamped(s0, s1), s2);
}

static inline vi32 v_add_min_i32(vi32 s0, vi32 s1, vi32 s2)
{
    return v_min_i32(v_add_i32_clamped(s0, s1), s2);
}

static inline vu32 v_add_max_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return v_max_u32(v_add_u32_clamped(s0, s1), s2);
}

static inline vi32 v_add_max_i32(vi32 s0, vi32 s1, vi32 s2)
{
    return v_max_i32(v_add_i32_clamped(s0, s1), s2);
}

static inline vu32 v_add_min_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return v_min_u32(v_add_u16_clamped(s0, s1), s2);
}

static inline vi32 v_add_min_i16(vi32 s0, vi32 s1, vi32 s2)
{
    return v_min_i32(v_add_i16_clamped(s0, s1), s2);
}

static inline vu32 v_add_max_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return v_max_u32(v_add_u16_clamped(s0, s1), s2);
}

static inline vi32 v_add_max_i16(vi32 s0, vi32 s1, vi32 s2)
{
    return v_max_i32(v_add_i16_clamped(s0, s1), s2);
}
