/* The operands and modifiers of vector arithmetic. */
#include "isa/encoding.h"
#include "isa/printer.h"

static bool has_one_form(const struct mg_printer *printer)
{
    unsigned format = mg_isa_encoding(printer->instruction->op, printer->instruction->target)->format;
    return (format != MG_FORMAT_VOP1 && format != MG_FORMAT_VOP2 && format != MG_FORMAT_VOPC) ||
           mg_isa_is_short_only(printer->instruction->op, printer->instruction->target);
}

static const char *suffix(const struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    if (printer->info->dst == MG_TYPE_NONE)
        return "";
    if (instruction->dpp.present && instruction->format >= MG_FORMAT_VOP3)
        return "_e64_dpp";
    if (instruction->dpp.present)
        return printer->info->dst == MG_TYPE_MASK ? "" : "_dpp";
    if (has_one_form(printer))
        return "";
    if (instruction->format == MG_FORMAT_VOP3)
        return "_e64";
    if (instruction->op == MG_OP_v_cvt_pk_f16_fp8 || instruction->op == MG_OP_v_cvt_pk_f16_bf8)
        return "";
    return instruction->sdwa.present ? "_sdwa" : "_e32";
}

static bool has_packed_modifiers(const struct mg_printer *printer)
{
    return (printer->instruction->format == MG_FORMAT_VOP3P && printer->info->shape != MG_SHAPE_MIXED) ||
           mg_isa_is_wmma(printer->info->shape);
}

/* RDNA's 16-bit operands name a half of their register. */
static void print_half(struct mg_printer *printer, const struct mg_operand *operand, enum mg_type type,
                       unsigned op_sel_bit)
{
    if (printer->features->has_true16 && operand->kind == MG_OPERAND_VGPR &&
        mg_isa_type_info(type)->bits == 16 && printer->instruction->format != MG_FORMAT_VOP3P)
        mg_isa_print(printer, printer->instruction->op_sel >> op_sel_bit & 1 ? ".h" : ".l");
}

static void print_source(struct mg_printer *printer, unsigned n)
{
    const struct mg_instruction *instruction = printer->instruction;
    const struct mg_operand *source = &instruction->src[n];
    enum mg_type type = printer->info->src[n];
    bool modified = !has_packed_modifiers(printer) && type != MG_TYPE_MASK;
    bool abs = modified && (instruction->abs >> n & 1);
    bool neg = modified && (instruction->neg >> n & 1);
    bool sign_extend = instruction->sdwa.sign_extend >> n & 1;
    bool is_constant = source->kind == MG_OPERAND_INLINE || source->kind == MG_OPERAND_LITERAL;
    if (neg && !mg_isa_is_float(type) && printer->info->src[2] != MG_TYPE_MASK &&
        printer->info->dst != MG_TYPE_MASK) {
        sign_extend = true;
        neg = false;
    }

    /* "-1" would be another constant, with other bits than the negation of 1. */
    bool spelled_neg = neg && !abs && is_constant;
    mg_isa_print_separator(printer);
    mg_isa_print(printer, "%s%s%s", sign_extend ? "sext(" : "",
                 spelled_neg ? "neg("
                 : neg       ? "-"
                             : "",
                 abs ? "|" : "");
    mg_isa_print_value(printer, source, mg_isa_constant_type(printer, n));
    print_half(printer, source, type, n);
    mg_isa_print(printer, "%s%s%s", abs ? "|" : "", spelled_neg ? ")" : "", sign_extend ? ")" : "");
}

/* Prints the low `count` bits as a list, unless they are all `usual`. */
static void print_bits(struct mg_printer *printer, const char *name, unsigned bits, unsigned count,
                       bool usual)
{
    unsigned mask = (1U << count) - 1;
    if ((bits & mask) == (usual ? mask : 0))
        return;
    mg_isa_print(printer, " %s:", name);
    for (unsigned n = 0; n < count; n++)
        mg_isa_print(printer, "%c%u", n == 0 ? '[' : ',', bits >> n & 1);
    mg_isa_print(printer, "]");
}

