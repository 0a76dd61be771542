/* The arithmetic of scalar instructions. Those that leave SCC alone do not touch `scc`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* Most bit operations set SCC when their result is not zero. */
static inline uint32_t tested32(uint32_t result, bool *scc)
{
    *scc = result != 0;
    return result;
}

static inline uint64_t tested64(uint64_t result, bool *scc)
{
    *scc = result != 0;
    return result;
}

/* SCC says that the exact result does not fit. */
static inline uint32_t with_carry(uint64_t exact, bool *scc)
{
    *scc = exact >> 32 != 0;
    return (uint32_t)exact;
}

static inline int32_t with_overflow(int64_t exact, bool *scc)
{
    *scc = exact != (int32_t)exact;
    return (int32_t)exact;
}

static inline uint32_t s_add_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    return with_carry((uint64_t)s0 + s1, scc);
}

static inline uint32_t s_sub_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    return with_carry((uint64_t)s0 - s1, scc);
}

static inline uint32_t s_addc_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    return with_carry((uint64_t)s0 + s1 + *scc, scc);
}

static inline uint32_t s_subb_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    return with_carry((uint64_t)s0 - s1 - *scc, scc);
}

static inline int32_t s_add_i32(int32_t s0, int32_t s1, bool *scc)
{
    return with_overflow((int64_t)s0 + s1, scc);
}

static inline int32_t s_sub_i32(int32_t s0, int32_t s1, bool *scc)
{
    return with_overflow((int64_t)s0 - s1, scc);
}

static inline uint32_t s_lshl1_add_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    return with_carry(((uint64_t)s0 << 1) + s1, scc);
}

static inline uint32_t s_lshl2_add_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    return with_carry(((uint64_t)s0 << 2) + s1, scc);
}

static inline uint32_t s_lshl3_add_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    return with_carry(((uint64_t)s0 << 3) + s1, scc);
}

static inline uint32_t s_lshl4_add_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    return with_carry(((uint64_t)s0 << 4) + s1, scc);
}

static inline int32_t s_min_i32(int32_t s0, int32_t s1, bool *scc)
{
    *scc = s0 < s1;
    return *scc ? s0 : s1;
}

static inline int32_t s_max_i32(int32_t s0, int32_t s1, bool *scc)
{
    *scc = s0 >= s1;
    return *scc ? s0 : s1;
}

static inline uint32_t s_min_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    *scc = s0 < s1;
    return *scc ? s0 : s1;
}

static inline uint32_t s_max_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    *scc = s0 >= s1;
    return *scc ? s0 : s1;
}

static inline int32_t s_mul_i32(int32_t s0, int32_t s1, bool *scc MG_UNUSED)
{
    return (int32_t)((uint32_t)s0 * (uint32_t)s1);
}

static inline uint64_t s_add_nc_u64(uint64_t s0, uint64_t s1, bool *scc MG_UNUSED)
{
    return s0 + s1;
}

static inline uint64_t s_sub_nc_u64(uint64_t s0, uint64_t s1, bool *scc MG_UNUSED)
{
    return s0 - s1;
}

static inline uint64_t s_mul_u64(uint64_t s0, uint64_t s1, bool *scc MG_UNUSED)
{
    return s0 * s1;
}

static inline uint32_t s_mul_hi_u32(uint32_t s0, uint32_t s1, bool *scc MG_UNUSED)
{
    return (uint32_t)((uint64_t)s0 * s1 >> 32);
}

static inline int32_t s_mul_hi_i32(int32_t s0, int32_t s1, bool *scc MG_UNUSED)
{
    return (int32_t)((int64_t)s0 * s1 >> 32);
}

static inline int32_t s_abs_i32(int32_t s0, bool *scc)
{
    return (int32_t)tested32(s0 < 0 ? -(uint32_t)s0 : (uint32_t)s0, scc);
}

static inline int32_t s_absdiff_i32(int32_t s0, int32_t s1, bool *scc)
{
    return s_abs_i32((int32_t)((uint32_t)s0 - (uint32_t)s1), scc);
}

static inline uint32_t s_mov_b32(uint32_t s0, bool *scc MG_UNUSED)
{
    return s0;
}

static inline uint32_t s_cselect_b32(uint32_t s0, uint32_t s1, const bool *scc)
{
    return *scc ? s0 : s1;
}

static inline uint32_t s_cmov_b32(uint32_t s0, uint32_t old, const bool *scc)
{
    return *scc ? s0 : old;
}

