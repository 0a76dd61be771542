/* The operands and modifiers of vector arithmetic. */
#include "isa/encoding.h"
#include "isa/printer.h"

static bool is_float(enum mg_type type)
{
    enum mg_type element = mg_isa_type_info(type)->element;
    return element == MG_TYPE_F16 || element == MG_TYPE_BF16 || element == MG_TYPE_F32 ||
           element == MG_TYPE_F64;
}

static bool has_one_form(const struct mg_printer *printer)
{
    unsigned format = mg_isa_encoding(printer->instruction->op, printer->instruction->target)->format;
    return (format != MG_FORMAT_VOP1 && format != MG_FORMAT_VOP2 && format != MG_FORMAT_VOPC) ||
           (printer->info->flags & MG_OP_FLAG_SHORT_ONLY);
}

static const char *suffix(const struct mg_printer *printer)
{
    const struct mg_instruction *instruction = printer->instruction;
    if (has_one_form(printer) || printer->info->dst == MG_TYPE_NONE)
        return "";
    if (instruction->format == MG_FORMAT_VOP3)
        return "_e64";
    if (instruction->dpp.present)
        return "_dpp";
    return instruction->sdwa.present ? "_sdwa" : "_e32";
}

static unsigned written_sources(const struct mg_printer *printer)
{
    unsigned count = 0;
    while (count < 3 && printer->info->src[count] != MG_TYPE_NONE)
        count++;
    return printer->info->flags & MG_OP_FLAG_READS_DST ? count - 1 : count;
}

static bool has_packed_modifiers(const struct mg_printer *printer)
{
    return printer->instruction->format == MG_FORMAT_VOP3P && printer->info->shape != MG_SHAPE_MIXED;
}

static enum mg_type constant_type(const struct mg_printer *printer, unsigned n)
{
    if (printer->info->flags & (MG_OP_FLAG_K_SRC0 << n))
        return MG_TYPE_NONE;
    /* LLVM gives this exponent 32 bits. */
    return printer->instruction->op == MG_OP_v_ldexp_f16 && n == 1 ? MG_TYPE_I32 : printer->info->src[n];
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
    if (neg && !is_float(type) && instruction->op != MG_OP_v_cndmask_b32) {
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
    mg_isa_print_value(printer, source, constant_type(printer, n));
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
    /* The bit of src2 helps to choose the byte of the result. */
    if (mg_isa_type_info(printer->info->dst)->bits == 8)
        sources = 3;
    print_bits(printer, "op_sel", (op_sel & ((1U << sources) - 1)) | (op_sel >> 3) << sources, sources + 1,
               false);
}

static void print_packed_modifiers(struct mg_printer *printer, unsigned sources)
{
    const struct mg_instruction *instruction = printer->instruction;
    const struct mg_op_info *info = printer->info;
    bool packed = mg_isa_type_info(info->src[0])->count == 2 || instruction->op == MG_OP_v_pk_mov_b32;
    if (packed || info->shape == MG_SHAPE_MIXED || info->dst == MG_TYPE_NONE) {
        print_bits(printer, "op_sel", instruction->op_sel, sources, false);
        print_bits(printer, "op_sel_hi", instruction->op_sel_hi, sources, info->shape != MG_SHAPE_MIXED);
    }
    if (info->shape != MG_SHAPE_MIXED) {
        print_bits(printer, "neg_lo", instruction->neg, sources, false);
        print_bits(printer, "neg_hi", instruction->neg_hi, sources, false);
    }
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
    if (printer->info->src[0] == MG_TYPE_F64 && instruction->target != MG_GFX90A)
        print_bits(printer, "neg", instruction->matrix.blgp, 3, false);
    else if (printer->info->shape == MG_SHAPE_MATRIX)
        mg_isa_print_number(printer, "blgp", instruction->matrix.blgp);
}

static void print_dpp(struct mg_printer *printer)
{
    static const char *const by_row[] = {"row_shl", "row_shr", "row_ror", [5] = "row_newbcast"};
    static const char *const by_wave[] = {"wave_shl:1", "wave_rol:1", "wave_shr:1", "wave_ror:1"};
    static const char *const others[] = {"row_mirror", "row_half_mirror", "row_bcast:15", "row_bcast:31"};
    const struct mg_instruction *instruction = printer->instruction;
    unsigned control = instruction->dpp.control;
    if (control < 0x100)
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

void mg_isa_print_vector(struct mg_printer *printer)
{
    static const char *const output_modifiers[] = {"", " mul:2", " mul:4", " div:2"};
    const struct mg_instruction *instruction = printer->instruction;
    const struct mg_op_info *info = printer->info;
    unsigned sources = written_sources(printer);

    mg_isa_print(printer, "%s", suffix(printer));
    mg_isa_print_operand(printer, &instruction->dst, info->dst);
    mg_isa_print_operand(printer, &instruction->sdst, MG_TYPE_MASK);
    for (unsigned n = 0; n < sources; n++)
        print_source(printer, n);

    if (instruction->truth_table != 0)
        mg_isa_print(printer, instruction->truth_table <= 10 ? " bitop3:%u" : " bitop3:0x%x",
                     instruction->truth_table);
    if (info->shape == MG_SHAPE_MATRIX || info->shape == MG_SHAPE_SPARSE_MATRIX)
        print_matrix_modifiers(printer);
    else if (instruction->format == MG_FORMAT_VOP3P)
        print_packed_modifiers(printer, sources);
    else if (instruction->format == MG_FORMAT_VOP3)
        print_vop3_op_sel(printer, sources);
    mg_isa_print_flag(printer, instruction->clamp, "clamp");
    mg_isa_print(printer, "%s", output_modifiers[instruction->omod]);
    if (instruction->dpp.present)
        print_dpp(printer);
    if (instruction->sdwa.present)
        print_sdwa(printer, sources);
}
