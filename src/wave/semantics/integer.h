/* The arithmetic of 32- and 64-bit integer vector instructions. */
#pragma once

#include "wave/simd/simd.h"

static inline vu32 v_mov_b32(vu32 s0)
{
    return s0;
}

static inline vpair v_mov_b64(vpair s0)
{
    return s0;
}

static inline vu32 v_cndmask_b32(vu32 s0, vu32 s1, vi32 condition)
{
    return choose(condition, s1, s0);
}

/* Bits */

static inline vu32 v_not_b32(vu32 s0)
{
    return ~s0;
}

static inline vu32 v_and_b32(vu32 s0, vu32 s1)
{
    return s0 & s1;
}

static inline vu32 v_or_b32(vu32 s0, vu32 s1)
{
    return s0 | s1;
}

static inline vu32 v_xor_b32(vu32 s0, vu32 s1)
{
    return s0 ^ s1;
}

static inline vu32 v_xnor_b32(vu32 s0, vu32 s1)
{
    return ~(s0 ^ s1);
}

static inline vu32 v_xor3_b32(vu32 s0, vu32 s1, vu32 s2)
{
    return s0 ^ s1 ^ s2;
}

static inline vu32 v_or3_b32(vu32 s0, vu32 s1, vu32 s2)
{
    return s0 | s1 | s2;
}

static inline vu32 v_and_or_b32(vu32 s0, vu32 s1, vu32 s2)
{
    return (s0 & s1) | s2;
}

static inline vu32 v_bfi_b32(vu32 s0, vu32 s1, vu32 s2)
{
    return (s0 & s1) | (~s0 & s2);
}

/* Each result bit is bit {S0, S1, S2} of the table. */
ALWAYS_INLINE vu32 by_truth_table(vu32 s0, vu32 s1, vu32 s2, uint32_t table)
{
    vu32 by_s2[4];
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++)
        by_s2[i] = v_bfi_b32(s2, splat(-(table >> (2 * i + 1) & 1)), splat(-(table >> (2 * i) & 1)));
    return v_bfi_b32(s0, v_bfi_b32(s1, by_s2[3], by_s2[2]), v_bfi_b32(s1, by_s2[1], by_s2[0]));
}

static inline vu32 swap_bit_groups(vu32 value, unsigned width, uint32_t lower_groups)
{
    return (value & lower_groups) << width | (value >> width & lower_groups);
}

static inline vu32 v_bfrev_b32(vu32 s0)
{
    s0 = swap_bit_groups(swap_bit_groups(s0, 1, 0x55555555), 2, 0x33333333);
    s0 = swap_bit_groups(swap_bit_groups(s0, 4, 0x0f0f0f0f), 8, 0x00ff00ff);
    return swap_bit_groups(s0, 16, 0x0000ffff);
}

