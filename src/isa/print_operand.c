/* The names of registers, and constants as LLVM writes them. */
#include <inttypes.h>

#include "isa/decoder.h"
#include "isa/printer.h"

static void print_run(struct mg_printer *printer, const char *file, unsigned first, unsigned dwords)
{
    if (dwords == 1)
        mg_isa_print(printer, "%s%u", file, first);
    else
        mg_isa_print(printer, "%s[%u:%u]", file, first, first + dwords - 1);
}

static const char *pair_name(unsigned index)
{
    switch (index & ~1U) {
    case MG_SGPR_FLAT_SCRATCH:
        return "flat_scratch";
    case MG_SGPR_XNACK_MASK:
        return "xnack_mask";
    case MG_SGPR_VCC:
        return "vcc";
    case MG_SGPR_EXEC:
        return "exec";
    default:
        return NULL;
    }
}

static void print_sgpr(struct mg_printer *printer, unsigned index, unsigned dwords)
{
    const char *pair = printer->features->has_fixed_sgprs && index < MG_SGPR_VCC ? NULL : pair_name(index);
    if (pair && dwords == 2)
        mg_isa_print(printer, "%s", pair);
    else if (pair && dwords == 1)
        mg_isa_print(printer, "%s_%s", pair, index % 2 ? "hi" : "lo");
    else if (index == MG_SGPR_M0 || index == MG_SGPR_NULL)
        mg_isa_print(printer, index == MG_SGPR_M0 ? "m0" : "null");
    else if (index >= MG_SGPR_TTMP)
        print_run(printer, "ttmp", index - MG_SGPR_TTMP, dwords);
    else
        print_run(printer, "s", index, dwords);
}

static const char *special_name(unsigned code)
{
    static const char *const apertures[] = {
        "shared_base", "shared_limit", "private_base", "private_limit", "pops_exiting_wave_id",
    };
    static const char *const conditions[] = {"vccz", "execz", "scc", "lds_direct"};
    if (code < MG_SPECIAL_SHARED_BASE)
        return code == MG_SPECIAL_FLAT_SCRATCH_BASE_LO ? "flat_scratch_base_lo" : "flat_scratch_base_hi";
    return code < MG_SPECIAL_VCCZ ? apertures[code - MG_SPECIAL_SHARED_BASE]
                                  : conditions[code - MG_SPECIAL_VCCZ];
}

static bool is_16_bit_integer(enum mg_type type)
{
    return type == MG_TYPE_U16 || type == MG_TYPE_I16;
}

static void print_inline(struct mg_printer *printer, unsigned code, enum mg_type type)
{
    static const char *const floats[] = {"0.5",  "-0.5", "1.0",  "-1.0",      "2.0",
                                         "-2.0", "4.0",  "-4.0", "0.15915494"};
    bool is_64_bit = mg_isa_type_info(mg_isa_type_info(type)->element)->bits == 64;
    if (code <= MG_CODE_LAST_NEGATIVE)
        mg_isa_print(printer, "%d", (int32_t)mg_isa_inline_value(code, MG_TYPE_I32));
    else if (is_16_bit_integer(type))
        mg_isa_print(printer, "0x%" PRIx64, mg_isa_inline_value(code, MG_TYPE_F16));
    else
        mg_isa_print(printer, "%s%s", floats[code - MG_CODE_FIRST_FLOAT],
                     code == MG_CODE_LAST_FLOAT && is_64_bit ? "309189532" : "");
}

/* The inline constant with these bits, or else MG_CODE_LITERAL. */
static unsigned inline_code(uint64_t value, enum mg_type type)
{
    for (unsigned code = MG_CODE_ZERO; code <= MG_CODE_LAST_FLOAT; code++) {
        if (mg_isa_is_inline(code) && mg_isa_inline_value(code, type) == value)
            return code;
    }
    return MG_CODE_LITERAL;
}

void mg_isa_print_constant(struct mg_printer *printer, uint32_t value)
{
    unsigned code = inline_code(value, MG_TYPE_U32);
    if (code == MG_CODE_LITERAL)
        mg_isa_print(printer, "0x%" PRIx32, value);
    else
        print_inline(printer, code, MG_TYPE_U32);
}

/* lit() keeps an assembler from choosing the inline constant of the same value. */
static void print_literal(struct mg_printer *printer, uint64_t value, enum mg_type type)
{
    bool is_half = type == MG_TYPE_F16 || type == MG_TYPE_BF16;
    uint32_t word = type == MG_TYPE_F64 ? value >> 32 : value;
    if (is_half || is_16_bit_integer(type))
        word &= UINT16_MAX;
    unsigned code = inline_code(type == MG_TYPE_F64 ? value : word, type);
    if (code == MG_CODE_LITERAL && is_half)
        code = inline_code((uint32_t)(int16_t)word, type);

    if (code == MG_CODE_LITERAL || type == MG_TYPE_NONE)
        mg_isa_print(printer, "0x%" PRIx32, word);
    else if (type == MG_TYPE_F64 && word != 0)
        print_inline(printer, code, type);
    else
        mg_isa_print(printer, "lit(0x%" PRIx32 ")", word);
}

