/* Small kernels for the tests of queues. They run on gfx90a, gfx942 and gfx950 alike. */
#pragma once

#include <stdint.h>

#include "queue_rig.h"

/* What `record_state` leaves for each wave, in the order in which they ran. */
struct wave_record {
    uint32_t sgpr[24];
    uint64_t exec, flat_scratch;
    uint32_t mode, hw_id;
    uint32_t unused[34];
    uint32_t v0[64];
};

/* At RIG_RECORDS. */
struct wave_records {
    uint32_t count;
    uint32_t unused[127];
    struct wave_record waves[];
};

static inline struct wave_records *records(void)
{
    return (struct wave_records *)(rig.memory + (RIG_RECORDS - RIG_BASE));
}

/* clang-format off */
static const uint32_t record_state[] = {
    0xbe98017e,             /* s_mov_b64 s[24:25], exec */
    0xbe9a0066,             /* s_mov_b32 s26, flat_scratch_lo */
    0xbe9b0067,             /* s_mov_b32 s27, flat_scratch_hi */
    0xb89cf801,             /* s_getreg_b32 s28, hwreg(HW_REG_MODE) */
    0xb89df804,             /* s_getreg_b32 s29, hwreg(HW_REG_HW_ID) */
    0xbea800ff, 0x10800000, /* s_mov_b32 s40, 0x10800000 */
    0xbea90080,             /* s_mov_b32 s41, 0 */
    0xbeaa0081,             /* s_mov_b32 s42, 1 */
    0xc20b0a94, 0x00000000, /* s_atomic_add s42, s[40:41], 0x0 glc */
    0xbf8cc07f,             /* s_waitcnt lgkmcnt(0) */
    0x8e2a892a,             /* s_lshl_b32 s42, s42, 9 */
    0x80282a28,             /* s_add_u32 s40, s40, s42 */
    0xc04a0014, 0x00000200, /* s_store_dwordx4 s[0:3], s[40:41], 0x200 */
    0xc04a0114, 0x00000210, /* s_store_dwordx4 s[4:7], s[40:41], 0x210 */
    0xc04a0214, 0x00000220, /* s_store_dwordx4 s[8:11], s[40:41], 0x220 */
    0xc04a0314, 0x00000230, /* s_store_dwordx4 s[12:15], s[40:41], 0x230 */
    0xc04a0414, 0x00000240, /* s_store_dwordx4 s[16:19], s[40:41], 0x240 */
    0xc04a0514, 0x00000250, /* s_store_dwordx4 s[20:23], s[40:41], 0x250 */
    0xc04a0614, 0x00000260, /* s_store_dwordx4 s[24:27], s[40:41], 0x260 */
    0xc04a0714, 0x00000270, /* s_store_dwordx4 s[28:31], s[40:41], 0x270 */
    0xd28c0001, 0x000100c1, /* v_mbcnt_lo_u32_b32 v1, -1, 0 */
    0xd28d0001, 0x000202c1, /* v_mbcnt_hi_u32_b32 v1, -1, v1 */
    0x24020282,             /* v_lshlrev_b32_e32 v1, 2, v1 */
    0xdc708300, 0x00280001, /* global_store_dword v1, v0, s[40:41] offset:768 */
    0xbf810000,             /* s_endpgm */
};

/* The rest find a struct meeting at s[0:1]. */
struct meeting {
    _Atomic uint32_t arrived, expected, noise;
};

/* Each wave counts itself, and then spins until enough have. */
static const uint32_t meet[] = {
    0xbefe0181,             /* s_mov_b64 exec, 1 */
    0x7e020280,             /* v_mov_b32_e32 v1, 0 */
    0x7e040281,             /* v_mov_b32_e32 v2, 1 */
    0xdd088000, 0x00000201, /* global_atomic_add v1, v2, s[0:1] */
    0xdc558000, 0x04000001, /* global_load_dwordx2 v[4:5], v1, s[0:1] sc0 */
    0xbf8c0f70,             /* s_waitcnt vmcnt(0) */
    0x7d920b04,             /* v_cmp_lt_u32_e32 vcc, v4, v5 */
    0xbf87fffb,             /* s_cbranch_vccnz -5 */
    0xbf810000,             /* s_endpgm */
};

/* The same, but it changes memory as it waits, so it does not look like a spin. */
static const uint32_t meet_noisily[] = {
    0xbefe0181,             /* s_mov_b64 exec, 1 */
    0x7e020280,             /* v_mov_b32_e32 v1, 0 */
    0x7e040281,             /* v_mov_b32_e32 v2, 1 */
    0xdd088000, 0x00000201, /* global_atomic_add v1, v2, s[0:1] */
    0xdd098008, 0x03000201, /* global_atomic_add v3, v1, v2, s[0:1] offset:8 sc0 */
    0xdc558000, 0x04000001, /* global_load_dwordx2 v[4:5], v1, s[0:1] sc0 */
    0xbf8c0f70,             /* s_waitcnt vmcnt(0) */
    0x7d920b04,             /* v_cmp_lt_u32_e32 vcc, v4, v5 */
    0xbf87fff9,             /* s_cbranch_vccnz -7 */
    0xbf810000,             /* s_endpgm */
};

/* Waves other than the first end at once. It passes two barriers, and sends the interrupt 0x1a5. */
static const uint32_t outlive_and_interrupt[] = {
    0x7e100500,             /* v_readfirstlane_b32 s8, v0 */
    0xbf068008,             /* s_cmp_eq_u32 s8, 0 */
    0xbf840005,             /* s_cbranch_scc0 5 */
    0xbf8a0000,             /* s_barrier */
    0xbf8a0000,             /* s_barrier */
    0xb07c01a5,             /* s_movk_i32 m0, 0x1a5 */
    0xbf800000,             /* s_nop 0 */
    0xbf900001,             /* s_sendmsg sendmsg(MSG_INTERRUPT) */
    0xbf810000,             /* s_endpgm */
};
/* clang-format on */
