/* The operands of image instructions. */
#include <string.h>

#include "isa/decoder.h"

static bool has(const struct mg_decoder *decoder, uint64_t flag)
{
    return decoder->info->flags & flag;
}

static bool is_wide_bvh(enum mg_op op)
{
    return op == MG_OP_image_bvh_dual_intersect_ray || op == MG_OP_image_bvh8_intersect_ray;
}

static unsigned address_dwords(const struct mg_decoder *decoder)
{
    static const uint8_t coordinates[8] = {1, 2, 3, 3, 2, 3, 3, 4}, axes[8] = {1, 2, 3, 2, 1, 2, 2, 2};
    unsigned dimension = decoder->instruction->image.dimension;
    bool a16 = decoder->instruction->image.a16;
    if (has(decoder, MG_OP_FLAG_RAY) && is_wide_bvh(decoder->instruction->op))
        return decoder->instruction->op == MG_OP_image_bvh8_intersect_ray ? 11 : 12;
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
        instruction->image.address_fields = 5;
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

unsigned mg_isa_image_address(const struct mg_instruction *instruction, unsigned n)
{
    unsigned field =
        instruction->image.scattered ? (unsigned)mg_min(n, instruction->image.address_fields - 1U) : 0;
    return (field ? instruction->image.more_addresses[field - 1] : instruction->memory.vaddr.index) + n -
           field;
}

static void set_data(struct mg_decoder *decoder, unsigned index, bool acc)
{
    struct mg_instruction *instruction = decoder->instruction;
    unsigned channels =
        has(decoder, MG_OP_FLAG_GATHERS) ? 4 : mg_max(__builtin_popcount(instruction->image.dmask), 1);
    unsigned dwords = (instruction->image.d16 ? (channels + 1) / 2 : channels) + instruction->memory.tfe;
    *(decoder->info->src[0] == MG_TYPE_NONE ? &instruction->dst : &instruction->src[0]) =
        mg_isa_vgpr(decoder, index, is_wide_bvh(instruction->op) ? 10 : dwords, acc);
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
    set_data(decoder, mg_isa_field(decoder, 47, 40),
             decoder->features->has_acc_vgprs && mg_isa_bit(decoder, 16));
}

/* The four groups of a tensor's descriptor. The last two may be left out. */
static void decode_tensor(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    struct mg_operand *groups[] = {&instruction->src[0], &instruction->src[1], &instruction->src[2],
                                   &instruction->memory.sbase};
    for (unsigned n = 0; n < MG_COUNT(groups); n++)
        *groups[n] = mg_isa_sgpr(decoder, mg_isa_field(decoder, 70 + 8 * n, 64 + 8 * n), n == 1 ? 8 : 4);
    instruction->memory.to_lds = has(decoder, MG_OP_FLAG_WRITES_LDS);
}

/* VIMAGE and VSAMPLE, which share one range of opcodes. */
void mg_isa_decode_gfx12_image(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    typeof(instruction->image) *image = &instruction->image;
    bool is_vsample = mg_isa_bit(decoder, 29);
    decoder->failed |=
        is_vsample != (has(decoder, MG_OP_FLAG_SAMPLER) || instruction->op == MG_OP_image_msaa_load);
    mg_isa_decode_gfx12_policy(decoder);
    if (decoder->info->shape == MG_SHAPE_TENSOR) {
        decode_tensor(decoder);
        return;
    }
    image->dimension = mg_isa_field(decoder, 2, 0);
    image->r128 = mg_isa_bit(decoder, 4);
    image->d16 = mg_isa_bit(decoder, 5);
    image->a16 = mg_isa_bit(decoder, 6);
    image->dmask = mg_isa_field(decoder, 25, 22);
    image->unorm = is_vsample && mg_isa_bit(decoder, 13);
    image->lwe = is_vsample && mg_isa_bit(decoder, 40);
    instruction->memory.tfe = mg_isa_bit(decoder, is_vsample ? 3 : 55);

    instruction->memory.vaddr = mg_isa_vgpr(decoder, mg_isa_field(decoder, 71, 64), 1, false);
    instruction->memory.vaddr.dwords = address_dwords(decoder);
    image->scattered = instruction->memory.vaddr.dwords > 1;
    image->address_fields = is_vsample ? 4 : 5;
    for (unsigned n = 0; n < 3; n++)
        image->more_addresses[n] = mg_isa_field(decoder, 79 + 8 * n, 72 + 8 * n);
    image->more_addresses[3] = mg_isa_field(decoder, 63, 56);
    instruction->memory.sbase =
        mg_isa_sgpr(decoder, mg_isa_field(decoder, 47, 41), has(decoder, MG_OP_FLAG_RAY) ? 4 : 8);
    if (has(decoder, MG_OP_FLAG_SAMPLER))
        image->sampler = mg_isa_sgpr(decoder, mg_isa_field(decoder, 61, 55), 4);
    set_data(decoder, mg_isa_field(decoder, 39, 32), false);
}
