/* The descriptions of instructions and types, as arrays. */
#include "isa/opcodes.h"

#include <assert.h>

#include "base/macros.h"
#include "isa/row_flags.h"

static const struct mg_op_info ops[MG_OP_COUNT] = {
    [MG_OP_INVALID] = {.name = "(invalid)", .shape = MG_SHAPE_MISSING},
#define OP(name, shape, operation, dst, src0, src1, src2, flags, ...) \
    {#name, MG_SHAPE_##shape, MG_TYPE_##dst, {MG_TYPE_##src0, MG_TYPE_##src1, MG_TYPE_##src2}, flags},
#include "isa/table/all.def"
#undef OP
};

static const struct mg_type_info types[MG_TYPE_COUNT] = {
#define TYPE(name, element, count, bits) {MG_TYPE_##element, count, (count) * (bits)},
#include "isa/table/types.def"
#undef TYPE
};

const struct mg_op_info *mg_isa_op_info(enum mg_op op)
{
    assert(op < MG_OP_COUNT);
    return &ops[op];
}

const struct mg_type_info *mg_isa_type_info(enum mg_type type)
{
    assert(type < MG_TYPE_COUNT);
    return &types[type];
}

bool mg_isa_is_float(enum mg_type type)
{
    enum mg_type element = mg_isa_type_info(type)->element;
    return element == MG_TYPE_F16 || element == MG_TYPE_BF16 || element == MG_TYPE_F32 ||
           element == MG_TYPE_F64;
}

unsigned mg_isa_type_dwords(enum mg_type type)
{
    return (mg_isa_type_info(type)->bits + 31U) / 32;
}

enum mg_type mg_isa_matrix_format(unsigned selector)
{
    static const enum mg_type formats[] = {
        MG_TYPE_FP8X32, MG_TYPE_BF8X32, MG_TYPE_FP6X32, MG_TYPE_BF6X32, MG_TYPE_FP4X32,
    };
    return selector < MG_COUNT(formats) ? formats[selector] : MG_TYPE_NONE;
}

enum mg_type mg_isa_wmma_format(unsigned selector)
{
    static const enum mg_type formats[] = {
        MG_TYPE_FP8X64, MG_TYPE_BF8X64, MG_TYPE_FP6X64, MG_TYPE_BF6X64, MG_TYPE_FP4X64,
    };
    return selector < MG_COUNT(formats) ? formats[selector] : MG_TYPE_NONE;
}
