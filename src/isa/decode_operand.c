/* Turns operand codes into registers and constants. */
#include "isa/decoder.h"

#define REGISTERS_IN_FILE 256

/* 0.5, -0.5, 1, -1, 2, -2, 4, -4 and 1/(2 pi) */
static const struct {
    uint16_t f16, bf16;
    uint32_t f32;
    uint64_t f64;
} inline_floats[] = {
    {0x3800, 0x3f00, 0x3f000000, 0x3fe0000000000000}, {0xb800, 0xbf00, 0xbf000000, 0xbfe0000000000000},
    {0x3c00, 0x3f80, 0x3f800000, 0x3ff0000000000000}, {0xbc00, 0xbf80, 0xbf800000, 0xbff0000000000000},
    {0x4000, 0x4000, 0x40000000, 0x4000000000000000}, {0xc000, 0xc000, 0xc0000000, 0xc000000000000000},
    {0x4400, 0x4080, 0x40800000, 0x4010000000000000}, {0xc400, 0xc080, 0xc0800000, 0xc010000000000000},
    {0x3118, 0x3e22, 0x3e22f983, 0x3fc45f306dc9c882},
};

struct mg_operand mg_isa_sgpr(struct mg_decoder *decoder, unsigned index, unsigned dwords)
{
    if (dwords == 0)
        return (struct mg_operand){0};
    if (decoder->features->has_null_sgpr && index / 2 == MG_SGPR_M0 / 2)
        index ^= 1;
    if (decoder->features->has_null_sgpr && index == MG_SGPR_NULL)
        return (struct mg_operand){.kind = MG_OPERAND_SGPR, .dwords = dwords, .index = index};
    /* Pairs start at an even register and longer runs at a multiple of four: the low bits do not count. */
    index &= ~(unsigned)(mg_min(dwords, 4) - 1);
    decoder->failed |= index + dwords > MG_SGPR_COUNT;
    return (struct mg_operand){.kind = MG_OPERAND_SGPR, .dwords = dwords, .index = index};
}

struct mg_operand mg_isa_vgpr(struct mg_decoder *decoder, unsigned index, unsigned dwords, bool acc)
{
    if (dwords == 0)
        return (struct mg_operand){0};
    decoder->failed |= index + dwords > REGISTERS_IN_FILE && !decoder->features->has_vgpr_msbs;
    return (struct mg_operand){
        .kind = MG_OPERAND_VGPR, .dwords = dwords, .index = index + (acc ? MG_VGPR_FIRST_ACC : 0)};
}

static bool is_64_bit(enum mg_type element)
{
    return mg_isa_type_info(element)->bits == 64;
}

/* Sign-extended to 32 bits even for 16-bit and packed types. */
static uint64_t inline_integer(unsigned code, enum mg_type element)
{
    int64_t value =
        code <= MG_CODE_LAST_POSITIVE ? (int)code - MG_CODE_ZERO : MG_CODE_LAST_POSITIVE - (int)code;
    return is_64_bit(element) ? (uint64_t)value : (uint32_t)value;
}

/* Only the low element of a packed type gets the constant, and 16-bit integers see the bits of an F32. */
static uint64_t inline_float(unsigned code, enum mg_type element)
{
    unsigned row = code - MG_CODE_FIRST_FLOAT;
    if (element == MG_TYPE_F16)
        return inline_floats[row].f16;
    if (element == MG_TYPE_BF16)
        return inline_floats[row].bf16;
    return is_64_bit(element) ? inline_floats[row].f64 : inline_floats[row].f32;
}

uint64_t mg_isa_inline_value(unsigned code, enum mg_type type)
{
    enum mg_type element = mg_isa_type_info(type)->element;
    return code <= MG_CODE_LAST_NEGATIVE ? inline_integer(code, element) : inline_float(code, element);
}

/* All the sources of an instruction share its one literal. */
static uint64_t literal(struct mg_decoder *decoder, enum mg_type type)
{
    decoder->failed |= decoder->literal_word == 0;
    decoder->instruction->size = mg_max(decoder->instruction->size, 4U * (decoder->literal_word + 1));
    uint64_t word = decoder->words[decoder->literal_word];
    if (type == MG_TYPE_F64)
        return word << 32;
    return type == MG_TYPE_I64 ? (uint64_t)mg_sign_extend(word, 32) : word;
}

/* Only the formats of one word have it. */
static uint64_t long_literal(struct mg_decoder *decoder, enum mg_type type)
{
    decoder->failed |= decoder->literal_word != 1 || !is_64_bit(type);
    decoder->instruction->size = 12;
    return decoder->words[1] | (uint64_t)decoder->words[2] << 32;
}