static void print_vop3_op_sel(struct mg_printer *printer, unsigned sources)
{
    const struct mg_instruction *instruction = printer->instruction;
    unsigned op_sel = instruction->op_sel;
    if (instruction->op == MG_OP_v_permlane16_swap_b32 || instruction->op == MG_OP_v_permlane32_swap_b32) {
        mg_isa_print_number(printer, "bound_ctrl", op_sel >> 1 & 1);
        mg_isa_print_number(printer, "fi", op_sel & 1);
        return;
    }
    if (printer->info->src[2] == MG_TYPE_MASK)
        return;
    if (printer->info->flags & MG_OP_FLAG_SHARES_SCALES) {
        mg_isa_print_number(printer, "scale_sel", (int)op_sel);
        return;
    }
    bool reads_byte = mg_isa_type_info(printer->info->src[0])->bits == 8;
    if (printer->features->encoding == MG_ENCODING_GFX12 &&
        (reads_byte || mg_isa_type_info(printer->info->dst)->bits == 8)) {
        if (mg_isa_type_info(reads_byte ? printer->info->dst : printer->info->src[0])->bits == 16)
            print_bits(printer, "op_sel", reads_byte ? op_sel >> 3 << 1 : op_sel & 3, sources + 1, false);
        mg_isa_print_number(printer, "byte_sel", (int)(reads_byte ? op_sel & 3 : op_sel >> 2));
        return;
    }
    if (printer->info->shape == MG_SHAPE_CROSS_LANE ||
        (printer->info->dst == MG_TYPE_MASK &&
         (instruction->dpp.present || (printer->info->flags & MG_OP_FLAG_WRITES_EXEC)))) {
        print_bits(printer, "op_sel", op_sel, 2, false);
        return;
    }
    /* The bit of src2 helps to choose the byte of a result, or goes with the half that v_fmac_f16 reads. */
    if (mg_isa_type_info(printer->info->dst)->bits == 8 || (printer->info->flags & MG_OP_FLAG_READS_DST))
        sources = 3;
    print_bits(printer, "op_sel", (op_sel & ((1U << sources) - 1)) | (op_sel >> 3) << sources, sources + 1,
               false);
}

static void print_packed_modifiers(struct mg_printer *printer, unsigned sources)
{
    const struct mg_instruction *instruction = printer->instruction;
    const struct mg_op_info *info = printer->info;
    bool packed = mg_isa_type_info(info->src[0])->count == 2;
    if (packed || info->shape == MG_SHAPE_WAVE_MATRIX || info->shape == MG_SHAPE_MIXED ||
        info->dst == MG_TYPE_NONE) {
        print_bits(printer, "op_sel", instruction->op_sel, sources, false);
        print_bits(printer, "op_sel_hi", instruction->op_sel_hi, sources, info->shape != MG_SHAPE_MIXED);
    }
    if (info->shape != MG_SHAPE_MIXED) {
        print_bits(printer, "neg_lo", instruction->neg, sources, false);
        print_bits(printer, "neg_hi", instruction->neg_hi, sources, false);
    }
}

static void print_wmma_formats(struct mg_printer *printer)
{
    static const char *const formats[] = {NULL, "BF8", "FP6", "BF6", "FP4"};
    static const char *const scale_formats[] = {NULL, "MATRIX_SCALE_FMT_E5M3", "MATRIX_SCALE_FMT_E4M3", "3"};
    const typeof(printer->instruction->matrix) *matrix = &printer->instruction->matrix;
    for (int n = 0; n < 2; n++)
        mg_isa_print_operand(printer, &matrix->scale[n],
                             matrix->scale[n].dwords == 2 ? MG_TYPE_U64 : MG_TYPE_U32);
    for (int n = 0; n < 2; n++)
        if (n ? matrix->blgp : matrix->cbsz)
            mg_isa_print(printer, " matrix_%c_fmt:MATRIX_FMT_%s", 'a' + n,
                         formats[n ? matrix->blgp : matrix->cbsz]);
    for (int n = 0; n < 2; n++)
        if (matrix->scale_rows >> n & 1)
            mg_isa_print(printer, " matrix_%c_scale:MATRIX_SCALE_ROW1", 'a' + n);
    for (int n = 0; n < 2; n++)
        if (matrix->scale_formats[n])
            mg_isa_print(printer, " matrix_%c_scale_fmt:%s", 'a' + n,
                         scale_formats[matrix->scale_formats[n]]);
}

