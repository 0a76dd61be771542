/* The addresses, data registers and cache policies of the memory formats. */
#include "isa/decoder.h"

#define NO_SADDR 0x7f
#define ENCODED_NULL 0x7c

static bool is_gfx11(const struct mg_decoder *decoder)
{
    return mg_isa_has_layout(decoder, MG_ENCODING_GFX11);
}

static bool has_address(const struct mg_decoder *decoder)
{
    return !(decoder->info->flags & MG_OP_FLAG_NO_ADDRESS);
}

static bool names_acc(const struct mg_decoder *decoder, unsigned bit)
{
    return decoder->features->has_acc_vgprs && mg_isa_bit(decoder, bit);
}

/* Sets the operands of a format whose data is one run of registers, from `first` on. A compare-and-swap
 * has its second value right after the first. */
static void set_data(struct mg_decoder *decoder, struct mg_operand first, struct mg_operand result)
{
    struct mg_instruction *instruction = decoder->instruction;
    instruction->dst = result;
    if (decoder->info->src[1] != MG_TYPE_NONE) {
        first.dwords /= 2;
        instruction->src[1] = first;
        instruction->src[1].index += first.dwords;
    }
    instruction->src[0] = first;
}

static unsigned data_dwords(const struct mg_op_info *info)
{
    return mg_isa_type_dwords(info->src[0]) + mg_isa_type_dwords(info->src[1]);
}

/* An atomic returns only under sc0, and tfe adds a status. */
static unsigned result_dwords(const struct mg_decoder *decoder)
{
    bool returns = decoder->info->src[0] == MG_TYPE_NONE || decoder->instruction->memory.sc0;
    return returns ? mg_isa_type_dwords(decoder->info->dst) + decoder->instruction->memory.tfe : 0;
}

static void set_vector_data(struct mg_decoder *decoder, unsigned data, unsigned result, bool acc)
{
    if (decoder->instruction->memory.to_lds)
        return;
    set_data(decoder, mg_isa_vgpr(decoder, data, data_dwords(decoder->info), acc),
             mg_isa_vgpr(decoder, result, result_dwords(decoder), acc));
}

static void decode_smem_offsets(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    bool immediate = is_gfx11(decoder) ? mg_isa_field(decoder, 52, 32) != 0 : mg_isa_bit(decoder, 17);
    instruction->memory.has_offset = immediate;
    if (immediate)
        instruction->memory.offset = (int32_t)mg_sign_extend(mg_isa_field(decoder, 52, 32), 21);
    if (is_gfx11(decoder) ? !immediate || mg_isa_field(decoder, 63, 57) != ENCODED_NULL
                          : mg_isa_bit(decoder, 14))
        instruction->memory.soffset = mg_isa_sgpr(decoder, mg_isa_field(decoder, 63, 57), 1);
    else if (!immediate)
        instruction->memory.soffset = mg_isa_sgpr(decoder, mg_isa_field(decoder, 38, 32), 1);
}

void mg_isa_decode_smem(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    unsigned data = mg_isa_field(decoder, 12, 6);
    instruction->memory.sc0 = mg_isa_bit(decoder, is_gfx11(decoder) ? 14 : 16);
    instruction->memory.sc1 = is_gfx11(decoder) && mg_isa_bit(decoder, 13);
    if (instruction->op == MG_OP_s_atc_probe || instruction->op == MG_OP_s_atc_probe_buffer)
        instruction->simm16 = data;
    struct mg_operand first = mg_isa_sgpr(decoder, data, data_dwords(info));
    set_data(decoder, first, mg_isa_sgpr(decoder, first.dwords ? first.index : data, result_dwords(decoder)));
    if (!has_address(decoder))
        return;
    instruction->memory.sbase =
        mg_isa_sgpr(decoder, 2 * mg_isa_field(decoder, 5, 0), info->flags & MG_OP_FLAG_SCALAR_BUFFER ? 4 : 2);
    decode_smem_offsets(decoder);
}