static inline uint32_t s_not_b32(uint32_t s0, bool *scc)
{
    return tested32(~s0, scc);
}

static inline uint32_t s_and_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(s0 & s1, scc);
}

static inline uint32_t s_or_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(s0 | s1, scc);
}

static inline uint32_t s_xor_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(s0 ^ s1, scc);
}

static inline uint32_t s_andn2_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(s0 & ~s1, scc);
}

static inline uint32_t s_andn1_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return s_andn2_b32(s1, s0, scc);
}

static inline uint32_t s_orn1_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(~s0 | s1, scc);
}

static inline uint32_t s_orn2_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(s0 | ~s1, scc);
}

static inline uint32_t s_nand_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(~(s0 & s1), scc);
}

static inline uint32_t s_nor_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(~(s0 | s1), scc);
}

static inline uint32_t s_xnor_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(~(s0 ^ s1), scc);
}

static inline uint32_t s_lshl_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(s0 << (s1 & 31), scc);
}

static inline uint32_t s_lshr_b32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32(s0 >> (s1 & 31), scc);
}

static inline int32_t s_ashr_i32(int32_t s0, uint32_t s1, bool *scc)
{
    return (int32_t)tested32((uint32_t)(s0 >> (s1 & 31)), scc);
}

static inline uint32_t s_bfm_b32(uint32_t s0, uint32_t s1, bool *scc MG_UNUSED)
{
    return ((1U << (s0 & 31)) - 1) << (s1 & 31);
}

static inline uint32_t s_bitset0_b32(uint32_t s0, uint32_t old, bool *scc MG_UNUSED)
{
    return old & ~(1U << (s0 & 31));
}

static inline uint32_t s_bitset1_b32(uint32_t s0, uint32_t old, bool *scc MG_UNUSED)
{
    return old | 1U << (s0 & 31);
}

static inline uint64_t s_mov_b64(uint64_t s0, bool *scc MG_UNUSED)
{
    return s0;
}

static inline uint64_t s_cselect_b64(uint64_t s0, uint64_t s1, const bool *scc)
{
    return *scc ? s0 : s1;
}

static inline uint64_t s_cmov_b64(uint64_t s0, uint64_t old, const bool *scc)
{
    return *scc ? s0 : old;
}

static inline uint64_t s_not_b64(uint64_t s0, bool *scc)
{
    return tested64(~s0, scc);
}

static inline uint64_t s_and_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(s0 & s1, scc);
}

static inline uint64_t s_or_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(s0 | s1, scc);
}

static inline uint64_t s_xor_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(s0 ^ s1, scc);
}

static inline uint64_t s_andn2_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(s0 & ~s1, scc);
}

static inline uint64_t s_orn2_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(s0 | ~s1, scc);
}

static inline uint64_t s_nand_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(~(s0 & s1), scc);
}

static inline uint64_t s_nor_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(~(s0 | s1), scc);
}

static inline uint64_t s_xnor_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(~(s0 ^ s1), scc);
}

static inline uint64_t s_andn1_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(~s0 & s1, scc);
}

static inline uint64_t s_orn1_b64(uint64_t s0, uint64_t s1, bool *scc)
{
    return tested64(~s0 | s1, scc);
}

static inline uint64_t s_lshl_b64(uint64_t s0, uint32_t s1, bool *scc)
{
    return tested64(s0 << (s1 & 63), scc);
}

static inline uint64_t s_lshr_b64(uint64_t s0, uint32_t s1, bool *scc)
{
    return tested64(s0 >> (s1 & 63), scc);
}

static inline int64_t s_ashr_i64(int64_t s0, uint32_t s1, bool *scc)
{
    return (int64_t)tested64((uint64_t)(s0 >> (s1 & 63)), scc);
}

static inline uint64_t s_bfm_b64(uint32_t s0, uint32_t s1, bool *scc MG_UNUSED)
{
    return ((UINT64_C(1) << (s0 & 63)) - 1) << (s1 & 63);
}

static inline uint64_t s_bitset0_b64(uint32_t s0, uint64_t old, bool *scc MG_UNUSED)
{
    return old & ~(UINT64_C(1) << (s0 & 63));
}

static inline uint64_t s_bitset1_b64(uint32_t s0, uint64_t old, bool *scc MG_UNUSED)
{
    return old | UINT64_C(1) << (s0 & 63);
}

