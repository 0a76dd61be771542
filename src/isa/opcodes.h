/* The identity and description of every instruction, made from the rows in isa/table/.
 *
 * A row reads
 *     OP(name, shape, operation, dst, src0, src1, src2, flags, encoding...)
 * name       the mnemonic, and the identity MG_OP_<name> on all targets
 * shape      how operands reach the operation: MG_SHAPE_<shape>
 * operation  the function in wave/ that states the arithmetic; `none` where the shape says it all
 * dst, src   operand types: MG_TYPE_<type>
 * flags      MG_OP_FLAG_ values joined by |, written without the prefix (isa/row_flags.h), or 0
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

enum mg_type {
#define TYPE(name, ...) MG_TYPE_##name,
#include "isa/table/types.def"
#undef TYPE
    MG_TYPE_COUNT,
};

enum mg_shape {
#define SHAPE(name) MG_SHAPE_##name,
#include "isa/table/shapes.def"
#undef SHAPE
    MG_SHAPE_COUNT,
};

enum mg_op_flag {
#define FLAG(name, bit) MG_OP_FLAG_##name = UINT64_C(1) << (bit),
#include "isa/table/flags.def"
#undef FLAG
};

struct mg_op_info {
    const char *name;
    enum mg_shape shape;
    enum mg_type dst;
    enum mg_type src[3];
    uint64_t flags;
};

const struct mg_op_info *mg_isa_op_info(enum mg_op op);

struct mg_type_info {
    enum mg_type element; /* The type itself, unless it holds several values. */
    uint8_t count;
    uint16_t bits; /* Of all the elements together. */
};

const struct mg_type_info *mg_isa_type_info(enum mg_type type);

/* Whether its elements are floats of 16 bits or more. */
bool mg_isa_is_float(enum mg_type type);

static inline bool mg_isa_is_wmma(enum mg_shape shape)
{
    return shape == MG_SHAPE_WMMA || shape == MG_SHAPE_SPARSE_WMMA;
}

/* What the halves among the sources of a MIXED row are. */
static inline enum mg_type mg_isa_mixed_half(const struct mg_op_info *info)
{
    return info->flags & MG_OP_FLAG_MIXES_BF16 ? MG_TYPE_BF16 : MG_TYPE_F16;
}

/* How many 32-bit registers a value of the type fills. */
unsigned mg_isa_type_dwords(enum mg_type type);

/* The type of A or B that a value of cbsz or blgp chooses under ANY_FORMAT. NONE for a reserved value. */
enum mg_type mg_isa_matrix_format(unsigned selector);
enum mg_type mg_isa_wmma_format(unsigned selector);
