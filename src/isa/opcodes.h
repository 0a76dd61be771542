/* The identity and description of every instruction, made from the rows in isa/table/.
 *
 * A row reads
 *     OP(name, shape, operation, dst, src0, src1, src2, flags, encoding...)
 * name       the mnemonic, and the identity MG_OP_<name> on all targets
 * shape      how operands reach the operation: MG_SHAPE_<shape>
 * operation  the function in wave/ that states the arithmetic; `none` where the shape says it all
 * dst, src   operand types: MG_TYPE_<type>
 * flags      MG_OP_FLAG_ values joined by |, written without the prefix, or 0
 * encoding   ON(targets, format, opcode), or AS(targets, format, opcode, "other mnemonic") */
#pragma once

#include <stdint.h>

#include "isa/target.h"

enum mg_op {
    MG_OP_INVALID,
#define OP(name, ...) MG_OP_##name,
#include "isa/table/all.def"
#undef OP
    MG_OP_COUNT,
};

/* Types up to 32 bits fill one register. PK_ types hold two elements; Bn is n untyped bits. */
enum mg_type {
    MG_TYPE_NONE,
    MG_TYPE_U8,
    MG_TYPE_I8,
    MG_TYPE_U16,
    MG_TYPE_I16,
    MG_TYPE_U32,
    MG_TYPE_I32,
    MG_TYPE_U64,
    MG_TYPE_I64,
    MG_TYPE_F16,
    MG_TYPE_BF16,
    MG_TYPE_F32,
    MG_TYPE_F64,
    MG_TYPE_PK_U16,
    MG_TYPE_PK_I16,
    MG_TYPE_PK_F16,
    MG_TYPE_PK_BF16,
    MG_TYPE_PK_F32,
    MG_TYPE_MASK, /* One bit for each lane, in scalar registers. */
    MG_TYPE_B96,
    MG_TYPE_B128,
    MG_TYPE_B192,
    MG_TYPE_B256,
    MG_TYPE_B512,
    MG_TYPE_B1024,
};

enum mg_shape {
#define SHAPE(name) MG_SHAPE_##name,
#include "isa/table/shapes.def"
#undef SHAPE
    MG_SHAPE_COUNT,
};

enum mg_op_flag {
    MG_OP_FLAG_READS_DST = 1 << 0,   /* The destination is also the last source (v_fmac, s_addk). */
    MG_OP_FLAG_WRITES_EXEC = 1 << 1, /* v_cmpx */
    MG_OP_FLAG_OP_SEL = 1 << 2,      /* VOP3 with op_sel, which keeps the other half of a 16-bit result. */
    MG_OP_FLAG_D16 = 1 << 3,         /* A memory access to the low half of a register. */
    MG_OP_FLAG_D16_HI = 1 << 4,      /* A memory access to the high half. */
    MG_OP_FLAG_STRIDE64 = 1 << 5,    /* ds_*2st64_* */
};

struct mg_op_info {
    const char *name;
    enum mg_shape shape;
    enum mg_type dst;
    enum mg_type src[3];
    uint32_t flags;
};

const struct mg_op_info *mg_isa_op_info(enum mg_op op);

/* How many 32-bit registers a value of the type fills. */
unsigned mg_isa_type_dwords(enum mg_type type);
