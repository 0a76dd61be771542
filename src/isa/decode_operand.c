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
    decoder->failed |= index + dwords > REGISTERS_IN_FILE;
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
    decoder->instruction->size = 4 * (decoder->literal_word + 1);
    uint64_t word = decoder->words[decoder->literal_word];
    if (type == MG_TYPE_F64)
        return word << 32;
    return type == MG_TYPE_I64 ? (uint64_t)mg_sign_extend(word, 32) : word;
}

static bool is_special(unsigned code)
{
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
    } else {
        operand.kind = MG_OPERAND_SPECIAL;
        decoder->failed |= !is_special(code);
    }
    return operand;
}
