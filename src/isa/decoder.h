/* What the decoders of the formats share. Private to this module. */
#pragma once

#include "base/macros.h"
#include "isa/instruction.h"

/* Source operand codes that are neither scalar registers nor MG_SPECIAL_ values. */
enum {
    MG_CODE_ZERO = 128,
    MG_CODE_LAST_POSITIVE = 192,
    MG_CODE_LAST_NEGATIVE = 208,
    MG_CODE_DPP8 = 233,
    MG_CODE_DPP8_FETCHING_INACTIVE = 234,
    MG_CODE_FIRST_FLOAT = 240,
    MG_CODE_LAST_FLOAT = 248,
    MG_CODE_SDWA = 249,
    MG_CODE_DPP = 250,
    MG_CODE_LITERAL64 = 254,
    MG_CODE_LITERAL = 255,
    MG_CODE_VGPR = 256,
};

struct mg_decoder {
    struct mg_instruction *instruction;
    const struct mg_op_info *info;
    const struct mg_features *features;
    uint32_t words[MG_INSTRUCTION_MAX_BYTES / 4]; /* Zero beyond what is available. */
    uint8_t literal_word; /* Where a literal would be, or 0 if the instruction can have none. */
    bool failed;
};

static inline bool mg_isa_has_layout(const struct mg_decoder *decoder, enum mg_encoding_family family)
{
    return decoder->features->encoding == family;
}

/* Bits high to low of the instruction, numbered as in the manuals. A field lies within one word. */
static inline unsigned mg_isa_field(const struct mg_decoder *decoder, unsigned high, unsigned low)
{
    return (unsigned)mg_bits(decoder->words[low / 32], high % 32, low % 32);
}

static inline bool mg_isa_bit(const struct mg_decoder *decoder, unsigned bit)
{
    return mg_isa_field(decoder, bit, bit);
}

/* These make an operand, which is NONE for no dwords or no type. A reserved code, or registers that run
 * past the end of their file, set `failed`. */
struct mg_operand mg_isa_sgpr(struct mg_decoder *decoder, unsigned index, unsigned dwords);
struct mg_operand mg_isa_vgpr(struct mg_decoder *decoder, unsigned index, unsigned dwords, bool acc);
struct mg_operand mg_isa_source(struct mg_decoder *decoder, unsigned code, enum mg_type type);

static inline bool mg_isa_is_inline(unsigned code)
{
    return (code >= MG_CODE_ZERO && code <= MG_CODE_LAST_NEGATIVE) ||
           (code >= MG_CODE_FIRST_FLOAT && code <= MG_CODE_LAST_FLOAT);
}

/* The bits of an inline constant, as an operand of the type sees them. */
uint64_t mg_isa_inline_value(unsigned code, enum mg_type type);

unsigned mg_isa_operand_dwords(const struct mg_decoder *decoder, enum mg_type type);

/* Given the codes of the two encoded sources, makes room among them for the K of a v_fmamk or v_fmaak. */
static inline void mg_isa_place_constant(const struct mg_op_info *info, unsigned codes[3])
{
    unsigned literal = info->dst == MG_TYPE_F64 ? MG_CODE_LITERAL64 : MG_CODE_LITERAL;
    if (info->flags & MG_OP_FLAG_K_SRC1) {
        codes[2] = codes[1];
        codes[1] = literal;
    } else if (info->flags & MG_OP_FLAG_K_SRC2) {
        codes[2] = literal;
    }
}

static inline void mg_isa_set_cache_policy(struct mg_decoder *decoder, unsigned sc0_bit, unsigned sc1_bit,
                                           unsigned nt_bit)
{
    decoder->instruction->memory.sc0 = mg_isa_bit(decoder, sc0_bit);
    decoder->instruction->memory.sc1 = mg_isa_bit(decoder, sc1_bit);
    decoder->instruction->memory.nt = mg_isa_bit(decoder, nt_bit);
}

/* GFX12's scope, temporal hint and nv, which its vector memory formats have in the same place. */
void mg_isa_decode_gfx12_policy(struct mg_decoder *decoder);

/* Under READS_DST, fills in the last source. */
void mg_isa_add_implied_source(struct mg_decoder *decoder);

/* Each fills in the operands and modifiers of an instruction whose op, format and size are set. */
void mg_isa_decode_sop(struct mg_decoder *decoder);
void mg_isa_decode_sopk(struct mg_decoder *decoder);
void mg_isa_decode_sopp(struct mg_decoder *decoder);
void mg_isa_decode_short_vector(struct mg_decoder *decoder);
void mg_isa_decode_vop3(struct mg_decoder *decoder);
void mg_isa_decode_vop3p(struct mg_decoder *decoder);
void mg_isa_decode_scaled_matrix(struct mg_decoder *decoder);
void mg_isa_decode_interpolation(struct mg_decoder *decoder);
void mg_isa_decode_dual(struct mg_decoder *decoder);
void mg_isa_decode_vopd3(struct mg_decoder *decoder);
void mg_isa_decode_scaled_wmma(struct mg_decoder *decoder);
void mg_isa_decode_smem(struct mg_decoder *decoder);
void mg_isa_decode_ds(struct mg_decoder *decoder);
void mg_isa_decode_flat(struct mg_decoder *decoder);
void mg_isa_decode_buffer(struct mg_decoder *decoder);
void mg_isa_decode_image(struct mg_decoder *decoder);
void mg_isa_decode_gfx12_smem(struct mg_decoder *decoder);
void mg_isa_decode_gfx12_flat(struct mg_decoder *decoder);
void mg_isa_decode_gfx12_buffer(struct mg_decoder *decoder);
void mg_isa_decode_gfx12_image(struct mg_decoder *decoder);