/* The field of `shifted` whose width is in control[22:16]. */
static inline uint64_t unsigned_field(uint64_t shifted, uint32_t control)
{
    unsigned width = control >> 16 & 127;
    return width < 64 ? shifted & ((UINT64_C(1) << width) - 1) : shifted;
}

static inline int64_t signed_field(int64_t shifted, uint32_t control)
{
    unsigned width = control >> 16 & 127;
    return width ? mg_sign_extend((uint64_t)shifted, width < 64 ? width : 64) : 0;
}

static inline uint32_t s_bfe_u32(uint32_t s0, uint32_t s1, bool *scc)
{
    return tested32((uint32_t)unsigned_field(s0 >> (s1 & 31), s1), scc);
}

static inline int32_t s_bfe_i32(int32_t s0, uint32_t s1, bool *scc)
{
    return (int32_t)tested32((uint32_t)signed_field(s0 >> (s1 & 31), s1), scc);
}

static inline uint64_t s_bfe_u64(uint64_t s0, uint32_t s1, bool *scc)
{
    return tested64(unsigned_field(s0 >> (s1 & 63), s1), scc);
}

static inline int64_t s_bfe_i64(int64_t s0, uint32_t s1, bool *scc)
{
    return (int64_t)tested64((uint64_t)signed_field(s0 >> (s1 & 63), s1), scc);
}

static inline uint32_t s_pack_ll_b32_b16(uint32_t s0, uint32_t s1, bool *scc MG_UNUSED)
{
    return s1 << 16 | (s0 & 0xffff);
}

static inline uint32_t s_pack_lh_b32_b16(uint32_t s0, uint32_t s1, bool *scc MG_UNUSED)
{
    return (s1 & 0xffff0000) | (s0 & 0xffff);
}

static inline uint32_t s_pack_hl_b32_b16(uint32_t s0, uint32_t s1, bool *scc MG_UNUSED)
{
    return s0 >> 16 | s1 << 16;
}

static inline uint32_t s_pack_hh_b32_b16(uint32_t s0, uint32_t s1, bool *scc MG_UNUSED)
{
    return (s1 & 0xffff0000) | s0 >> 16;
}

static inline int32_t s_sext_i32_i8(int32_t s0, bool *scc MG_UNUSED)
{
    return (int32_t)mg_sign_extend((uint32_t)s0, 8);
}

static inline int32_t s_sext_i32_i16(int32_t s0, bool *scc MG_UNUSED)
{
    return (int16_t)s0;
}

/* Bit 0 of each group of four says whether the group has any bit set. */
static inline uint64_t any_in_quads(uint64_t bits)
{
    return (bits | bits >> 1 | bits >> 2 | bits >> 3) & 0x1111111111111111;
}

static inline uint64_t s_wqm_b64(uint64_t s0, bool *scc)
{
    return tested64(any_in_quads(s0) * 15, scc);
}

static inline uint32_t s_wqm_b32(uint32_t s0, bool *scc)
{
    return (uint32_t)s_wqm_b64(s0, scc);
}

static inline uint64_t s_quadmask_b64(uint64_t s0, bool *scc)
{
    uint64_t quads = any_in_quads(s0), result = 0;
    for (unsigned i = 0; i < 16; i++)
        result |= (quads >> (4 * i) & 1) << i;
    return tested64(result, scc);
}

static inline uint32_t s_quadmask_b32(uint32_t s0, bool *scc)
{
    return (uint32_t)s_quadmask_b64(s0, scc);
}

static inline uint64_t s_bitreplicate_b64_b32(uint32_t s0, bool *scc MG_UNUSED)
{
    uint64_t result = 0;
    for (unsigned i = 0; i < 32; i++)
        result |= (uint64_t)(s0 >> i & 1) * 3 << (2 * i);
    return result;
}

static inline uint64_t s_brev_b64(uint64_t s0, bool *scc MG_UNUSED)
{
    s0 = (s0 & 0x5555555555555555) << 1 | (s0 >> 1 & 0x5555555555555555);
    s0 = (s0 & 0x3333333333333333) << 2 | (s0 >> 2 & 0x3333333333333333);
    return __builtin_bswap64((s0 & 0x0f0f0f0f0f0f0f0f) << 4 | (s0 >> 4 & 0x0f0f0f0f0f0f0f0f));
}

static inline uint32_t s_brev_b32(uint32_t s0, bool *scc)
{
    return (uint32_t)(s_brev_b64(s0, scc) >> 32);
}