void mg_isa_decode_ds(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    bool acc = names_acc(decoder, 25);
    unsigned address = mg_isa_field(decoder, 39, 32);
    unsigned data[2] = {mg_isa_field(decoder, 47, 40), mg_isa_field(decoder, 55, 48)};
    unsigned swap = (info->flags & MG_OP_FLAG_COMPARE_FIRST) && mg_isa_has_layout(decoder, MG_ENCODING_GFX9);

    instruction->memory.offset = (int32_t)mg_isa_field(decoder, 15, 0);
    instruction->memory.gds =
        !mg_isa_has_layout(decoder, MG_ENCODING_GFX12) && mg_isa_bit(decoder, is_gfx11(decoder) ? 17 : 16);
    instruction->dst =
        mg_isa_vgpr(decoder, mg_isa_field(decoder, 63, 56), mg_isa_type_dwords(info->dst), acc);
    if (info->flags & MG_OP_FLAG_DATA_IN_ADDRESS) {
        instruction->src[0] = mg_isa_vgpr(decoder, address, 1, acc && info->dst == MG_TYPE_NONE);
        return;
    }
    instruction->memory.vaddr = mg_isa_vgpr(decoder, address, has_address(decoder), false);
    for (unsigned n = 0; n < 2; n++)
        instruction->src[n] = mg_isa_vgpr(decoder, data[n ^ swap], mg_isa_type_dwords(info->src[n]), acc);
}

static void decode_flat_address(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    unsigned saddr = mg_isa_field(decoder, 54, 48);
    bool has_saddr = instruction->format != MG_FORMAT_FLAT && saddr != NO_SADDR &&
                     !(decoder->features->has_null_sgpr && saddr == ENCODED_NULL);
    unsigned vaddr_dwords = !has_address(decoder) ? 0 : has_saddr ? 1 : 2;
    unsigned saddr_dwords = 2;
    if (instruction->format == MG_FORMAT_SCRATCH) {
        vaddr_dwords = decoder->features->has_scratch_sve ? mg_isa_bit(decoder, is_gfx11(decoder) ? 55 : 13)
                                                          : !has_saddr;
        saddr_dwords = 1;
    }
    instruction->memory.vaddr = mg_isa_vgpr(decoder, mg_isa_field(decoder, 39, 32), vaddr_dwords, false);
    instruction->memory.sbase = mg_isa_sgpr(decoder, saddr, has_saddr ? saddr_dwords : 0);
    instruction->memory.offset = instruction->format == MG_FORMAT_FLAT
                                     ? (int32_t)mg_isa_field(decoder, 11, 0)
                                     : (int32_t)mg_sign_extend(mg_isa_field(decoder, 12, 0), 13);
}

/* FLAT, GLOBAL and SCRATCH */
void mg_isa_decode_flat(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    enum mg_shape shape = decoder->info->shape;
    bool lds_bit = decoder->features->has_flat_lds_bit && mg_isa_bit(decoder, 13);
    decoder->failed |= lds_bit && (shape != MG_SHAPE_LOAD || instruction->format == MG_FORMAT_FLAT);
    instruction->memory.to_lds = lds_bit || shape == MG_SHAPE_LOAD_TO_LDS;
    if (is_gfx11(decoder))
        mg_isa_set_cache_policy(decoder, 14, 13, 15);
    else
        mg_isa_set_cache_policy(decoder, 16, 25, 17);
    decode_flat_address(decoder);
    set_vector_data(decoder, mg_isa_field(decoder, 47, 40), mg_isa_field(decoder, 63, 56),
                    names_acc(decoder, 55));
}

unsigned mg_isa_split_buffer_format(unsigned format)
{
    /* For each data format, a bit for each number format that RDNA has with it. It counts through these. */
    static const uint8_t number_formats[] = {
        0x01, 0x3f, 0xbf, 0x3f, 0xb0, 0xbf, 0x80, 0x80, 0x33, 0x3f, 0x3f, 0xb0, 0xbf, 0xb0, 0xb0,
    };
    for (unsigned data = 0; data < MG_COUNT(number_formats); data++) {
        unsigned numbers = number_formats[data], count = __builtin_popcount(numbers);
        if (format >= count) {
            format -= count;
            continue;
        }
        for (; format > 0; format--)
            numbers &= numbers - 1;
        return __builtin_ctz(numbers) << 4 | data;
    }
    return 0;
}

