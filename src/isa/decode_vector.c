/* The operands and modifiers of the vector arithmetic formats. */
#include "isa/decoder.h"

#define ALL_SOURCES 7

static bool writes_carry(const struct mg_op_info *info)
{
    return info->shape == MG_SHAPE_CARRY2 || info->shape == MG_SHAPE_CARRY3 ||
           info->shape == MG_SHAPE_DOUBLE_CARRY3;
}

static struct mg_operand lane_mask(struct mg_decoder *decoder, unsigned index)
{
    return mg_isa_sgpr(decoder, index, mg_isa_type_dwords(MG_TYPE_MASK));
}

static void set_destination(struct mg_decoder *decoder, unsigned index)
{
    const struct mg_op_info *info = decoder->info;
    unsigned dwords = mg_isa_type_dwords(info->dst);
    if (info->dst == MG_TYPE_MASK || (info->flags & MG_OP_FLAG_SCALAR_DST))
        decoder->instruction->dst = mg_isa_sgpr(decoder, index, dwords);
    else
        decoder->instruction->dst = mg_isa_vgpr(decoder, index, dwords, info->flags & MG_OP_FLAG_ACC_DST);
}

static void move_to_acc(struct mg_operand *operand, bool acc)
{
    if (acc && operand->kind == MG_OPERAND_VGPR)
        operand->index += MG_VGPR_FIRST_ACC;
}

static void set_source(struct mg_decoder *decoder, unsigned n, unsigned code)
{
    struct mg_operand *source = &decoder->instruction->src[n];
    bool is_half = decoder->info->shape == MG_SHAPE_MIXED && decoder->instruction->op_sel_hi >> n & 1;
    *source = mg_isa_source(decoder, code, is_half ? MG_TYPE_F16 : decoder->info->src[n]);
    move_to_acc(source, decoder->info->flags & MG_OP_FLAG_ACC_SRC);
}

/* Without the fields of VOP3P, each half of a packed operand stays where it is. */
static void set_default_halves(struct mg_decoder *decoder)
{
    if (mg_isa_type_info(decoder->info->src[0])->count == 2)
        decoder->instruction->op_sel_hi = ALL_SOURCES;
}

static bool is_dpp_control(unsigned control)
{
    if (control < 0x100)
        return true; /* quad_perm */
    if (control < 0x130)
        return control % 16 != 0; /* Row shifts and rotation, by 1 to 15. */
    if (control < 0x140)
        return control % 4 == 0;                     /* Wave shifts and rotations, by 1. */
    return control <= 0x143 || control / 16 == 0x15; /* Mirrors and broadcasts. */
}

static void decode_dpp(struct mg_decoder *decoder, unsigned codes[2])
{
    struct mg_instruction *instruction = decoder->instruction;
    instruction->size = 8;
    instruction->dpp.present = true;
    instruction->dpp.control = mg_isa_field(decoder, 48, 40);
    instruction->dpp.bound_control = mg_isa_bit(decoder, 51);
    instruction->neg = mg_isa_bit(decoder, 52) | mg_isa_bit(decoder, 54) << 1;
    instruction->abs = mg_isa_bit(decoder, 53) | mg_isa_bit(decoder, 55) << 1;
    instruction->dpp.bank_mask = mg_isa_field(decoder, 59, 56);
    instruction->dpp.row_mask = mg_isa_field(decoder, 63, 60);
    codes[0] = MG_CODE_VGPR + mg_isa_field(decoder, 39, 32);
    decoder->failed |= (decoder->info->flags & (MG_OP_FLAG_SHORT_ONLY | MG_OP_FLAG_NO_DPP)) ||
                       !is_dpp_control(instruction->dpp.control);
}

