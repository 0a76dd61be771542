/* The operands and modifiers of the vector arithmetic formats. */
#include "isa/decoder.h"
#include "isa/encoding.h"

#define ALL_SOURCES 7

static bool writes_carry(const struct mg_op_info *info)
{
    return info->shape == MG_SHAPE_CARRY2 || info->shape == MG_SHAPE_CARRY3 ||
           info->shape == MG_SHAPE_DOUBLE_CARRY3;
}

static struct mg_operand lane_mask(struct mg_decoder *decoder, unsigned index)
{
    return mg_isa_sgpr(decoder, index, mg_isa_operand_dwords(decoder, MG_TYPE_MASK));
}

static void set_destination(struct mg_decoder *decoder, unsigned index)
{
    const struct mg_op_info *info = decoder->info;
    unsigned dwords = mg_isa_operand_dwords(decoder, info->dst);
    if (decoder->features->cmpx_writes_only_exec && (info->flags & MG_OP_FLAG_WRITES_EXEC))
        index = MG_SGPR_EXEC;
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

/* Whether an inline constant fills both halves of source n. */
static bool repeats_constant(const struct mg_decoder *decoder, unsigned n)
{
    enum mg_type type = decoder->info->src[n];
    if (type != MG_TYPE_PK_F16 && type != MG_TYPE_PK_BF16)
        return false;
    return decoder->features->dots_repeat_constants ? decoder->info->flags & MG_OP_FLAG_REPEATS_ON_RDNA
                                                    : decoder->info->shape == MG_SHAPE_CONVERT;
}

static void set_source(struct mg_decoder *decoder, unsigned n, unsigned code)
{
    struct mg_operand *source = &decoder->instruction->src[n];
    bool is_half = decoder->info->shape == MG_SHAPE_MIXED && decoder->instruction->op_sel_hi >> n & 1;
    *source =
        mg_isa_source(decoder, code, is_half ? mg_isa_mixed_half(decoder->info) : decoder->info->src[n]);
    if (source->kind == MG_OPERAND_INLINE && repeats_constant(decoder, n))
        source->value = (source->value & 0xffff) * 0x10001;
    move_to_acc(source, decoder->info->flags & MG_OP_FLAG_ACC_SRC);
}

/* Without the fields of VOP3P, each half of a packed operand stays where it is. */
static void set_default_halves(struct mg_decoder *decoder)
{
    if (mg_isa_type_info(decoder->info->src[0])->count == 2)
        decoder->instruction->op_sel_hi = ALL_SOURCES;
}

static bool is_dpp_control(unsigned control, bool stays_in_row)
{
    if (control < 0x100)
        return true; /* quad_perm */
    if (control < 0x130)
        return control % 16 != 0; /* Row shifts and rotation, by 1 to 15. */
    if (control < 0x140)
        return !stays_in_row && control % 4 == 0; /* Wave shifts and rotations, by 1. */
    if (control < 0x150)
        return control <= (stays_in_row
                               ? 0x142
                               : 0x143); /* Mirrors, and broadcasts to other rows: see docs/errata.md. */
    return control < (stays_in_row ? 0x170 : 0x160); /* Broadcast, and exchange, within a row. */
}

static bool can_have_dpp(const struct mg_decoder *decoder)
{
    const struct mg_op_info *info = decoder->info;
    if (info->flags & (MG_OP_FLAG_SHORT_ONLY | MG_OP_FLAG_NO_DPP))
        return false;
    if (!decoder->features->has_dpp8)
        return decoder->instruction->format <= MG_FORMAT_VOPC;
    bool is_wide = mg_isa_type_dwords(info->src[0]) > 1 ||
                   (mg_isa_type_dwords(info->dst) > 1 && info->dst != MG_TYPE_MASK);
    return !is_wide && info->shape != MG_SHAPE_CROSS_LANE && info->shape != MG_SHAPE_PACKED2 &&
           info->shape != MG_SHAPE_PACKED3 && decoder->instruction->format != MG_FORMAT_VOPD;
}

/* If the code of src0 says that a DPP word follows, decodes that and gives the code of the true src0. */
static unsigned decode_dpp(struct mg_decoder *decoder, unsigned code)
{
    struct mg_instruction *instruction = decoder->instruction;
    bool is_dpp8 =
        decoder->features->has_dpp8 && (code == MG_CODE_DPP8 || code == MG_CODE_DPP8_FETCHING_INACTIVE);
    if (code != MG_CODE_DPP && !is_dpp8)
        return code;
    uint32_t word = decoder->words[instruction->size / 4];
    instruction->dpp = (typeof(instruction->dpp)){
        .present = true,
        .is_dpp8 = is_dpp8,
        .control = mg_bits(word, is_dpp8 ? 31 : 16, 8),
        .fetch_inactive =
            is_dpp8 ? code != MG_CODE_DPP8 : decoder->features->has_dpp8 && mg_bits(word, 18, 18),
        .bound_control = is_dpp8 || mg_bits(word, 19, 19),
        .bank_mask = is_dpp8 ? 0xf : mg_bits(word, 27, 24),
        .row_mask = is_dpp8 ? 0xf : mg_bits(word, 31, 28),
    };
    if (!is_dpp8 && instruction->size == 4) {
        instruction->neg = mg_bits(word, 20, 20) | mg_bits(word, 22, 22) << 1;
        instruction->abs = mg_bits(word, 21, 21) | mg_bits(word, 23, 23) << 1;
    }
    instruction->size += 4;
    decoder->literal_word = 0;
    decoder->failed |= !can_have_dpp(decoder) ||
                       !(is_dpp8 || is_dpp_control(instruction->dpp.control, decoder->features->has_dpp8));
    return MG_CODE_VGPR + mg_bits(word, 7, 0);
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
    decoder->literal_word = 0;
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

/* In RDNA's short encodings, the top bit of a 16-bit operand's register number names its half. */
static unsigned take_half(struct mg_decoder *decoder, unsigned number, enum mg_type type, unsigned op_sel_bit)
{
    if (!decoder->features->has_true16 || mg_isa_type_info(type)->bits != 16)
        return number;
    decoder->instruction->op_sel |= (number >> 7 & 1) << op_sel_bit;
    return number & ~0x80U;
}

static void set_short_operands(struct mg_decoder *decoder, unsigned destination, unsigned codes[3])
{
    const struct mg_op_info *info = decoder->info;
    codes[2] = MG_SGPR_VCC;
    mg_isa_place_constant(info, codes);
    set_destination(decoder, take_half(decoder, destination, info->dst, 3));
    if (writes_carry(info))
        decoder->instruction->sdst = lane_mask(decoder, MG_SGPR_VCC);
    for (unsigned n = 0; n < 3; n++)
        set_source(decoder, n,
                   codes[n] < MG_CODE_VGPR ? codes[n] : take_half(decoder, codes[n], info->src[n], n));
    set_default_halves(decoder);
}

/* VOP1, VOP2 and VOPC */
void mg_isa_decode_short_vector(struct mg_decoder *decoder)
{
    unsigned destination =
        decoder->instruction->format == MG_FORMAT_VOPC ? MG_SGPR_VCC : mg_isa_field(decoder, 24, 17);
    unsigned codes[3] = {decode_dpp(decoder, mg_isa_field(decoder, 8, 0)),
                         MG_CODE_VGPR + mg_isa_field(decoder, 16, 9)};
    if (codes[0] == MG_CODE_SDWA && decoder->features->has_sdwa)
        decode_sdwa(decoder, codes, &destination);
    set_short_operands(decoder, destination, codes);
}

static struct mg_decoder decoder_of_second(const struct mg_decoder *decoder, struct mg_instruction *second,
                                           unsigned opcode)
{
    struct mg_decoder other = *decoder;
    second->op = mg_isa_find_op(second->target, MG_FORMAT_VOPD, opcode);
    other.instruction = second;
    other.info = mg_isa_op_info(second->op);
    return other;
}

static void join_second(struct mg_decoder *decoder, struct mg_decoder *other)
{
    struct mg_instruction *first = decoder->instruction, *second = other->instruction;
    mg_isa_add_implied_source(other);
    first->dual = (typeof(first->dual)){second->op,
                                        second->dst,
                                        {second->src[0], second->src[1], second->src[2]},
                                        .neg = second->neg,
                                        .truth_table = second->truth_table};
    first->size = mg_max(first->size, second->size);
    decoder->failed = other->failed || second->op == MG_OP_INVALID || first->lanes != 32;
}

static bool needs_vopd3(enum mg_op op)
{
    return op == MG_OP_v_bitop3_b32 || op == MG_OP_v_fma_f32;
}

/* The two destinations differ in their lowest bit, which only the first encodes. */
void mg_isa_decode_dual(struct mg_decoder *decoder)
{
    struct mg_instruction *first = decoder->instruction, second = *first;
    unsigned destination = mg_isa_field(decoder, 63, 56);
    set_short_operands(
        decoder, destination,
        (unsigned[3]){mg_isa_field(decoder, 8, 0), MG_CODE_VGPR + mg_isa_field(decoder, 16, 9)});

    struct mg_decoder other = decoder_of_second(decoder, &second, mg_isa_field(decoder, 21, 17));
    set_short_operands(
        &other, mg_isa_field(decoder, 55, 49) << 1 | (~destination & 1),
        (unsigned[3]){mg_isa_field(decoder, 40, 32), MG_CODE_VGPR + mg_isa_field(decoder, 48, 41)});
    join_second(decoder, &other);
    decoder->failed |= needs_vopd3(first->op) || needs_vopd3(second.op);
}

/* Each half has its fields at a fixed distance from the other's. */
static void decode_vopd3_half(struct mg_decoder *decoder, unsigned half)
{
    struct mg_instruction *instruction = decoder->instruction;
    unsigned vectors = 48 + 24 * half, third = mg_isa_field(decoder, vectors + 15, vectors + 8);
    set_destination(decoder, mg_isa_field(decoder, vectors + 23, vectors + 16));
    set_source(decoder, 0, mg_isa_field(decoder, 32 * half + 8, 32 * half));
    set_source(decoder, 1, MG_CODE_VGPR + mg_isa_field(decoder, vectors + 7, vectors));
    if (decoder->info->flags & MG_OP_FLAG_TRUTH_TABLE) {
        instruction->truth_table = third;
        set_source(decoder, 2, MG_CODE_ZERO);
    } else {
        set_source(decoder, 2, decoder->info->src[2] == MG_TYPE_MASK ? third : MG_CODE_VGPR + third);
    }
    if (mg_isa_is_float(decoder->info->dst) || decoder->info->src[2] == MG_TYPE_MASK)
        instruction->neg = mg_isa_field(decoder, 43 + 3 * half, 41 + 3 * half) &
                           (decoder->info->flags & MG_OP_FLAG_READS_DST ? 3 : 7);
    set_default_halves(decoder);
}

void mg_isa_decode_vopd3(struct mg_decoder *decoder)
{
    struct mg_instruction second = *decoder->instruction;
    decode_vopd3_half(decoder, 0);
    struct mg_decoder other = decoder_of_second(decoder, &second, mg_isa_field(decoder, 17, 12));
    decode_vopd3_half(&other, 1);
    join_second(decoder, &other);
    decoder->instruction->dual.is_vopd3 = true;
    decoder->failed |= (decoder->info->flags | other.info->flags) & MG_OP_FLAG_SHORT_ONLY ||
                       decoder->info->flags & MG_OP_FLAG_TRUTH_TABLE;
}

struct mg_instruction mg_isa_second_of_dual(const struct mg_instruction *instruction)
{
    struct mg_instruction second = *instruction;
    second.op = instruction->dual.op;
    second.dst = instruction->dual.dst;
    second.neg = instruction->dual.neg;
    second.truth_table = instruction->dual.truth_table;
    for (unsigned n = 0; n < 3; n++)
        second.src[n] = instruction->dual.src[n];
    second.op_sel_hi = mg_isa_type_info(mg_isa_op_info(second.op)->src[0])->count == 2 ? ALL_SOURCES : 0;
    return second;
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
    set_source(decoder, 0, decode_dpp(decoder, long_source_code(decoder, 0, 0)));
    for (unsigned n = 1; n < encoded; n++)
        set_source(decoder, n, long_source_code(decoder, 0, n));
    decoder->instruction->clamp = mg_isa_bit(decoder, 15);
}

/* On RDNA, every instruction with a 16-bit operand has it. */
static bool has_op_sel(const struct mg_decoder *decoder)
{
    const struct mg_op_info *info = decoder->info;
    return (info->flags & (MG_OP_FLAG_OP_SEL | MG_OP_FLAG_SHARES_SCALES)) ||
           (decoder->features->has_true16 &&
            (mg_isa_type_info(info->dst)->bits == 16 || mg_isa_type_info(info->src[0])->bits == 16));
}

void mg_isa_decode_vop3(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    set_long_operands(decoder);
    set_default_halves(decoder);
    if (has_op_sel(decoder))
        instruction->op_sel = mg_isa_field(decoder, 14, 11);
    /* GFX12 has the two bits that choose a source's byte the other way round. */
    if (info->shape == MG_SHAPE_CONVERT && mg_isa_type_info(info->src[0])->bits == 8 &&
        mg_isa_has_layout(decoder, MG_ENCODING_GFX12))
        instruction->op_sel =
            (instruction->op_sel & 8) | mg_isa_bit(decoder, 11) << 1 | mg_isa_bit(decoder, 12);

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

/* A wave of 32 holds C and D in twice the registers that the row's types say. */
static void widen_accumulators(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    unsigned dwords = instruction->dst.dwords * 64U / instruction->lanes;
    instruction->dst = mg_isa_vgpr(decoder, instruction->dst.index, dwords, false);
    if (instruction->src[2].kind == MG_OPERAND_VGPR)
        instruction->src[2] = mg_isa_vgpr(decoder, instruction->src[2].index, dwords, false);
    decoder->failed |=
        instruction->src[0].kind != MG_OPERAND_VGPR || instruction->src[1].kind != MG_OPERAND_VGPR ||
        (instruction->src[2].kind == MG_OPERAND_SGPR && instruction->src[2].index != MG_SGPR_NULL);
}

/* The two words that begin at bit `first`. A wave of 64 holds each operand in half the registers that the
 * row's types say, but in one at least. */
static void decode_wmma(struct mg_decoder *decoder, unsigned first)
{
    struct mg_instruction *instruction = decoder->instruction;
    const struct mg_op_info *info = decoder->info;
    unsigned halves = instruction->lanes / 32U, selectors = mg_isa_field(decoder, first + 14, first + 11);
    if (info->flags & MG_OP_FLAG_ANY_FORMAT) {
        instruction->matrix.cbsz = selectors & 7;
        instruction->matrix.blgp = mg_isa_field(decoder, first + 60, first + 59) | selectors >> 3 << 2;
    } else {
        instruction->op_sel = selectors & 3;
        instruction->matrix.reuses = info->flags & MG_OP_FLAG_REUSES ? selectors >> 2 : 0;
    }
    instruction->dst = mg_isa_vgpr(decoder, mg_isa_field(decoder, first + 7, first),
                                   mg_isa_type_dwords(info->dst) / halves, false);
    for (unsigned n = 0; n < 3; n++) {
        unsigned code = long_source_code(decoder, first, n);
        enum mg_type type = mg_isa_wmma_source_type(instruction, n);
        decoder->failed |= type == MG_TYPE_NONE;
        if (code >= MG_CODE_VGPR) {
            unsigned dwords = mg_max(mg_isa_type_dwords(type) / halves, 1);
            instruction->src[n] = mg_isa_vgpr(decoder, code - MG_CODE_VGPR, dwords, false);
        } else {
            instruction->src[n] = mg_isa_source(decoder, code, mg_isa_type_info(type)->element);
            decoder->failed |= n != 2 || info->shape == MG_SHAPE_SPARSE_WMMA || code == MG_CODE_LITERAL ||
                               (code < MG_SGPR_COUNT && instruction->src[n].index != MG_SGPR_NULL);
        }
    }
    instruction->clamp = mg_isa_bit(decoder, first + 15);
    instruction->neg = mg_isa_field(decoder, first + 63, first + 61);
    instruction->neg_hi = mg_isa_field(decoder, first + 10, first + 8);
}

enum mg_type mg_isa_wmma_source_type(const struct mg_instruction *instruction, unsigned n)
{
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    if (n == 2 || !(info->flags & MG_OP_FLAG_ANY_FORMAT))
        return info->src[n];
    return mg_isa_wmma_format(n == 0 ? instruction->matrix.cbsz : instruction->matrix.blgp);
}

void mg_isa_decode_scaled_wmma(struct mg_decoder *decoder)
{
    typeof(decoder->instruction->matrix) *matrix = &decoder->instruction->matrix;
    decode_wmma(decoder, 64);
    enum mg_type type = mg_isa_bit(decoder, 16) ? MG_TYPE_U32 : MG_TYPE_U64;
    for (unsigned n = 0; n < 2; n++)
        matrix->scale[n] = mg_isa_source(decoder, long_source_code(decoder, 0, n), type);
    matrix->scale_formats[0] = mg_isa_field(decoder, 62, 61);
    matrix->scale_formats[1] = mg_isa_field(decoder, 9, 8);
    matrix->scale_rows = mg_isa_bit(decoder, 11) | mg_isa_bit(decoder, 59) << 1;
    matrix->reuses = mg_isa_field(decoder, 14, 13);
}

void mg_isa_decode_vop3p(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    enum mg_shape shape = decoder->info->shape;
    if (shape == MG_SHAPE_MATRIX || shape == MG_SHAPE_SPARSE_MATRIX) {
        decode_matrix(decoder, 0);
        return;
    }
    if (mg_isa_is_wmma(shape)) {
        decode_wmma(decoder, 0);
        return;
    }
    bool is_move = decoder->info->flags & (MG_OP_FLAG_ACC_DST | MG_OP_FLAG_ACC_SRC);
    if (!is_move)
        set_halves(decoder);
    set_long_operands(decoder);
    if (is_move)
        return;
    if (shape == MG_SHAPE_WAVE_MATRIX)
        widen_accumulators(decoder);
    instruction->neg = mg_isa_field(decoder, 63, 61);
    *(shape == MG_SHAPE_MIXED ? &instruction->abs : &instruction->neg_hi) = mg_isa_field(decoder, 10, 8);
    /* In a dot product of 8-bit floats, neg_hi is the addend's abs. */
    if (decoder->info->dst == MG_TYPE_F32 && decoder->info->src[0] == MG_TYPE_U32)
        instruction->abs = instruction->neg_hi & 4;
}

void mg_isa_decode_scaled_matrix(struct mg_decoder *decoder)
{
    for (unsigned n = 0; n < 2; n++)
        decoder->instruction->matrix.scale[n] =
            mg_isa_source(decoder, long_source_code(decoder, 0, n), MG_TYPE_U32);
    set_halves(decoder);
    decode_matrix(decoder, 64);
}

void mg_isa_decode_interpolation(struct mg_decoder *decoder)
{
    struct mg_instruction *instruction = decoder->instruction;
    instruction->simm16 = mg_isa_field(decoder, 10, 8);
    instruction->op_sel = mg_isa_field(decoder, 14, 11);
    instruction->neg = mg_isa_field(decoder, 63, 61);
    set_long_operands(decoder);
}