static void set_buffer_format(struct mg_decoder *decoder, unsigned format)
{
    if (!mg_isa_has_layout(decoder, MG_ENCODING_GFX9))
        format = mg_isa_split_buffer_format(format);
    decoder->instruction->memory.data_format = format & 15;
    decoder->instruction->memory.number_format = format >> 4;
}

/* MUBUF and MTBUF */
void mg_isa_decode_buffer(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    bool typed = instruction->format == MG_FORMAT_MTBUF;
    if (is_gfx11(decoder))
        mg_isa_set_cache_policy(decoder, 14, 13, 12);
    else
        mg_isa_set_cache_policy(decoder, 14, typed ? 53 : 15, typed ? 54 : 17);
    if (!has_address(decoder))
        return;

    if (typed)
        set_buffer_format(decoder, mg_isa_field(decoder, 25, 19));
    instruction->memory.to_lds = !typed && !is_gfx11(decoder) && mg_isa_bit(decoder, 16);
    decoder->failed |= instruction->memory.to_lds && decoder->info->src[0] != MG_TYPE_NONE;
    instruction->memory.tfe =
        is_gfx11(decoder) && mg_isa_bit(decoder, 53) && decoder->info->src[0] == MG_TYPE_NONE;
    instruction->memory.offset = (int32_t)mg_isa_field(decoder, 11, 0);
    instruction->memory.offen = mg_isa_bit(decoder, is_gfx11(decoder) ? 54 : 12);
    instruction->memory.idxen = mg_isa_bit(decoder, is_gfx11(decoder) ? 55 : 13);
    instruction->memory.vaddr = mg_isa_vgpr(decoder, mg_isa_field(decoder, 39, 32),
                                            instruction->memory.offen + instruction->memory.idxen, false);
    instruction->memory.sbase = mg_isa_sgpr(decoder, 4 * mg_isa_field(decoder, 52, 48), 4);
    instruction->memory.soffset = mg_isa_source(decoder, mg_isa_field(decoder, 63, 56), MG_TYPE_U32);
    unsigned data = mg_isa_field(decoder, 47, 40);
    set_vector_data(decoder, data, data, names_acc(decoder, 55));
}

/* GFX12 */

enum {
    HINT_NONTEMPORAL = 1,
    ATOMIC_RETURNS = 1,
    SCOPE_SYSTEM = 3,
};

static void set_policy(struct mg_decoder *decoder, unsigned scope, unsigned hint, bool nv)
{
    typeof(decoder->instruction->memory) *memory = &decoder->instruction->memory;
    bool is_atomic = decoder->info->dst != MG_TYPE_NONE && decoder->info->src[0] != MG_TYPE_NONE;
    memory->scope = scope;
    memory->hint = hint;
    memory->nv = nv;
    memory->sc0 = is_atomic ? hint & ATOMIC_RETURNS : scope & 1;
    memory->sc1 = is_atomic ? scope == SCOPE_SYSTEM : scope >> 1;
    memory->nt = !is_atomic && hint == HINT_NONTEMPORAL;
}

void mg_isa_decode_gfx12_policy(struct mg_decoder *decoder)
{
    set_policy(decoder, mg_isa_field(decoder, 51, 50), mg_isa_field(decoder, 54, 52), mg_isa_bit(decoder, 7));
}

