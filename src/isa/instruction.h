/* One decoded instruction, in terms that do not depend on the target's bit layout. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "isa/opcodes.h"

#define MG_INSTRUCTION_MAX_BYTES 16

enum mg_format {
    MG_FORMAT_SOP1,
    MG_FORMAT_SOP2,
    MG_FORMAT_SOPK,
    MG_FORMAT_SOPC,
    MG_FORMAT_SOPP,
    MG_FORMAT_SMEM,
    MG_FORMAT_VOP1,
    MG_FORMAT_VOP2,
    MG_FORMAT_VOPC,
    MG_FORMAT_VOP3,
    MG_FORMAT_VOP3P,
    MG_FORMAT_VOP3PX2, /* A load of scales and the matrix product that they are for, as one. */
    MG_FORMAT_VOPD,    /* Two vector instructions as one. */
    MG_FORMAT_VINTERP,
    MG_FORMAT_DS,
    MG_FORMAT_FLAT,
    MG_FORMAT_GLOBAL,
    MG_FORMAT_SCRATCH,
    MG_FORMAT_MUBUF,
    MG_FORMAT_MTBUF,
    MG_FORMAT_MIMG,
    MG_FORMAT_COUNT,
};

/* Scalar registers with a fixed job, by their index in a wave's scalar file. On RDNA, 102 to 105 are
 * ordinary ones, and M0 and NULL have these numbers although its encodings swap them. */
enum {
    MG_SGPR_FLAT_SCRATCH = 102,
    MG_SGPR_XNACK_MASK = 104,
    MG_SGPR_VCC = 106,
    MG_SGPR_TTMP = 108,
    MG_SGPR_M0 = 124,
    MG_SGPR_NULL = 125,
    MG_SGPR_EXEC = 126,
    MG_SGPR_COUNT = 128,
};

/* AccVGPRs follow the VGPRs in one index space, where gfx1250 has more VGPRs. */
enum {
    MG_VGPR_FIRST_ACC = 256,
    MG_VGPR_COUNT = 1024,
};

/* Read-only sources, by their operand code. */
enum {
    MG_SPECIAL_FLAT_SCRATCH_BASE_LO = 230,
    MG_SPECIAL_FLAT_SCRATCH_BASE_HI = 231,
    MG_SPECIAL_SHARED_BASE = 235,
    MG_SPECIAL_SHARED_LIMIT = 236,
    MG_SPECIAL_PRIVATE_BASE = 237,
    MG_SPECIAL_PRIVATE_LIMIT = 238,
    MG_SPECIAL_POPS_EXITING_WAVE_ID = 239,
    MG_SPECIAL_VCCZ = 251,
    MG_SPECIAL_EXECZ = 252,
    MG_SPECIAL_SCC = 253,
    MG_SPECIAL_LDS_DIRECT = 254,
};

enum mg_operand_kind {
    MG_OPERAND_NONE,
    MG_OPERAND_SGPR,
    MG_OPERAND_VGPR,
    MG_OPERAND_INLINE,  /* `index` is the operand code. */
    MG_OPERAND_LITERAL, /* Also the K of v_fmamk and v_fmaak, and the simm16 of SOPK. */
    MG_OPERAND_SPECIAL,
};

struct mg_operand {
    uint8_t kind;   /* enum mg_operand_kind */
    uint8_t dwords; /* Registers that it spans. */
    uint16_t index;
    uint64_t value; /* Of a constant: its bits as the operand's type sees them. */
};

enum mg_sdwa_select {
    MG_SDWA_BYTE_0,
    MG_SDWA_BYTE_1,
    MG_SDWA_BYTE_2,
    MG_SDWA_BYTE_3,
    MG_SDWA_WORD_0,
    MG_SDWA_WORD_1,
    MG_SDWA_DWORD,
};

enum mg_sdwa_unused {
    MG_SDWA_PAD,
    MG_SDWA_SIGN_EXTEND,
    MG_SDWA_PRESERVE,
};

/* Implied operands are filled in like written ones: the VCC of the short vector encodings, and the
 * destination as last source under READS_DST. A compare's result is in `dst`, a carry-out in `sdst`. */
struct mg_instruction {
    enum mg_op op;
    enum mg_target target;
    enum mg_format format; /* The encoding used: VOP3 for the long form of a VOP1, VOP2 or VOPC. */
    uint8_t size;
    uint8_t lanes; /* Of the wave that it was decoded for. */
    struct mg_operand dst;
    struct mg_operand sdst;
    struct mg_operand src[3]; /* For memory instructions, the data. */
    uint16_t simm16;          /* SOPP and SOPK; also of s_set_gpr_idx_on, s_atc_probe and v_interp. */