/* As with 32 bits, an F64 whose low word is 0 is written as its high word. */
static void print_long_literal(struct mg_printer *printer, uint64_t value, enum mg_type type)
{
    if (value <= UINT32_MAX)
        mg_isa_print(printer, "lit64(0x%" PRIx64 ")", value);
    else
        mg_isa_print(printer, "0x%" PRIx64,
                     !(uint32_t)value && (type == MG_TYPE_F64 || type == MG_TYPE_NONE) ? value >> 32 : value);
}

void mg_isa_print_value(struct mg_printer *printer, const struct mg_operand *operand, enum mg_type type)
{
    switch (operand->kind) {
    case MG_OPERAND_SGPR:
        print_sgpr(printer, operand->index, operand->dwords);
        break;
    case MG_OPERAND_VGPR:
        if (printer->features->has_acc_vgprs && operand->index >= MG_VGPR_FIRST_ACC)
            print_run(printer, "a", operand->index - MG_VGPR_FIRST_ACC, operand->dwords);
        else
            print_run(printer, "v", operand->index, operand->dwords);
        break;
    case MG_OPERAND_INLINE:
        print_inline(printer, operand->index, type);
        break;
    case MG_OPERAND_LITERAL:
        if (operand->index == MG_CODE_LITERAL64)
            print_long_literal(printer, operand->value, type);
        else
            print_literal(printer, operand->value, type);
        break;
    case MG_OPERAND_SPECIAL:
        mg_isa_print(printer, "src_%s", special_name(operand->index));
        break;
    default:
        mg_isa_print(printer, "off");
    }
}

void mg_isa_print_operand(struct mg_printer *printer, const struct mg_operand *operand, enum mg_type type)
{
    if (operand->kind == MG_OPERAND_NONE)
        return;
    mg_isa_print_separator(printer);
    mg_isa_print_value(printer, operand, type);
}

/* LLVM's types for some operands are not those that the arithmetic sees. */
enum mg_type mg_isa_constant_type(const struct mg_printer *printer, unsigned n)
{
    const struct mg_instruction *instruction = printer->instruction;
    const enum mg_type *types = printer->info->src;
    if (printer->info->flags & (MG_OP_FLAG_K_SRC0 << n))
        return MG_TYPE_NONE;
    if ((instruction->format == MG_FORMAT_SOP1 || instruction->format == MG_FORMAT_SOPC) &&
        types[n] == MG_TYPE_F16)
        return MG_TYPE_U32;
    /* This one repeats a float constant in both halves. */
    if (printer->features->dots_repeat_constants && instruction->op == MG_OP_v_pk_fmac_f16 &&
        inline_code((uint32_t)instruction->src[n].value, MG_TYPE_U32) > MG_CODE_LAST_NEGATIVE)
        return MG_TYPE_NONE;
    bool is_literal = instruction->src[n].kind == MG_OPERAND_LITERAL;
    if (is_literal &&
        (instruction->op == MG_OP_v_cvt_pk_f16_fp8 || instruction->op == MG_OP_v_cvt_pk_f16_bf8))
        return MG_TYPE_U32;
    if (is_literal &&
        (instruction->op == MG_OP_v_cvt_pk_fp8_f16 || instruction->op == MG_OP_v_cvt_pk_bf8_f16) &&
        inline_code((uint32_t)instruction->src[n].value, types[n]) > MG_CODE_LAST_NEGATIVE)
        return MG_TYPE_NONE;
    if ((types[n] == MG_TYPE_PK_FP8 || types[n] == MG_TYPE_PK_BF8) && printer->features->has_true16)
        return MG_TYPE_F16;
    if (printer->info->shape == MG_SHAPE_MIXED && instruction->src[n].value <= UINT16_MAX)
        return mg_isa_mixed_half(printer->info);
    /* The exponent of v_ldexp_f16 and the mask of v_cmp_class_f16. */
    if (n == 1 && types[0] == MG_TYPE_F16 && types[1] != MG_TYPE_F16)
        return printer->features->has_true16 ? MG_TYPE_F16 : MG_TYPE_I32;
    /* The shift of v_alignbit_b32. */
    if (n == 2 && types[0] == MG_TYPE_U32 && types[2] == MG_TYPE_U16 && !printer->features->has_true16)
        return MG_TYPE_I32;
    return types[n];
}