void mg_isa_decode_gfx12_smem(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    bool prefetches = info->flags & MG_OP_FLAG_PREFETCH;
    unsigned data = mg_isa_field(decoder, 12, 6), soffset = mg_isa_field(decoder, 63, 57);
    if (info->shape == MG_SHAPE_LOAD)
        set_policy(decoder, mg_isa_field(decoder, 22, 21), mg_isa_field(decoder, 24, 23),
                   mg_isa_bit(decoder, 20));
    else
        instruction->simm16 = data;
    instruction->dst = mg_isa_sgpr(decoder, data, mg_isa_type_dwords(info->dst));
    if (has_address(decoder))
        instruction->memory.sbase = mg_isa_sgpr(decoder, 2 * mg_isa_field(decoder, 5, 0),
                                                info->flags & MG_OP_FLAG_SCALAR_BUFFER ? 4 : 2);
    else if (!prefetches)
        return;
    instruction->memory.scales_offset =
        decoder->features->has_scaled_offsets && info->shape == MG_SHAPE_LOAD && mg_isa_bit(decoder, 56);
    instruction->memory.has_offset = true;
    instruction->memory.offset = (int32_t)mg_sign_extend(mg_isa_field(decoder, 55, 32), 24);
    instruction->memory.soffset = mg_isa_sgpr(decoder, soffset, prefetches || soffset != ENCODED_NULL);
}

/* A wave of 64 holds what a transposing load brings in half the registers. */
static void fit_transposed_result(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    if (decoder->info->flags & MG_OP_FLAG_TRANSPOSES)
        instruction->dst.dwords /= instruction->lanes / 32;
}

/* VFLAT, VGLOBAL and VSCRATCH */
void mg_isa_decode_gfx12_flat(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    mg_isa_decode_gfx12_policy(decoder);
    if (decoder->info->shape == MG_SHAPE_FENCE)
        return;
    unsigned saddr = mg_isa_field(decoder, 6, 0);
    bool can_scale = decoder->features->has_scaled_offsets;
    bool has_saddr = (instruction->format != MG_FORMAT_FLAT || can_scale) && saddr != ENCODED_NULL;
    bool is_scratch = instruction->format == MG_FORMAT_SCRATCH;
    unsigned vaddr_dwords = is_scratch              ? mg_isa_bit(decoder, 49)
                            : !has_address(decoder) ? 0
                            : has_saddr             ? 1
                                                    : 2;
    instruction->memory.vaddr = mg_isa_vgpr(decoder, mg_isa_field(decoder, 71, 64), vaddr_dwords, false);
    instruction->memory.sbase = mg_isa_sgpr(decoder, saddr, !has_saddr ? 0 : is_scratch ? 1 : 2);
    instruction->memory.offset = (int32_t)mg_sign_extend(mg_isa_field(decoder, 95, 72), 24);
    instruction->memory.scales_offset = can_scale && mg_isa_bit(decoder, 48);
    unsigned data = mg_isa_field(decoder, 62, 55), result = mg_isa_field(decoder, 39, 32);
    enum mg_shape shape = decoder->info->shape;
    instruction->memory.to_lds = shape == MG_SHAPE_ASYNC_LOAD;
    if (shape == MG_SHAPE_ASYNC_LOAD || shape == MG_SHAPE_ASYNC_STORE)
        instruction->src[0] = mg_isa_vgpr(decoder, instruction->memory.to_lds ? result : data, 1, false);
    else
        set_vector_data(decoder, data, result, false);
    fit_transposed_result(decoder);
}

/* VBUFFER */
void mg_isa_decode_gfx12_buffer(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    typeof(instruction->memory) *memory = &instruction->memory;
    mg_isa_decode_gfx12_policy(decoder);
    if (instruction->format == MG_FORMAT_MTBUF)
        set_buffer_format(decoder, mg_isa_field(decoder, 61, 55));
    memory->tfe = mg_isa_bit(decoder, 22) && decoder->info->src[0] == MG_TYPE_NONE;
    memory->offset = (int32_t)mg_sign_extend(mg_isa_field(decoder, 95, 72), 24);
    memory->offen = mg_isa_bit(decoder, 62);
    memory->idxen = mg_isa_bit(decoder, 63);
    memory->vaddr = mg_isa_vgpr(decoder, mg_isa_field(decoder, 71, 64), memory->offen + memory->idxen, false);
    memory->sbase = mg_isa_sgpr(decoder, mg_isa_field(decoder, 47, 41), 4);
    memory->soffset = mg_isa_sgpr(decoder, mg_isa_field(decoder, 6, 0), 1);
    unsigned data = mg_isa_field(decoder, 39, 32);
    set_vector_data(decoder, data, data, false);
}