static inline int32_t s_bcnt1_i32_b32(uint32_t s0, bool *scc)
{
    *scc = s0 != 0;
    return __builtin_popcount(s0);
}

static inline int32_t s_bcnt0_i32_b32(uint32_t s0, bool *scc)
{
    return s_bcnt1_i32_b32(~s0, scc);
}

static inline int32_t s_ff1_i32_b32(uint32_t s0, bool *scc MG_UNUSED)
{
    return s0 ? __builtin_ctz(s0) : -1;
}

static inline int32_t s_ff0_i32_b32(uint32_t s0, bool *scc)
{
    return s_ff1_i32_b32(~s0, scc);
}

static inline int32_t s_flbit_i32_b32(uint32_t s0, bool *scc MG_UNUSED)
{
    return s0 ? __builtin_clz(s0) : -1;
}

static inline int32_t s_flbit_i32(int32_t s0, bool *scc)
{
    return s_flbit_i32_b32((uint32_t)(s0 < 0 ? ~s0 : s0), scc);
}

static inline int32_t s_bcnt1_i32_b64(uint64_t s0, bool *scc)
{
    *scc = s0 != 0;
    return __builtin_popcountll(s0);
}

static inline int32_t s_bcnt0_i32_b64(uint64_t s0, bool *scc)
{
    return s_bcnt1_i32_b64(~s0, scc);
}

static inline int32_t s_ff1_i32_b64(uint64_t s0, bool *scc MG_UNUSED)
{
    return s0 ? __builtin_ctzll(s0) : -1;
}

static inline int32_t s_ff0_i32_b64(uint64_t s0, bool *scc)
{
    return s_ff1_i32_b64(~s0, scc);
}

static inline int32_t s_flbit_i32_b64(uint64_t s0, bool *scc MG_UNUSED)
{
    return s0 ? __builtin_clzll(s0) : -1;
}

static inline int32_t s_flbit_i32_i64(int64_t s0, bool *scc)
{
    return s_flbit_i32_b64((uint64_t)(s0 < 0 ? ~s0 : s0), scc);
}

static inline bool s_cmp_eq_i32(int32_t s0, int32_t s1)
{
    return s0 == s1;
}

static inline bool s_cmp_lg_i32(int32_t s0, int32_t s1)
{
    return s0 != s1;
}

static inline bool s_cmp_gt_i32(int32_t s0, int32_t s1)
{
    return s0 > s1;
}

static inline bool s_cmp_ge_i32(int32_t s0, int32_t s1)
{
    return s0 >= s1;
}

static inline bool s_cmp_lt_i32(int32_t s0, int32_t s1)
{
    return s0 < s1;
}

static inline bool s_cmp_le_i32(int32_t s0, int32_t s1)
{
    return s0 <= s1;
}

static inline bool s_cmp_eq_u32(uint32_t s0, uint32_t s1)
{
    return s0 == s1;
}

static inline bool s_cmp_lg_u32(uint32_t s0, uint32_t s1)
{
    return s0 != s1;
}

static inline bool s_cmp_gt_u32(uint32_t s0, uint32_t s1)
{
    return s0 > s1;
}

static inline bool s_cmp_ge_u32(uint32_t s0, uint32_t s1)
{
    return s0 >= s1;
}

static inline bool s_cmp_lt_u32(uint32_t s0, uint32_t s1)
{
    return s0 < s1;
}

static inline bool s_cmp_le_u32(uint32_t s0, uint32_t s1)
{
    return s0 <= s1;
}

static inline bool s_cmp_eq_u64(uint64_t s0, uint64_t s1)
{
    return s0 == s1;
}

static inline bool s_cmp_lg_u64(uint64_t s0, uint64_t s1)
{
    return s0 != s1;
}

static inline bool s_bitcmp1_b32(uint32_t s0, uint32_t s1)
{
    return s0 >> (s1 & 31) & 1;
}

static inline bool s_bitcmp0_b32(uint32_t s0, uint32_t s1)
{
    return !s_bitcmp1_b32(s0, s1);
}

static inline bool s_bitcmp1_b64(uint64_t s0, uint32_t s1)
{
    return s0 >> (s1 & 63) & 1;
}

static inline bool s_bitcmp0_b64(uint64_t s0, uint32_t s1)
{
    return !s_bitcmp1_b64(s0, s1);
}
