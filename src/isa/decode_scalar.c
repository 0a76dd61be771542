/* The operands of the scalar arithmetic and control formats. */
#include "isa/decoder.h"

/* SOP1, SOP2 and SOPC share their fields, and the row's types say which are in use. */
void mg_isa_decode_sop(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    instruction->dst = mg_isa_sgpr(decoder, mg_isa_field(decoder, 22, 16), mg_isa_type_dwords(info->dst));
    unsigned codes[3] = {mg_isa_field(decoder, 7, 0), mg_isa_field(decoder, 15, 8)};
    if (instruction->op == MG_OP_s_set_gpr_idx_on)
        instruction->simm16 = codes[1];
    else if (instruction->op == MG_OP_s_sendmsg_rtn_b32 || instruction->op == MG_OP_s_sendmsg_rtn_b64)
        instruction->simm16 = codes[0];
    mg_isa_place_constant(info, codes);
    for (unsigned n = 0; n < (instruction->format == MG_FORMAT_SOP1 ? 1 : 3); n++)
        instruction->src[n] = mg_isa_source(decoder, codes[n], info->src[n]);
}

static struct mg_operand extended_immediate(uint16_t simm16, enum mg_type type)
{
    if (type == MG_TYPE_NONE)
        return (struct mg_operand){0};
    uint32_t value = type == MG_TYPE_I32 ? (uint32_t)mg_sign_extend(simm16, 16) : simm16;
    return (struct mg_operand){.kind = MG_OPERAND_LITERAL, .dwords = 1, .value = value};
}

/* The one register is the destination if the row has one, and else the first source. */
void mg_isa_decode_sopk(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    unsigned index = mg_isa_field(decoder, 22, 16);
    instruction->simm16 = mg_isa_field(decoder, 15, 0);
    if (info->dst != MG_TYPE_NONE) {
        instruction->dst = mg_isa_sgpr(decoder, index, mg_isa_type_dwords(info->dst));
        instruction->src[0] = extended_immediate(instruction->simm16, info->src[0]);
        return;
    }
    instruction->src[0] =
        mg_isa_source(decoder, info->flags & MG_OP_FLAG_K_SRC0 ? MG_CODE_LITERAL : index, info->src[0]);
    instruction->src[1] = extended_immediate(instruction->simm16, info->src[1]);
}

void mg_isa_decode_sopp(struct mg_decoder *decoder)
{
    decoder->instruction->simm16 = mg_isa_field(decoder, 15, 0);
}
