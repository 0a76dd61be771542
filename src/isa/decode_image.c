/* The operands of image instructions, which are decoded only to be named and listed. */
#include <string.h>

#include "isa/decoder.h"

static bool has(const struct mg_decoder *decoder, uint64_t flag)
{
    return decoder->info->flags & flag;
}

static unsigned address_dwords(const struct mg_decoder *decoder)
{
    static const uint8_t coordinates[8] = {1, 2, 3, 3, 2, 3, 3, 4}, axes[8] = {1, 2, 3, 2, 1, 2, 2, 2};
    unsigned dimension = decoder->instruction->image.dimension;
    bool a16 = decoder->instruction->image.a16;
    if (has(decoder, MG_OP_FLAG_RAY))
        return (a16 ? 8 : 11) + has(decoder, MG_OP_FLAG_WIDE_NODE);
    if (has(decoder, MG_OP_FLAG_NO_COORDINATES))
        return 1;
    unsigned dwords = coordinates[dimension] + has(decoder, MG_OP_FLAG_LEVEL);
    if (a16)
        dwords = (dwords + 1) / 2;
    if (has(decoder, MG_OP_FLAG_GRADIENTS))
        dwords +=
            2 * (has(decoder, MG_OP_FLAG_HALF_GRADIENTS) ? (axes[dimension] + 1U) / 2 : axes[dimension]);
    return dwords + has(decoder, MG_OP_FLAG_TEXEL_OFFSET) + has(decoder, MG_OP_FLAG_BIAS) +
           has(decoder, MG_OP_FLAG_DEPTH_COMPARE);
}

static void decode_gfx11_fields(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    mg_isa_set_cache_policy(decoder, 14, 13, 12);
    instruction->image.scattered = mg_isa_bit(decoder, 0);
    instruction->image.dimension = mg_isa_field(decoder, 4, 2);
    instruction->image.unorm = mg_isa_bit(decoder, 7);
    instruction->image.r128 = mg_isa_bit(decoder, 15);
    instruction->image.a16 = mg_isa_bit(decoder, 16);
    instruction->image.d16 = mg_isa_bit(decoder, 17);
    instruction->memory.tfe = mg_isa_bit(decoder, 53);
    instruction->image.lwe = mg_isa_bit(decoder, 54);
    if (instruction->image.scattered) {
        instruction->size += 4;
        memcpy(instruction->image.more_addresses, &decoder->words[2], 4);
    }
}

static void decode_gfx9_fields(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    mg_isa_set_cache_policy(decoder, 13, 7, 25);
    instruction->image.unorm = mg_isa_bit(decoder, 12);
    instruction->image.da = mg_isa_bit(decoder, 14);
    instruction->image.a16 = mg_isa_bit(decoder, 15);
    instruction->image.lwe = mg_isa_bit(decoder, 17);
    instruction->image.d16 = mg_isa_bit(decoder, 63);
}

/* On CDNA only the image knows how many address registers there are, so vaddr names just the first. */
void mg_isa_decode_image(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    bool is_gfx11 = mg_isa_has_layout(decoder, MG_ENCODING_GFX11);
    (is_gfx11 ? decode_gfx11_fields : decode_gfx9_fields)(decoder);
    instruction->image.dmask = mg_isa_field(decoder, 11, 8);
    instruction->memory.vaddr = mg_isa_vgpr(decoder, mg_isa_field(decoder, 39, 32), 1, false);
    instruction->memory.vaddr.dwords = is_gfx11 ? address_dwords(decoder) : 1;
    instruction->memory.sbase =
        mg_isa_sgpr(decoder, 4 * mg_isa_field(decoder, 52, 48), has(decoder, MG_OP_FLAG_RAY) ? 4 : 8);
    if (has(decoder, MG_OP_FLAG_SAMPLER))
        instruction->image.sampler =
            mg_isa_sgpr(decoder, 4 * mg_isa_field(decoder, is_gfx11 ? 62 : 57, is_gfx11 ? 58 : 53), 4);

    unsigned channels =
        has(decoder, MG_OP_FLAG_GATHERS) ? 4 : mg_max(__builtin_popcount(instruction->image.dmask), 1);
    unsigned dwords = (instruction->image.d16 ? (channels + 1) / 2 : channels) + instruction->memory.tfe;
    *(decoder->info->src[0] == MG_TYPE_NONE ? &instruction->dst : &instruction->src[0]) =
        mg_isa_vgpr(decoder, mg_isa_field(decoder, 47, 40), dwords,
                    decoder->features->has_acc_vgprs && mg_isa_bit(decoder, 16));
}