    /* Bit n belongs to src[n], in every encoding that has the modifier. Bit 3 of op_sel is for dst.
     * The halves that RDNA's short encodings name are in op_sel too. */
    uint8_t abs, neg, neg_hi, op_sel, op_sel_hi;
    uint8_t omod;
    bool clamp;
    uint8_t truth_table; /* v_bitop3 */

    struct {
        bool present, bound_control;
        bool fetch_inactive;
        bool is_dpp8; /* `control` has three bits for each lane of eight, to name its source. */
        uint32_t control;
        uint8_t row_mask, bank_mask;
    } dpp;

    struct {
        bool present;
        uint8_t sign_extend; /* Bit n belongs to src[n]. */
        uint8_t src_select[2], dst_select, dst_unused;
    } sdwa;

    /* VOPD: the second instruction. Both read their sources before either writes. */
    struct {
        enum mg_op op;
        struct mg_operand dst, src[3];
        uint8_t neg, truth_table;
        bool is_vopd3;
    } dual;

    struct {
        uint8_t cbsz, abid, blgp;
        struct mg_operand scale[2]; /* v_mfma_scale, whose byte selectors are op_sel and op_sel_hi. */
        uint8_t scale_formats[2];   /* This and the rest are of gfx1250's WMMA, with bit n for source n. */
        uint8_t scale_rows;         /* The scales are in lanes 16 to 31. */
        uint8_t reuses;
    } matrix;

    struct {
        struct mg_operand vaddr;   /* NONE when off. */
        struct mg_operand sbase;   /* saddr, SMEM's sbase or the buffer resource. NONE when off. */
        struct mg_operand soffset; /* SMEM and buffers. NONE when off. */
        int32_t offset;            /* For DS, all 16 bits: offset1 << 8 | offset0. */
        bool has_offset;           /* SMEM: an offset is encoded, even if it is 0. */
        bool offen, idxen, to_lds, gds, tfe;
        /* gfx90a's glc, scc and slc, or RDNA's glc, dlc and slc. An atomic has a dst if it returns. */
        bool sc0, sc1, nt;
        uint8_t scope, hint; /* GFX12's fields, which also set those three as gfx942 would have them. */
        bool nv, scales_offset;
        uint8_t data_format, number_format;
    } memory;

    struct {
        struct mg_operand sampler;
        uint8_t dmask;
        uint8_t dimension;
        uint8_t more_addresses[4]; /* RDNA: the VGPRs after vaddr, where they are `scattered`. */
        uint8_t address_fields; /* How many registers can be named then. The last starts a run of the rest. */
        bool unorm, da, a16, lwe, d16, r128, scattered;
    } image;
};

/* The VGPR that has dword n of an image instruction's address. */
unsigned mg_isa_image_address(const struct mg_instruction *instruction, unsigned n);

/* Decodes the instruction at `code`. Returns false, with op set to MG_OP_INVALID, when the bytes are no
 * instruction of the target or `available` cuts it short. Safe to call from any thread. */
bool mg_isa_decode_for_wave(enum mg_target target, unsigned lanes, const void *code, size_t available,
                            struct mg_instruction *instruction);

static inline bool mg_isa_decode(enum mg_target target, const void *code, size_t available,
                                 struct mg_instruction *instruction)
{
    return mg_isa_decode_for_wave(target, mg_isa_usual_lanes(target), code, available, instruction);
}

/* Gives the VGPR operands the high bits of their numbers: two each for dst, src0, src1 and src2, from bit 0
 * up. */
void mg_isa_extend_vgprs(struct mg_instruction *instruction, unsigned msbs);

/* What those bits are once the instruction has run, as far as its code tells. */
uint8_t mg_isa_msbs_after(const struct mg_instruction *instruction, uint8_t msbs);

/* The second instruction of a VOPD, as if it stood alone. */
struct mg_instruction mg_isa_second_of_dual(const struct mg_instruction *instruction);

/* Of source n of one of GFX12's WMMAs. NONE for a reserved format. */
enum mg_type mg_isa_wmma_source_type(const struct mg_instruction *instruction, unsigned n);

/* RDNA's number for a buffer's format, as CDNA's two: number format << 4 | data format. 0 if invalid. */
unsigned mg_isa_split_buffer_format(unsigned format);

/* Whether DPP permutes source n. */
static inline bool mg_isa_is_permuted(const struct mg_instruction *instruction, unsigned n)
{
    uint64_t reversed =
        MG_OP_FLAG_REVERSED |
        (mg_isa_features(instruction->target)->dpp_reverses_shifts ? MG_OP_FLAG_REVERSED_ON_CDNA : 0);
    return instruction->dpp.present && n == (mg_isa_op_info(instruction->op)->flags & reversed ? 1 : 0);
}