/* D = the ones in S0, plus S1 */
static inline vu32 v_bcnt_u32_b32(vu32 s0, vu32 s1)
{
    s0 -= s0 >> 1 & 0x55555555;
    s0 = (s0 & 0x33333333) + (s0 >> 2 & 0x33333333);
    return (((s0 + (s0 >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24) + s1;
}

/* The searches give -1 when they find nothing. */
static inline vu32 v_ffbh_u32(vu32 s0)
{
    vu32 filled = s0;
    for (unsigned shift = 1; shift < 32; shift *= 2)
        filled |= filled >> shift;
    return v_bcnt_u32_b32(~filled, splat(0)) | (vu32)(s0 == 0);
}

static inline vi32 v_ffbh_i32(vi32 s0)
{
    return (vi32)v_ffbh_u32((vu32)(s0 ^ s0 >> 31));
}

static inline vu32 v_ffbl_b32(vu32 s0)
{
    return v_bcnt_u32_b32(~s0 & (s0 - 1), splat(0)) | (vu32)(s0 == 0);
}

/* One step of a linear feedback shift register. */
static inline vu32 v_prng_b32(vu32 s0)
{
    return s0 << 1 ^ ((vu32)((vi32)s0 >> 31) & 197);
}

/* Shifts and fields */

static inline vu32 v_lshlrev_b32(vu32 s0, vu32 s1)
{
    return s1 << (s0 & 31);
}

static inline vu32 v_lshrrev_b32(vu32 s0, vu32 s1)
{
    return s1 >> (s0 & 31);
}

static inline vi32 v_ashrrev_i32(vu32 s0, vi32 s1)
{
    return s1 >> (vi32)(s0 & 31);
}

static inline vu32 v_lshl_or_b32(vu32 s0, vu32 s1, vu32 s2)
{
    return s0 << (s1 & 31) | s2;
}

/* D = S0[4:0] ones, shifted left by S1[4:0] */
static inline vu32 v_bfm_b32(vu32 s0, vu32 s1)
{
    return ((splat(1) << (s0 & 31)) - 1) << (s1 & 31);
}

/* D = the S2[4:0] bits of S0 that start at bit S1[4:0] */
static inline vu32 v_bfe_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return s0 >> (s1 & 31) & v_bfm_b32(s2, splat(0));
}

static inline vi32 v_bfe_i32(vi32 s0, vu32 s1, vu32 s2)
{
    vu32 spare = -s2 & 31;
    return v_ashrrev_i32(spare, (vi32)((vu32)v_ashrrev_i32(s1, s0) << spare)) & ((s2 & 31) != 0);
}

/* D = {S0, S1} >> S2[4:0] */
static inline vu32 v_alignbit_b32(vu32 s0, vu32 s1, vu32 s2)
{
    return s0 << 1 << (~s2 & 31) | s1 >> (s2 & 31);
}

static inline vu32 v_alignbyte_b32(vu32 s0, vu32 s1, vu32 s2)
{
    return v_alignbit_b32(s0, s1, s2 << 3);
}

/* Each byte of S2 picks: 0-7 a byte of {S0, S1}, 8-11 the sign of one of its words, 12 zero, more 0xff. */
static inline vu32 v_perm_b32(vu32 s0, vu32 s1, vu32 s2)
{
    vu32 result = {0};
#pragma GCC unroll 4
    for (unsigned shift = 0; shift < 32; shift += 8) {
        vi32 selector = (vi32)(s2 >> shift & 0xff);
        vu32 byte = v_lshrrev_b32((vu32)selector << 3, choose(selector > 3, s0, s1));
        if (any(selector > 7)) {
            vi32 sign = (vi32)v_lshlrev_b32((vu32)~selector << 4, choose(selector > 9, s0, s1)) >> 31;
            byte = choose(selector > 7, (vu32)choose_i32(selector > 11, selector > 12, sign), byte);
        }
        result |= (byte & 0xff) << shift;
    }
    return result;
}

static inline vpair choose_pair(vi32 condition, vpair yes, vpair no)
{
    return (vpair){choose(condition, yes.low, no.low), choose(condition, yes.high, no.high)};
}

static inline vpair shift_pair_left(vpair value, vu32 count)
{
    return (vpair){value.low << count, value.high << count | value.low >> 1 >> (31 - count)};
}

static inline vpair v_lshlrev_b64(vu32 s0, vpair s1)
{
    vpair shifted = shift_pair_left(s1, s0 & 31);
    return choose_pair((s0 & 32) != 0, (vpair){splat(0), shifted.low}, shifted);
}

static inline vpair v_lshrrev_b64(vu32 s0, vpair s1)
{
    vpair shifted = {v_alignbit_b32(s1.high, s1.low, s0), v_lshrrev_b32(s0, s1.high)};
    return choose_pair((s0 & 32) != 0, (vpair){shifted.high, splat(0)}, shifted);
}

static inline vpair v_ashrrev_i64(vu32 s0, vpair s1)
{
    vpair shifted = {v_alignbit_b32(s1.high, s1.low, s0), (vu32)v_ashrrev_i32(s0, (vi32)s1.high)};
    return choose_pair((s0 & 32) != 0, (vpair){shifted.high, (vu32)((vi32)s1.high >> 31)}, shifted);
}

/* Sums */

static inline vu32 v_add_u32(vu32 s0, vu32 s1)
{
    return s0 + s1;
}

static inline vu32 v_sub_u32(vu32 s0, vu32 s1)
{
    return s0 - s1;
}

static inline vu32 v_subrev_u32(vu32 s0, vu32 s1)
{
    return s1 - s0;
}

static inline vi32 v_add_i32(vi32 s0, vi32 s1)
{
    return (vi32)((vu32)s0 + (vu32)s1);
}

static inline vi32 v_sub_i32(vi32 s0, vi32 s1)
{
    return (vi32)((vu32)s0 - (vu32)s1);
}

static inline vu32 v_add3_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return s0 + s1 + s2;
}

static inline vu32 v_xad_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return (s0 ^ s1) + s2;
}