static void print_wmma_modifiers(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    if (printer->info->shape == MG_SHAPE_SPARSE_WMMA)
        mg_isa_print_number(printer, "index_key", instruction->op_sel);
    print_wmma_formats(printer);
    mg_isa_print_flag(printer, instruction->matrix.reuses & 1, "matrix_a_reuse");
    mg_isa_print_flag(printer, instruction->matrix.reuses & 2, "matrix_b_reuse");
    print_bits(printer, "neg_lo", instruction->neg, 3, false);
    print_bits(printer, "neg_hi", instruction->neg_hi, 3, false);
}

static void print_matrix_modifiers(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    if (instruction->format == MG_FORMAT_VOP3PX2) {
        mg_isa_print_operand(printer, &instruction->matrix.scale[0], MG_TYPE_U32);
        mg_isa_print_operand(printer, &instruction->matrix.scale[1], MG_TYPE_U32);
        print_bits(printer, "op_sel", instruction->op_sel & 3, 3, false);
        mg_isa_print(printer, " op_sel_hi:[%u,%u,0]", instruction->op_sel_hi & 1,
                     instruction->op_sel_hi >> 1 & 1);
    }
    mg_isa_print_number(printer, "cbsz", instruction->matrix.cbsz);
    if (!(printer->info->flags & MG_OP_FLAG_ANY_FORMAT))
        mg_isa_print_number(printer, "abid", instruction->matrix.abid);
    if (printer->info->src[0] == MG_TYPE_F64 && printer->features->mfma_negates_f64)
        print_bits(printer, "neg", instruction->matrix.blgp, 3, false);
    else if (printer->info->shape == MG_SHAPE_MATRIX)
        mg_isa_print_number(printer, "blgp", instruction->matrix.blgp);
}

static void print_dpp16(struct mg_printer *printer)
{
    static const char *const by_row[] = {"row_shl", "row_shr", "row_ror", [5] = "row_share", "row_xmask"};
    static const char *const by_wave[] = {"wave_shl:1", "wave_rol:1", "wave_shr:1", "wave_ror:1"};
    static const char *const others[] = {"row_mirror", "row_half_mirror", "row_bcast:15", "row_bcast:31"};
    const struct mg_instruction *instruction = printer->instruction;
    unsigned control = instruction->dpp.control;
    if (control / 16 == 0x15 && !printer->features->has_dpp8)
        mg_isa_print(printer, " row_newbcast:%u", control % 16);
    else if (control < 0x100)
        mg_isa_print(printer, " quad_perm:[%u,%u,%u,%u]", control & 3, control >> 2 & 3, control >> 4 & 3,
                     control >> 6);
    else if (control / 16 == 0x13)
        mg_isa_print(printer, " %s", by_wave[control % 16 / 4]);
    else if (control / 16 == 0x14)
        mg_isa_print(printer, " %s", others[control % 16]);
    else
        mg_isa_print(printer, " %s:%u", by_row[(control - 0x100) / 16], control % 16);
    mg_isa_print(printer, " row_mask:0x%x bank_mask:0x%x", instruction->dpp.row_mask,
                 instruction->dpp.bank_mask);
    mg_isa_print_number(printer, "bound_ctrl", instruction->dpp.bound_control);
}

static void print_dpp(struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    if (instruction->dpp.is_dpp8) {
        for (unsigned lane = 0; lane < 8; lane++)
            mg_isa_print(printer, "%s%u", lane == 0 ? " dpp8:[" : ",",
                         instruction->dpp.control >> 3 * lane & 7);
        mg_isa_print(printer, "]");
    } else {
        print_dpp16(printer);
    }
    mg_isa_print_number(printer, "fi", instruction->dpp.fetch_inactive);
}