static void decode_sdwa_source(struct mg_decoder *decoder, unsigned n, unsigned *code)
{
    struct mg_instruction *instruction = decoder->instruction;
    unsigned first = 48 + (8 * n);
    instruction->sdwa.src_select[n] = MG_SDWA_DWORD;
    if (decoder->info->src[n] == MG_TYPE_NONE)
        return;
    instruction->sdwa.src_select[n] = mg_isa_field(decoder, first + 2, first);
    instruction->sdwa.sign_extend |= mg_isa_bit(decoder, first + 3) << n;
    instruction->neg |= mg_isa_bit(decoder, first + 4) << n;
    instruction->abs |= mg_isa_bit(decoder, first + 5) << n;
    if (mg_isa_bit(decoder, first + 7))
        *code -= MG_CODE_VGPR;
    decoder->failed |= instruction->sdwa.src_select[n] > MG_SDWA_DWORD;
}

static void decode_sdwa(struct mg_decoder *decoder, unsigned codes[2], unsigned *destination)
{
    struct mg_instruction *instruction = decoder->instruction;
    instruction->size = 8;
    instruction->sdwa.present = true;
    codes[0] = MG_CODE_VGPR + mg_isa_field(decoder, 39, 32);
    decode_sdwa_source(decoder, 0, &codes[0]);
    decode_sdwa_source(decoder, 1, &codes[1]);
    if (instruction->format == MG_FORMAT_VOPC) {
        instruction->sdwa.dst_select = MG_SDWA_DWORD;
        if (mg_isa_bit(decoder, 47))
            *destination = mg_isa_field(decoder, 46, 40);
    } else {
        instruction->sdwa.dst_select = mg_isa_field(decoder, 42, 40);
        instruction->sdwa.dst_unused = mg_isa_field(decoder, 44, 43);
        instruction->clamp = mg_isa_bit(decoder, 45);
        instruction->omod = mg_isa_field(decoder, 47, 46);
    }
    decoder->failed |= (decoder->info->flags & (MG_OP_FLAG_SHORT_ONLY | MG_OP_FLAG_NO_SDWA)) ||
                       instruction->sdwa.dst_select > MG_SDWA_DWORD ||
                       instruction->sdwa.dst_unused > MG_SDWA_PRESERVE;
}

/* VOP1, VOP2 and VOPC */
void mg_isa_decode_short_vector(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    unsigned destination =
        instruction->format == MG_FORMAT_VOPC ? MG_SGPR_VCC : mg_isa_field(decoder, 24, 17);
    unsigned codes[3] = {mg_isa_field(decoder, 8, 0), MG_CODE_VGPR + mg_isa_field(decoder, 16, 9),
                         MG_SGPR_VCC};

    if (codes[0] == MG_CODE_DPP)
        decode_dpp(decoder, codes);
    else if (codes[0] == MG_CODE_SDWA)
        decode_sdwa(decoder, codes, &destination);
    if (info->flags & MG_OP_FLAG_K_SRC1) {
        codes[2] = codes[1];
        codes[1] = MG_CODE_LITERAL;
    } else if (info->flags & MG_OP_FLAG_K_SRC2) {
        codes[2] = MG_CODE_LITERAL;
    }

    set_destination(decoder, destination);
    if (writes_carry(info))
        instruction->sdst = lane_mask(decoder, MG_SGPR_VCC);
    for (unsigned n = 0; n < 3; n++)
        set_source(decoder, n, codes[n]);
    set_default_halves(decoder);
}

static unsigned long_source_code(const struct mg_decoder *decoder, unsigned first_bit, unsigned n)
{
    unsigned low = first_bit + 32 + (9 * n);
    return mg_isa_field(decoder, low + 8, low);
}

static void set_long_operands(struct mg_decoder *decoder)
{
    set_destination(decoder, mg_isa_field(decoder, 7, 0));
    unsigned encoded = decoder->info->flags & MG_OP_FLAG_READS_DST ? 2 : 3;
    for (unsigned n = 0; n < encoded; n++)
        set_source(decoder, n, long_source_code(decoder, 0, n));
    decoder->instruction->clamp = mg_isa_bit(decoder, 15);
}