static inline vu32 v_lshl_add_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return (s0 << (s1 & 31)) + s2;
}

static inline vu32 v_add_lshl_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return (s0 + s1) << (s2 & 31);
}

static inline vu32 v_add_co_u32(vu32 s0, vu32 s1, vi32 *carry)
{
    *carry = s0 + s1 < s0;
    return s0 + s1;
}

static inline vu32 v_sub_co_u32(vu32 s0, vu32 s1, vi32 *borrow)
{
    *borrow = s1 > s0;
    return s0 - s1;
}

static inline vu32 v_subrev_co_u32(vu32 s0, vu32 s1, vi32 *borrow)
{
    return v_sub_co_u32(s1, s0, borrow);
}

/* A set lane of a mask is -1. */
static inline vu32 v_addc_co_u32(vu32 s0, vu32 s1, vi32 carry_in, vi32 *carry)
{
    vu32 sum = s0 + s1 - (vu32)carry_in;
    *carry = (vi32)((s0 & s1) | ((s0 | s1) & ~sum)) >> 31;
    return sum;
}

static inline vu32 v_subb_co_u32(vu32 s0, vu32 s1, vi32 borrow_in, vi32 *borrow)
{
    vu32 difference = s0 - s1 + (vu32)borrow_in;
    *borrow = (vi32)((~s0 & s1) | ((~s0 | s1) & difference)) >> 31;
    return difference;
}

static inline vu32 v_subbrev_co_u32(vu32 s0, vu32 s1, vi32 borrow_in, vi32 *borrow)
{
    return v_subb_co_u32(s1, s0, borrow_in, borrow);
}

static inline vpair add_pairs(vpair a, vpair b, vi32 *carry)
{
    vi32 middle;
    vu32 low = v_add_co_u32(a.low, b.low, &middle);
    return (vpair){low, v_addc_co_u32(a.high, b.high, middle, carry)};
}

/* D = (S0 << S1[2:0]) + S2, where a count above 4 acts as 0. */
static inline vpair v_lshl_add_u64(vpair s0, vu32 s1, vpair s2)
{
    vi32 ignored;
    return add_pairs(shift_pair_left(s0, s1 & 7 & (vu32)((s1 & 7) <= 4)), s2, &ignored);
}

/* Products */

static inline vu32 odd_lanes_down(vu32 value)
{
    return (vu32)((vu64)value >> 32);
}

static inline vpair unsigned_product(vu32 a, vu32 b)
{
    return split_dwords(mul_even_u32(a, b), mul_even_u32(odd_lanes_down(a), odd_lanes_down(b)));
}

static inline vpair signed_product(vi32 a, vi32 b)
{
    return split_dwords(mul_even_i32(a, b),
                        mul_even_i32((vi32)odd_lanes_down((vu32)a), (vi32)odd_lanes_down((vu32)b)));
}