static bool is_special(const struct mg_features *features, unsigned code)
{
    if (code == MG_SPECIAL_FLAT_SCRATCH_BASE_LO || code == MG_SPECIAL_FLAT_SCRATCH_BASE_HI)
        return features->has_global_scratch;
    return (code >= MG_SPECIAL_SHARED_BASE && code <= MG_SPECIAL_POPS_EXITING_WAVE_ID) ||
           (code >= MG_SPECIAL_VCCZ && code <= MG_SPECIAL_LDS_DIRECT);
}

unsigned mg_isa_operand_dwords(const struct mg_decoder *decoder, enum mg_type type)
{
    return type == MG_TYPE_MASK ? decoder->instruction->lanes / 32U : mg_isa_type_dwords(type);
}

struct mg_operand mg_isa_source(struct mg_decoder *decoder, unsigned code, enum mg_type type)
{
    unsigned dwords = mg_isa_operand_dwords(decoder, type);
    if (code < MG_SGPR_COUNT || dwords == 0)
        return mg_isa_sgpr(decoder, code, dwords);
    if (code >= MG_CODE_VGPR) {
        decoder->failed |= type == MG_TYPE_MASK;
        return mg_isa_vgpr(decoder, code - MG_CODE_VGPR, dwords, false);
    }

    struct mg_operand operand = {.kind = MG_OPERAND_INLINE, .dwords = dwords, .index = code};
    if (mg_isa_is_inline(code)) {
        operand.value = mg_isa_inline_value(code, type);
    } else if (code == MG_CODE_LITERAL) {
        operand.kind = MG_OPERAND_LITERAL;
        operand.value = literal(decoder, type);
    } else if (code == MG_CODE_LITERAL64 && decoder->features->has_64_bit_literals) {
        operand.kind = MG_OPERAND_LITERAL;
        operand.value = long_literal(decoder, type);
    } else {
        operand.kind = MG_OPERAND_SPECIAL;
        decoder->failed |= !is_special(decoder->features, code);
    }
    return operand;
}

static void extend(struct mg_operand *operand, unsigned msbs)
{
    if (operand->kind == MG_OPERAND_VGPR)
        operand->index += (msbs & 3) * REGISTERS_IN_FILE;
}

static void extend_arithmetic(enum mg_op op, struct mg_operand src[3], unsigned msbs)
{
    bool accumulates = mg_isa_op_info(op)->flags & MG_OP_FLAG_READS_DST;
    for (unsigned n = 0; n < 3; n++)
        extend(&src[n], n == 2 && accumulates ? msbs : msbs >> (2 + 2 * n));
}

/* An address has the bits of src0, and data those of src1, unless it lies in the field of a result. */
uint8_t mg_isa_msbs_after(const struct mg_instruction *instruction, uint8_t msbs)
{
    enum {
        HARDWARE_MODE = 1
    };
    if (instruction->op == MG_OP_s_set_vgpr_msb) /* Its operand has the destination's bits last. */
        return (uint8_t)(instruction->simm16 << 2 | mg_bits(instruction->simm16, 7, 6));
    bool sets_mode =
        instruction->op == MG_OP_s_setreg_imm32_b32 && mg_bits(instruction->simm16, 5, 0) == HARDWARE_MODE;
    return sets_mode && mg_isa_features(instruction->target)->has_vgpr_msbs
               ? mg_bits(instruction->src[0].value, 19, 12)
               : msbs;
}

void mg_isa_extend_vgprs(struct mg_instruction *instruction, unsigned msbs)
{
    extend(&instruction->dst, msbs);
    if (instruction->format < MG_FORMAT_DS) {
        extend(&instruction->dual.dst, msbs);
        extend_arithmetic(instruction->op, instruction->src, msbs);
        extend_arithmetic(instruction->dual.op, instruction->dual.src, msbs);
        return;
    }
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    unsigned data = instruction->format == MG_FORMAT_MUBUF || info->shape == MG_SHAPE_ASYNC_LOAD ? msbs
                    : info->flags & MG_OP_FLAG_DATA_IN_ADDRESS                                   ? msbs >> 2
                                                                                                 : msbs >> 4;
    extend(&instruction->memory.vaddr, msbs >> 2);
    extend(&instruction->src[0], data);
    extend(&instruction->src[1], instruction->format == MG_FORMAT_DS ? msbs >> 6 : data);
}
