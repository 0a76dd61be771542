/* Which unit runs an instruction and which registers it uses, in the terms of the manuals' tables of hazards.
 */
#pragma once

#include "isa/instruction.h"

/* An instruction belongs to several. */
enum mg_class {
    MG_CLASS_SALU = 1 << 0,
    MG_CLASS_VALU = 1 << 1, /* Any but an MFMA. */
    MG_CLASS_VMEM = 1 << 2,
    MG_CLASS_DS = 1 << 3,

    MG_CLASS_TRANSCENDENTAL = 1 << 4,
    MG_CLASS_DOT = 1 << 5,
    MG_CLASS_DPP = 1 << 6,
    MG_CLASS_SHIFTS_RESULT = 1 << 7, /* By op_sel or SDWA, within its register. */
    MG_CLASS_READLANE = 1 << 8,
    MG_CLASS_READFIRSTLANE = 1 << 9,
    MG_CLASS_WRITELANE = 1 << 10,
    MG_CLASS_PERMLANE = 1 << 11,
    MG_CLASS_FMA_F64 = 1 << 12,
    MG_CLASS_WIDE_STORE = 1 << 13, /* Of more than 64 bits, with no SGPR for a buffer's offset. */

    MG_CLASS_XDL = 1 << 14, /* On gfx90a, every MFMA but those of F64. Later, not those of F32 either. */
    MG_CLASS_XDL_2_PASS = 1 << 15,
    MG_CLASS_SGEMM = 1 << 16,
    MG_CLASS_SGEMM_2_PASS = 1 << 17,
    MG_CLASS_DGEMM_4X4 = 1 << 18,
    MG_CLASS_DGEMM_16X16 = 1 << 19,
    MG_CLASS_WMMA = 1 << 20,
    MG_CLASS_WIDE_MULTIPLY = 1 << 21, /* Of 32-bit integers. */
    MG_CLASS_PACKED = 1 << 22,
    MG_CLASS_CONSTANT_MOVE = 1 << 23,
    MG_CLASS_WAIT = 1 << 24, /* It may hold the wave for any length of time. */
    MG_CLASS_HALF_RESULT = 1 << 25,
    MG_CLASS_OVERLAPPED_WMMA = 1 << 26, /* Those of gfx1250 but for F32 factors. */
    MG_CLASS_SETS_MSBS = 1 << 27,

    MG_CLASS_DGEMM = MG_CLASS_DGEMM_4X4 | MG_CLASS_DGEMM_16X16,
    MG_CLASS_MFMA = MG_CLASS_XDL | MG_CLASS_SGEMM | MG_CLASS_DGEMM,
    MG_CLASS_MEMORY = MG_CLASS_VMEM | MG_CLASS_DS,
};

enum mg_use {
    /* Writes */
    MG_USE_VECTOR_RESULT,
    MG_USE_SECOND_VECTOR_RESULT, /* Of a swap or a VOPD. */
    MG_USE_SCALAR_RESULT,
    MG_USE_EXEC_RESULT,
    MG_USE_HARDWARE_RESULT,

    /* Reads */
    MG_USE_SOURCE0, /* Under DPP, the source that is permuted. */
    MG_USE_SOURCE1,
    MG_USE_SOURCE2,
    MG_USE_OTHER0, /* Addresses, scales and the second sources of a VOPD. */
    MG_USE_OTHER1,
    MG_USE_OTHER2,
    MG_USE_ACCUMULATOR, /* The C of a matrix or dot product. */
    MG_USE_CARRY,       /* Or the mask of v_cndmask_b32. */
    MG_USE_EXEC,
    MG_USE_IMPLIED,   /* M0, the VCC of v_div_fmas, or a hardware register. */
    MG_USE_ZERO_FLAG, /* VCC or EXEC, through VCCZ or EXECZ. */

    MG_USES,
    MG_WRITING_USES = MG_USE_SOURCE0,
};

/* All registers in one row of numbers: scalar ones, vector ones, and those of s_setreg_b32. */
enum {
    MG_USED_FIRST_VGPR = MG_SGPR_COUNT,
    MG_USED_FIRST_HARDWARE = 2048,
};

struct mg_used_registers {
    uint16_t first, count;
};

struct mg_usage {
    uint16_t op;     /* enum mg_op */
    uint16_t simm16; /* As in the instruction. */
    uint8_t size;
    uint8_t passes; /* Of an MFMA, which takes four cycles for each. Of a WMMA, the VALU instructions that can
                       overlap it. */
    uint8_t msbs_after; /* Only a scan knows them. */
    uint32_t classes;   /* enum mg_class */
    uint32_t uses;      /* A bit for each enum mg_use that has registers. */
    struct mg_used_registers registers[MG_USES];
};

void mg_isa_find_usage(const struct mg_instruction *instruction, struct mg_usage *usage);

struct mg_register_name {
    char text[16];
};

/* Such as "v4", "a0" or "vcc". */
struct mg_register_name mg_isa_name_register(unsigned number, bool has_acc_vgprs);
