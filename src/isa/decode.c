/* Tells an instruction's format and identity, and hands it to the decoder of that format. */
#include <string.h>

#include "isa/decoder.h"
#include "isa/encoding.h"

struct layout {
    uint32_t mask, match; /* Of the first word. */
    enum mg_format format;
    uint8_t opcode_high, opcode_low;
    uint8_t size; /* Without a literal, DPP or SDWA word. */
    void (*decode)(struct mg_decoder *decoder);
};

/* The first that matches counts: a format with a long prefix takes opcodes from one with a short prefix. */
static const struct layout common_layouts[] = {
    {0xfe000000, 0x7e000000, MG_FORMAT_VOP1, 16, 9, 4, mg_isa_decode_short_vector},
    {0xfe000000, 0x7c000000, MG_FORMAT_VOPC, 24, 17, 4, mg_isa_decode_short_vector},
    {0x80000000, 0x00000000, MG_FORMAT_VOP2, 30, 25, 4, mg_isa_decode_short_vector},
    {0xff800000, 0xbe800000, MG_FORMAT_SOP1, 15, 8, 4, mg_isa_decode_sop},
    {0xff800000, 0xbf000000, MG_FORMAT_SOPC, 22, 16, 4, mg_isa_decode_sop},
    {0xff800000, 0xbf800000, MG_FORMAT_SOPP, 22, 16, 4, mg_isa_decode_sopp},
    {0xf0000000, 0xb0000000, MG_FORMAT_SOPK, 27, 23, 4, mg_isa_decode_sopk},
    {0xc0000000, 0x80000000, MG_FORMAT_SOP2, 29, 23, 4, mg_isa_decode_sop},
    {0},
};

static const struct layout gfx9_layouts[] = {
    {0xfc000000, 0xc0000000, MG_FORMAT_SMEM, 25, 18, 8, mg_isa_decode_smem},
    {0xff800000, 0xd3800000, MG_FORMAT_VOP3P, 22, 16, 8, mg_isa_decode_vop3p},
    {0xfc000000, 0xd0000000, MG_FORMAT_VOP3, 25, 16, 8, mg_isa_decode_vop3},
    {0xfc000000, 0xd8000000, MG_FORMAT_DS, 24, 17, 8, mg_isa_decode_ds},
    {0xfc00c000, 0xdc000000, MG_FORMAT_FLAT, 24, 18, 8, mg_isa_decode_flat},
    {0xfc00c000, 0xdc004000, MG_FORMAT_SCRATCH, 24, 18, 8, mg_isa_decode_flat},
    {0xfc00c000, 0xdc008000, MG_FORMAT_GLOBAL, 24, 18, 8, mg_isa_decode_flat},
    {0xfc000000, 0xe0000000, MG_FORMAT_MUBUF, 24, 18, 8, mg_isa_decode_buffer},
    {0xfc000000, 0xe8000000, MG_FORMAT_MTBUF, 18, 15, 8, mg_isa_decode_buffer},
    {0xfc000000, 0xf0000000, MG_FORMAT_MIMG, 24, 18, 8, mg_isa_decode_image},
    {0},
};

static const struct layout gfx11_layouts[] = {
    {0xfc000000, 0xf4000000, MG_FORMAT_SMEM, 25, 18, 8, mg_isa_decode_smem},
    {0xff800000, 0xcc000000, MG_FORMAT_VOP3P, 22, 16, 8, mg_isa_decode_vop3p},
    {0xff800000, 0xcd000000, MG_FORMAT_VINTERP, 22, 16, 8, mg_isa_decode_interpolation},
    {0xfc000000, 0xd4000000, MG_FORMAT_VOP3, 25, 16, 8, mg_isa_decode_vop3},
    {0xfc000000, 0xc8000000, MG_FORMAT_VOPD, 25, 22, 8, mg_isa_decode_dual},
    {0xfc000000, 0xd8000000, MG_FORMAT_DS, 25, 18, 8, mg_isa_decode_ds},
    {0xfe030000, 0xdc000000, MG_FORMAT_FLAT, 24, 18, 8, mg_isa_decode_flat},
    {0xfe030000, 0xdc010000, MG_FORMAT_SCRATCH, 24, 18, 8, mg_isa_decode_flat},
    {0xfe030000, 0xdc020000, MG_FORMAT_GLOBAL, 24, 18, 8, mg_isa_decode_flat},
    {0xfc000000, 0xe0000000, MG_FORMAT_MUBUF, 25, 18, 8, mg_isa_decode_buffer},
    {0xfc000000, 0xe8000000, MG_FORMAT_MTBUF, 18, 15, 8, mg_isa_decode_buffer},
    {0xfc000000, 0xf0000000, MG_FORMAT_MIMG, 25, 18, 8, mg_isa_decode_image},
    {0},
};