void mg_isa_decode_vop3(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    set_long_operands(decoder);
    set_default_halves(decoder);
    if (info->flags & MG_OP_FLAG_OP_SEL)
        instruction->op_sel = mg_isa_field(decoder, 14, 11);

    unsigned abs = mg_isa_field(decoder, 10, 8);
    unsigned omod = mg_isa_field(decoder, 60, 59);
    unsigned neg = mg_isa_field(decoder, 63, 61);
    if (info->flags & MG_OP_FLAG_TRUTH_TABLE) {
        instruction->truth_table = omod << 6 | abs << 3 | neg;
        return;
    }
    instruction->omod = omod;
    instruction->neg = neg;
    if (writes_carry(info))
        instruction->sdst = lane_mask(decoder, mg_isa_field(decoder, 14, 8));
    else
        instruction->abs = abs;
}

static enum mg_type matrix_source_type(const struct mg_decoder *decoder, unsigned n)
{
    const struct mg_instruction *instruction = decoder->instruction;
    if (n == 2 || !(decoder->info->flags & MG_OP_FLAG_ANY_FORMAT))
        return decoder->info->src[n];
    return mg_isa_matrix_format(n == 0 ? instruction->matrix.cbsz : instruction->matrix.blgp);
}

/* The two words of an MFMA or SMFMAC that begin at `first`, a bit number. */
static void decode_matrix(struct mg_decoder *decoder, unsigned first)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    bool sparse = info->shape == MG_SHAPE_SPARSE_MATRIX;
    bool acc_result = mg_isa_bit(decoder, first + 15);
    bool acc[3] = {mg_isa_bit(decoder, first + 59), mg_isa_bit(decoder, first + 60), acc_result && !sparse};

    instruction->matrix.cbsz = mg_isa_field(decoder, first + 10, first + 8);
    instruction->matrix.abid = mg_isa_field(decoder, first + 14, first + 11);
    instruction->matrix.blgp = mg_isa_field(decoder, first + 63, first + 61);
    instruction->dst = mg_isa_vgpr(decoder, mg_isa_field(decoder, first + 7, first),
                                   mg_isa_type_dwords(info->dst), acc_result);
    for (unsigned n = 0; n < 3; n++) {
        struct mg_operand *source = &instruction->src[n];
        *source = mg_isa_source(decoder, long_source_code(decoder, first, n), matrix_source_type(decoder, n));
        move_to_acc(source, acc[n]);
        bool splat_allowed = n == 2 && !sparse && source->kind != MG_OPERAND_SGPR;
        decoder->failed |= source->kind != MG_OPERAND_VGPR && !splat_allowed;
    }
}

static void set_halves(struct mg_decoder *decoder)
{
    decoder->instruction->op_sel = mg_isa_field(decoder, 13, 11);
    decoder->instruction->op_sel_hi = mg_isa_field(decoder, 60, 59) | mg_isa_bit(decoder, 14) << 2;
}

void mg_isa_decode_vop3p(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    enum mg_shape shape = decoder->info->shape;
    if (shape == MG_SHAPE_MATRIX || shape == MG_SHAPE_SPARSE_MATRIX) {
        decode_matrix(decoder, 0);
        return;
    }
    bool is_move = decoder->info->flags & (MG_OP_FLAG_ACC_DST | MG_OP_FLAG_ACC_SRC);
    if (!is_move)
        set_halves(decoder);
    set_long_operands(decoder);
    if (is_move)
        return;
    instruction->neg = mg_isa_field(decoder, 63, 61);
    *(shape == MG_SHAPE_MIXED ? &instruction->abs : &instruction->neg_hi) = mg_isa_field(decoder, 10, 8);
}

void mg_isa_decode_scaled_matrix(struct mg_decoder *decoder)
{
    for (unsigned n = 0; n < 2; n++)
        decoder->instruction->matrix.scale[n] =
            mg_isa_source(decoder, long_source_code(decoder, 0, n), MG_TYPE_U32);
    set_halves(decoder);
    decode_matrix(decoder, 64);
}