/* The low `width` bits as a signed number. */
static inline vi32 sign_extend(vu32 value, unsigned width)
{
    return (vi32)(value << (32 - width)) >> (32 - width);
}

static inline vu32 v_mul_lo_u32(vu32 s0, vu32 s1)
{
    return s0 * s1;
}

static inline vu32 v_mul_hi_u32(vu32 s0, vu32 s1)
{
    return unsigned_product(s0, s1).high;
}

static inline vi32 v_mul_hi_i32(vi32 s0, vi32 s1)
{
    return (vi32)signed_product(s0, s1).high;
}

static inline vu32 v_mul_u32_u24(vu32 s0, vu32 s1)
{
    return (s0 & 0xffffff) * (s1 & 0xffffff);
}

static inline vi32 v_mul_i32_i24(vi32 s0, vi32 s1)
{
    return (vi32)((vu32)sign_extend((vu32)s0, 24) * (vu32)sign_extend((vu32)s1, 24));
}

static inline vu32 v_mul_hi_u32_u24(vu32 s0, vu32 s1)
{
    return v_mul_hi_u32(s0 & 0xffffff, s1 & 0xffffff);
}

static inline vi32 v_mul_hi_i32_i24(vi32 s0, vi32 s1)
{
    return v_mul_hi_i32(sign_extend((vu32)s0, 24), sign_extend((vu32)s1, 24));
}

static inline vu32 v_mad_u32_u24(vu32 s0, vu32 s1, vu32 s2)
{
    return v_mul_u32_u24(s0, s1) + s2;
}

static inline vi32 v_mad_i32_i24(vi32 s0, vi32 s1, vi32 s2)
{
    return v_add_i32(v_mul_i32_i24(s0, s1), s2);
}

/* {carry, D} = S0 * S1 + S2, in 65 bits */
static inline vpair v_mad_u64_u32(vu32 s0, vu32 s1, vpair s2, vi32 *carry)
{
    return add_pairs(unsigned_product(s0, s1), s2, carry);
}

static inline vpair v_mad_i64_i32(vi32 s0, vi32 s1, vpair s2, vi32 *sign)
{
    vpair product = signed_product(s0, s1), sum = add_pairs(product, s2, sign);
    *sign ^= (vi32)(product.high ^ s2.high) >> 31;
    return sum;
}

static inline vu32 v_mad_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return s0 * s1 + s2;
}

static inline vpair v_add_nc_u64(vpair s0, vpair s1)
{
    vi32 ignored;
    return add_pairs(s0, s1, &ignored);
}

static inline vpair v_sub_nc_u64(vpair s0, vpair s1)
{
    return (vpair){s0.low - s1.low, s0.high - s1.high + (vu32)(s0.low < s1.low)};
}

static inline vpair v_mul_u64(vpair s0, vpair s1)
{
    vpair product = unsigned_product(s0.low, s1.low);
    return (vpair){product.low, product.high + s0.low * s1.high + s0.high * s1.low};
}

static inline vpair v_mad_nc_u64_u32(vu32 s0, vu32 s1, vpair s2)
{
    return v_add_nc_u64(unsigned_product(s0, s1), s2);
}

static inline vpair v_mad_nc_i64_i32(vi32 s0, vi32 s1, vpair s2)
{
    return v_add_nc_u64(signed_product(s0, s1), s2);
}

/* Order */

/* `flip` is the sign bit for signed numbers, and 0 for others. */
static inline vpair pair_by_order(vpair a, vpair b, uint32_t flip, vpair if_less, vpair otherwise)
{
    vi32 is_less = choose_i32(a.high == b.high, a.low < b.low, (a.high ^ flip) < (b.high ^ flip));
    return (vpair){choose(is_less, if_less.low, otherwise.low),
                   choose(is_less, if_less.high, otherwise.high)};
}

static inline vpair v_min_u64(vpair s0, vpair s1)
{
    return pair_by_order(s0, s1, 0, s0, s1);
}