static void print_sdwa(struct mg_printer *printer, unsigned sources)
{
    static const char *const selects[] = {"BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3",
                                          "WORD_0", "WORD_1", "DWORD"};
    static const char *const unused[] = {"PAD", "SEXT", "PRESERVE"};
    const struct mg_instruction *instruction = printer->instruction;
    if (instruction->dst.kind == MG_OPERAND_VGPR && printer->info->shape != MG_SHAPE_CONVERT)
        mg_isa_print(printer, " dst_sel:%s dst_unused:UNUSED_%s", selects[instruction->sdwa.dst_select],
                     unused[instruction->sdwa.dst_unused]);
    for (unsigned n = 0; n < mg_min(sources, 2); n++)
        mg_isa_print(printer, " src%u_sel:%s", n, selects[instruction->sdwa.src_select[n]]);
}

static void print_truth_table(struct mg_printer *printer)
{
    unsigned table = printer->instruction->truth_table;
    if (table != 0)
        mg_isa_print(printer, table <= 10 ? " bitop3:%u" : " bitop3:0x%x", table);
}

void mg_isa_print_vector(struct mg_printer *printer)
{
    static const char *const output_modifiers[] = {"", " mul:2", " mul:4", " div:2"};
    const struct mg_instruction *instruction = printer->instruction;
    const struct mg_op_info *info = printer->info;
    unsigned sources = mg_isa_written_sources(printer);

    mg_isa_print(printer, "%s", suffix(printer));
    if (!(printer->features->cmpx_writes_only_exec && (info->flags & MG_OP_FLAG_WRITES_EXEC)))
        mg_isa_print_operand(printer, &instruction->dst, info->dst);
    if (instruction->op != MG_OP_v_ashr_pk_i8_i32 && instruction->op != MG_OP_v_ashr_pk_u8_i32)
        print_half(printer, &instruction->dst, info->dst, 3);
    mg_isa_print_operand(printer, &instruction->sdst, MG_TYPE_MASK);
    for (unsigned n = 0; n < sources; n++)
        print_source(printer, n);

    print_truth_table(printer);
    if (info->shape == MG_SHAPE_MATRIX || info->shape == MG_SHAPE_SPARSE_MATRIX)
        print_matrix_modifiers(printer);
    else if (mg_isa_is_wmma(info->shape))
        print_wmma_modifiers(printer);
    else if (instruction->format == MG_FORMAT_VOP3P)
        print_packed_modifiers(printer, sources);
    else if (instruction->format == MG_FORMAT_VOP3)
        print_vop3_op_sel(printer, sources);
    mg_isa_print_flag(printer, instruction->clamp, "clamp");
    mg_isa_print(printer, "%s", output_modifiers[instruction->omod]);
    if (instruction->format == MG_FORMAT_VINTERP) {
        print_bits(printer, "op_sel", instruction->op_sel, 4, false);
        mg_isa_print(printer, " wait_exp:%u", instruction->simm16);
    }
    if (instruction->dpp.present)
        print_dpp(printer);
    if (instruction->sdwa.present)
        print_sdwa(printer, sources);
}

void mg_isa_print_dual(struct mg_printer *printer)
{
    const struct mg_instruction *first = printer->instruction, second = mg_isa_second_of_dual(first);
    for (unsigned turn = 0; turn < 2; turn++) {
        const struct mg_instruction *instruction = printer->instruction = turn == 0 ? first : &second;
        printer->info = mg_isa_op_info(instruction->op);
        printer->has_operands = false;
        bool has_table = printer->info->flags & MG_OP_FLAG_TRUTH_TABLE;
        mg_isa_print(printer, "%sv_dual%s", turn == 0 ? "" : " :: ",
                     has_table ? "_bitop2_b32" : mg_isa_mnemonic(instruction->op, instruction->target) + 1);
        mg_isa_print_operand(printer, &instruction->dst, printer->info->dst);
        bool hides_last = has_table || (printer->info->src[2] == MG_TYPE_MASK && !first->dual.is_vopd3);
        for (unsigned n = 0; n + hides_last < mg_isa_written_sources(printer); n++)
            print_source(printer, n);
        print_truth_table(printer);
    }
    printer->instruction = first;
}