static const struct layout gfx12_layouts[] = {
    {0xfc000000, 0xf4000000, MG_FORMAT_SMEM, 18, 13, 8, mg_isa_decode_gfx12_smem},
    {0xff000000, 0xcc000000, MG_FORMAT_VOP3P, 23, 16, 8, mg_isa_decode_vop3p},
    {0xff800000, 0xcd000000, MG_FORMAT_VINTERP, 22, 16, 8, mg_isa_decode_interpolation},
    {0xfc000000, 0xd4000000, MG_FORMAT_VOP3, 25, 16, 8, mg_isa_decode_vop3},
    {0xfc000000, 0xc8000000, MG_FORMAT_VOPD, 25, 22, 8, mg_isa_decode_dual},
    {0xfc000000, 0xd8000000, MG_FORMAT_DS, 25, 18, 8, mg_isa_decode_ds},
    {0xff000000, 0xec000000, MG_FORMAT_FLAT, 21, 14, 12, mg_isa_decode_gfx12_flat},
    {0xff000000, 0xed000000, MG_FORMAT_SCRATCH, 21, 14, 12, mg_isa_decode_gfx12_flat},
    {0xff000000, 0xee000000, MG_FORMAT_GLOBAL, 21, 14, 12, mg_isa_decode_gfx12_flat},
    {0xfc200000, 0xc4000000, MG_FORMAT_MUBUF, 20, 14, 12, mg_isa_decode_gfx12_buffer},
    {0xfc3c0000, 0xc4200000, MG_FORMAT_MTBUF, 17, 14, 12, mg_isa_decode_gfx12_buffer},
    {0xfc000000, 0xd0000000, MG_FORMAT_MIMG, 21, 14, 12, mg_isa_decode_gfx12_image},
    {0xfc000000, 0xe4000000, MG_FORMAT_MIMG, 21, 14, 12, mg_isa_decode_gfx12_image},
    {0},
};

static const struct layout *const family_layouts[] = {
    [MG_ENCODING_GFX9] = gfx9_layouts,
    [MG_ENCODING_GFX11] = gfx11_layouts,
    [MG_ENCODING_GFX12] = gfx12_layouts,
};

/* Matched against the third word, after a v_mfma_ld_scale_b32. */
static const struct layout scaled_matrix = {
    0xff800000, 0xd3800000, MG_FORMAT_VOP3PX2, 86, 80, 16, mg_isa_decode_scaled_matrix,
};

static const struct layout vopd3 = {0xff000000, 0xcf000000, MG_FORMAT_VOPD, 23, 18, 12, mg_isa_decode_vopd3};

/* The first two words load a scale for each 32 or for each 16 of k. */
static const struct layout scaled_wmmas[] = {
    {0xffff0000, 0xcc350000, MG_FORMAT_VOP3PX2, 87, 80, 16, mg_isa_decode_scaled_wmma},
    {0xffff0000, 0xcc3a0000, MG_FORMAT_VOP3PX2, 87, 80, 16, mg_isa_decode_scaled_wmma},
};

/* The rows count the opcodes after the second kind of load from 256. */
static enum mg_op identify(const struct mg_decoder *decoder, const struct layout *layout)
{
    return mg_isa_find_op(decoder->instruction->target, layout->format,
                          mg_isa_field(decoder, layout->opcode_high, layout->opcode_low) +
                              (layout == &scaled_wmmas[1] ? 256 : 0));
}

static bool matches(uint32_t word, const struct layout *layout)
{
    return (word & layout->mask) == layout->match;
}

static const struct layout *find_layout(const struct mg_decoder *decoder)
{
    if (decoder->features->has_vopd3 && matches(decoder->words[0], &vopd3))
        return &vopd3;
    for (unsigned n = 0; n < MG_COUNT(scaled_wmmas); n++)
        if (matches(decoder->words[0], &scaled_wmmas[n]) &&
            decoder->words[2] >> 24 == decoder->words[0] >> 24 &&
            mg_isa_has_layout(decoder, MG_ENCODING_GFX12))
            return &scaled_wmmas[n];
    const struct layout *layout = common_layouts;
    if (decoder->words[0] >> 30 == 3)
        layout = family_layouts[decoder->features->encoding];
    while (!matches(decoder->words[0], layout))
        layout++;
    if (!layout->decode)
        return NULL;
    if (matches(decoder->words[2], &scaled_matrix) &&
        identify(decoder, layout) == MG_OP_v_mfma_ld_scale_b32 &&
        identify(decoder, &scaled_matrix) != MG_OP_INVALID)
        return &scaled_matrix;
    return layout;
}

static bool takes_literal(const struct mg_decoder *decoder, const struct layout *layout)
{
    return layout->size == 4 || (decoder->features->has_vop3_literal && layout->size == 8 &&
                                 layout->format >= MG_FORMAT_VOP3 && layout->format <= MG_FORMAT_VOPD);
}

void mg_isa_add_implied_source(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    if (!(decoder->info->flags & MG_OP_FLAG_READS_DST))
        return;
    instruction->src[decoder->info->src[2] == MG_TYPE_NONE ? 1 : 2] = instruction->dst;
    if (decoder->features->has_true16 && decoder->info->dst == MG_TYPE_F16)
        instruction->op_sel = (instruction->op_sel & ~4U) | (instruction->op_sel >> 1 & 4);
}

static bool decode(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct layout *layout = find_layout(decoder);
    if (!layout)
        return false;
    instruction->op = identify(decoder, layout);
    if (instruction->op == MG_OP_INVALID)
        return false;
    instruction->format = layout->format;
    instruction->size = layout->size;
    decoder->info = mg_isa_op_info(instruction->op);
    decoder->literal_word = takes_literal(decoder, layout) ? layout->size / 4 : 0;
    layout->decode(decoder);
    mg_isa_add_implied_source(decoder);
    return !decoder->failed;
}

bool mg_isa_decode_for_wave(enum mg_target target, unsigned lanes, const void *code, size_t available,
                            struct mg_instruction *instruction)
{
    struct mg_decoder decoder = {.instruction = instruction, .features = mg_isa_features(target)};
    memcpy(decoder.words, code, mg_min(available, sizeof decoder.words));
    *instruction = (struct mg_instruction){.target = target, .lanes = lanes};
    if (decode(&decoder) && instruction->size <= available)
        return true;
    *instruction = (struct mg_instruction){.target = target, .op = MG_OP_INVALID};
    return false;
}