static inline vpair v_min_i64(vpair s0, vpair s1)
{
    return pair_by_order(s0, s1, 1U << 31, s0, s1);
}

static inline vpair v_max_u64(vpair s0, vpair s1)
{
    return pair_by_order(s0, s1, 0, s1, s0);
}

static inline vpair v_max_i64(vpair s0, vpair s1)
{
    return pair_by_order(s0, s1, 1U << 31, s1, s0);
}

static inline vu32 v_min_u32(vu32 s0, vu32 s1)
{
    return min_u32(s0, s1);
}

static inline vu32 v_max_u32(vu32 s0, vu32 s1)
{
    return max_u32(s0, s1);
}

static inline vi32 v_min_i32(vi32 s0, vi32 s1)
{
    return min_i32(s0, s1);
}

static inline vi32 v_max_i32(vi32 s0, vi32 s1)
{
    return max_i32(s0, s1);
}

static inline vu32 v_min3_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return min_u32(min_u32(s0, s1), s2);
}

static inline vu32 v_max3_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return max_u32(max_u32(s0, s1), s2);
}

static inline vu32 v_med3_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return max_u32(min_u32(s0, s1), min_u32(max_u32(s0, s1), s2));
}

static inline vu32 v_maxmin_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return v_min_u32(v_max_u32(s0, s1), s2);
}

static inline vu32 v_minmax_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return v_max_u32(v_min_u32(s0, s1), s2);
}

static inline vi32 v_maxmin_i32(vi32 s0, vi32 s1, vi32 s2)
{
    return v_min_i32(v_max_i32(s0, s1), s2);
}

static inline vi32 v_minmax_i32(vi32 s0, vi32 s1, vi32 s2)
{
    return v_max_i32(v_min_i32(s0, s1), s2);
}

static inline vi32 v_min3_i32(vi32 s0, vi32 s1, vi32 s2)
{
    return min_i32(min_i32(s0, s1), s2);
}

static inline vi32 v_max3_i32(vi32 s0, vi32 s1, vi32 s2)
{
    return max_i32(max_i32(s0, s1), s2);
}

static inline vi32 v_med3_i32(vi32 s0, vi32 s1, vi32 s2)
{
    return max_i32(min_i32(s0, s1), min_i32(max_i32(s0, s1), s2));
}

/* Video */

static inline vu32 distance(vu32 a, vu32 b)
{
    return max_u32(a, b) - min_u32(a, b);
}

static inline vu32 v_sad_u32(vu32 s0, vu32 s1, vu32 s2)
{
    return distance(s0, s1) + s2;
}

static inline vu32 v_sad_u16(vu32 s0, vu32 s1, vu32 s2)
{
    return distance(s0 & 0xffff, s1 & 0xffff) + distance(s0 >> 16, s1 >> 16) + s2;
}

static inline vu32 v_sad_u8(vu32 s0, vu32 s1, vu32 s2)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        s2 += distance(s0 >> shift & 0xff, s1 >> shift & 0xff);
    return s2;
}

static inline vu32 v_sad_hi_u8(vu32 s0, vu32 s1, vu32 s2)
{
    return (v_sad_u8(s0, s1, splat(0)) << 16) + s2;
}

/* Bytes of S1 that are zero are left out. */
static inline vu32 v_msad_u8(vu32 s0, vu32 s1, vu32 s2)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        s0 &= ~((vu32)((s1 >> shift & 0xff) == 0) & 0xffU << shift);
    return v_sad_u8(s0, s1, s2);
}

/* The average of each byte, rounded up where that byte of S2 is odd. */
static inline vu32 v_lerp_u8(vu32 s0, vu32 s1, vu32 s2)
{
    return (s0 & s1) + ((s0 ^ s1) >> 1 & 0x7f7f7f7f) + ((s0 ^ s1) & s2 & 0x01010101);
}
