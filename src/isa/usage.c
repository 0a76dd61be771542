/* Works out an instruction's classes, and the registers that it reads and writes, implied ones included. */
#include "isa/usage.h"

#include <stdio.h>

#include "base/macros.h"

enum {
    OP_SEL_RESULT = 1 << 3,
    OP_SEL_RESULT_BYTE = 1 << 2,
    HARDWARE_MODE = 1,
};

static void use_range(struct mg_usage *usage, enum mg_use use, unsigned first, unsigned count)
{
    usage->registers[use] = (struct mg_used_registers){(uint16_t)first, (uint16_t)count};
    usage->uses |= 1U << use;
}

static inline void use_operand(struct mg_usage *usage, enum mg_use use, const struct mg_operand *operand)
{
    if (operand->kind == MG_OPERAND_VGPR)
        use_range(usage, use, MG_USED_FIRST_VGPR + operand->index, operand->dwords);
    else if (operand->kind == MG_OPERAND_SGPR && operand->index != MG_SGPR_NULL)
        use_range(usage, use, operand->index, operand->dwords);
    else if (operand->kind == MG_OPERAND_SPECIAL && operand->index == MG_SPECIAL_VCCZ)
        use_range(usage, MG_USE_ZERO_FLAG, MG_SGPR_VCC, 2);
    else if (operand->kind == MG_OPERAND_SPECIAL && operand->index == MG_SPECIAL_EXECZ)
        use_range(usage, MG_USE_ZERO_FLAG, MG_SGPR_EXEC, 2);
}

static unsigned matrix_edge(enum mg_op op)
{
    static const uint8_t edges[MG_OP_COUNT] = {
#define none 0
#define tile4 4
#define tile16 16
#define tile32 32
#define OP(name, shape, edge, ...) [MG_OP_##name] = (edge),
#include "isa/table/matrix.def"
#undef OP
    };
    return edges[op];
}

static bool has_8_bit_format(const struct mg_instruction *instruction)
{
    return mg_isa_type_info(mg_isa_matrix_format(instruction->matrix.cbsz))->bits == 32 * 8 ||
           mg_isa_type_info(mg_isa_matrix_format(instruction->matrix.blgp))->bits == 32 * 8;
}

static void classify_mfma(const struct mg_instruction *instruction, const struct mg_op_info *info,
                          struct mg_usage *usage)
{
    unsigned edge = matrix_edge(instruction->op), passes = edge / 2;
    const struct mg_features *features = mg_isa_features(instruction->target);
    if (info->src[0] == MG_TYPE_F64) {
        usage->classes = edge == 4 ? MG_CLASS_DGEMM_4X4 : MG_CLASS_DGEMM_16X16;
        passes = edge == 4 ? 4 : features->mfma_f64_passes;
    } else if (info->src[0] == MG_TYPE_F32 && features->has_fast_mfma) {
        usage->classes = MG_CLASS_SGEMM | (passes == 2 ? MG_CLASS_SGEMM_2_PASS : 0);
    } else {
        bool has_one_block = instruction->dst.dwords * 64U == edge * edge;
        if (has_one_block && features->has_fast_mfma &&
            !(info->flags & MG_OP_FLAG_ANY_FORMAT && has_8_bit_format(instruction)))
            passes /= 2;
        usage->classes = MG_CLASS_XDL | (passes == 2 ? MG_CLASS_XDL_2_PASS : 0);
    }
    usage->passes = (uint8_t)passes;
}

/* Where the chip's steppings differ, it is the lesser number. */
static uint8_t overlapping_slots(const struct mg_instruction *instruction, const struct mg_op_info *info)
{
    const struct mg_type_info *a = mg_isa_type_info(mg_isa_wmma_source_type(instruction, 0));
    const struct mg_type_info *b = mg_isa_type_info(mg_isa_wmma_source_type(instruction, 1));
    unsigned slots = a->element == MG_TYPE_U8 ? 8 : 4;
    if (info->shape == MG_SHAPE_SPARSE_WMMA)
        return slots / 2;
    if (info->flags & MG_OP_FLAG_ANY_FORMAT)
        return mg_max(a->bits, b->bits) == 64 * 8 ? 4 : 1;
    bool has_8_registers_of_small_floats = a->bits + b->bits == 2 * 256 && a->count > 16 && slots == 4;
    return has_8_registers_of_small_floats ? 1 : slots;
}

static bool shifts_result(const struct mg_instruction *instruction, const struct mg_op_info *info)
{
    if (instruction->sdwa.present)
        return instruction->sdwa.dst_select != MG_SDWA_DWORD;
    if (instruction->format != MG_FORMAT_VOP3)
        return false;
    bool is_byte = mg_isa_type_info(info->dst)->bits == 8;
    return instruction->op_sel & (OP_SEL_RESULT | (is_byte ? OP_SEL_RESULT_BYTE : 0));
}

static uint32_t classes_of_valu(const struct mg_instruction *instruction, const struct mg_op_info *info)
{
    uint32_t classes =
        MG_CLASS_VALU | (instruction->dpp.present ? MG_CLASS_DPP : 0) |
        (shifts_result(instruction, info) ? MG_CLASS_SHIFTS_RESULT : 0) |
        (info->flags & MG_OP_FLAG_TRANSCENDENTAL ? MG_CLASS_TRANSCENDENTAL : 0) |
        (info->flags & MG_OP_FLAG_DOT ? MG_CLASS_DOT : 0) |
        (info->dst == MG_TYPE_F16 ? MG_CLASS_HALF_RESULT : 0) |
        (instruction->format == MG_FORMAT_VOP3P ? MG_CLASS_PACKED : 0) |
        (info->shape == MG_SHAPE_WAVE_MATRIX || mg_isa_is_wmma(info->shape) ? MG_CLASS_WMMA : 0);
    switch (instruction->op) {
    case MG_OP_v_accvgpr_read_b32:
    case MG_OP_v_accvgpr_write_b32:
        return classes & ~MG_CLASS_PACKED;
    case MG_OP_v_mov_b32:
        return classes | (instruction->src[0].kind == MG_OPERAND_INLINE ? MG_CLASS_CONSTANT_MOVE : 0);
    case MG_OP_v_readlane_b32:
        return classes | MG_CLASS_READLANE;
    case MG_OP_v_readfirstlane_b32:
        return classes | MG_CLASS_READFIRSTLANE;
    case MG_OP_v_writelane_b32:
        return classes | MG_CLASS_WRITELANE;
    case MG_OP_v_permlane16_swap_b32:
    case MG_OP_v_permlane32_swap_b32:
    case MG_OP_v_permlane16_b32:
    case MG_OP_v_permlanex16_b32:
    case MG_OP_v_permlane16_var_b32:
    case MG_OP_v_permlanex16_var_b32:
    case MG_OP_v_permlane64_b32:
    case MG_OP_v_permlane_bcast_b32:
    case MG_OP_v_permlane_up_b32:
    case MG_OP_v_permlane_down_b32:
    case MG_OP_v_permlane_xor_b32:
        return classes | MG_CLASS_PERMLANE;
    case MG_OP_v_mul_lo_u32:
    case MG_OP_v_mul_hi_u32:
    case MG_OP_v_mul_hi_i32:
    case MG_OP_v_mad_u64_u32:
    case MG_OP_v_mad_i64_i32:
        return classes | MG_CLASS_WIDE_MULTIPLY;
    case MG_OP_v_fma_f64:
    case MG_OP_v_fmac_f64:
        return classes | MG_CLASS_FMA_F64;
    default:
        return classes;
    }
}

static bool swaps_registers(enum mg_op op)
{
    return op == MG_OP_v_swap_b32 || op == MG_OP_v_swap_b16 || op == MG_OP_v_permlane16_swap_b32 ||
           op == MG_OP_v_permlane32_swap_b32;
}

static void describe_vector(const struct mg_instruction *instruction, const struct mg_op_info *info,
                            struct mg_usage *usage)
{
    if (info->shape == MG_SHAPE_MATRIX || info->shape == MG_SHAPE_SPARSE_MATRIX) {
        classify_mfma(instruction, info, usage);
        use_operand(usage, MG_USE_OTHER0, &instruction->matrix.scale[0]);
        use_operand(usage, MG_USE_OTHER1, &instruction->matrix.scale[1]);
    } else {
        usage->classes = classes_of_valu(instruction, info);
    }
    if (usage->classes & MG_CLASS_WMMA && mg_isa_features(instruction->target)->overlaps_wmma &&
        info->src[0] != MG_TYPE_PK_F32) {
        usage->classes |= MG_CLASS_OVERLAPPED_WMMA;
        usage->passes = overlapping_slots(instruction, info);
    }
    bool is_sparse = info->shape == MG_SHAPE_SPARSE_MATRIX || info->shape == MG_SHAPE_SPARSE_WMMA;
    bool accumulates = !is_sparse && usage->classes & (MG_CLASS_MFMA | MG_CLASS_DOT | MG_CLASS_WMMA);
    use_operand(usage,
                info->src[2] == MG_TYPE_MASK ? MG_USE_CARRY
                : accumulates                ? MG_USE_ACCUMULATOR
                                             : MG_USE_SOURCE2,
                &instruction->src[2]);
    use_range(usage, MG_USE_EXEC, MG_SGPR_EXEC, 2);
    use_operand(usage, MG_USE_SCALAR_RESULT, &instruction->sdst);
    if (info->flags & MG_OP_FLAG_WRITES_EXEC)
        use_range(usage, MG_USE_EXEC_RESULT, MG_SGPR_EXEC, 2);
    if (is_sparse)
        use_operand(usage, MG_USE_ACCUMULATOR, &instruction->dst);
    if (info->shape == MG_SHAPE_RESCALED || info->shape == MG_SHAPE_DOUBLE_RESCALED)
        use_range(usage, MG_USE_IMPLIED, MG_SGPR_VCC, 2);
    if (swaps_registers(instruction->op)) {
        use_operand(usage, MG_USE_SECOND_VECTOR_RESULT, &instruction->src[0]);
        use_operand(usage, MG_USE_SOURCE1, &instruction->dst);
    }
    if (instruction->format == MG_FORMAT_VOPD) {
        use_operand(usage, MG_USE_SECOND_VECTOR_RESULT, &instruction->dual.dst);
        for (unsigned n = 0; n < 3; n++)
            use_operand(usage, MG_USE_OTHER0 + n, &instruction->dual.src[n]);
    }
}

static void use_addresses(const struct mg_instruction *instruction, struct mg_usage *usage)
{
    struct mg_operand address = instruction->memory.vaddr;
    address.dwords = instruction->image.scattered ? 1 : address.dwords;
    use_operand(usage, MG_USE_OTHER0, &address);
    use_operand(usage, MG_USE_OTHER1, &instruction->memory.sbase);
    use_operand(usage, MG_USE_OTHER2, &instruction->memory.soffset);
}

static void describe_memory(const struct mg_instruction *instruction, struct mg_usage *usage)
{
    usage->classes = instruction->format == MG_FORMAT_DS ? MG_CLASS_DS : MG_CLASS_VMEM;
    if (usage->classes == MG_CLASS_VMEM && instruction->src[0].dwords + instruction->src[1].dwords > 2 &&
        instruction->format != MG_FORMAT_MIMG && instruction->memory.soffset.kind != MG_OPERAND_SGPR)
        usage->classes |= MG_CLASS_WIDE_STORE;
    use_addresses(instruction, usage);
    if (instruction->memory.to_lds || instruction->memory.gds ||
        instruction->op == MG_OP_ds_read_addtid_b32 || instruction->op == MG_OP_ds_write_addtid_b32)
        use_range(usage, MG_USE_IMPLIED, MG_SGPR_M0, 1);
}

static void describe_scalar(const struct mg_instruction *instruction, struct mg_usage *usage)
{
    unsigned hardware_register = MG_USED_FIRST_HARDWARE + (unsigned)mg_bits(instruction->simm16, 5, 0);
    usage->classes = MG_CLASS_SALU;
    switch (instruction->op) {
    case MG_OP_s_setreg_b32:
    case MG_OP_s_setreg_imm32_b32:
        use_range(usage, MG_USE_HARDWARE_RESULT, hardware_register, 1);
        /* fall through */
    case MG_OP_s_getreg_b32:
        use_range(usage, MG_USE_IMPLIED, hardware_register, 1);
        break;
    case MG_OP_s_setvskip:
        use_range(usage, MG_USE_HARDWARE_RESULT, MG_USED_FIRST_HARDWARE + HARDWARE_MODE, 1);
        break;
    case MG_OP_s_set_vgpr_msb:
        usage->classes |= MG_CLASS_SETS_MSBS;
        use_range(usage, MG_USE_IMPLIED, MG_USED_FIRST_HARDWARE + HARDWARE_MODE, 1);
        break;
    case MG_OP_s_sendmsg:
    case MG_OP_s_movrels_b32:
    case MG_OP_s_movrels_b64:
    case MG_OP_s_movreld_b32:
    case MG_OP_s_movreld_b64:
        use_range(usage, MG_USE_IMPLIED, MG_SGPR_M0, 1);
        break;
    case MG_OP_s_waitcnt:
    case MG_OP_s_barrier:
    case MG_OP_s_sleep:
    case MG_OP_s_trap:
        usage->classes |= MG_CLASS_WAIT;
        break;
    default:
        break;
    }
}

void mg_isa_find_usage(const struct mg_instruction *instruction, struct mg_usage *usage)
{
    *usage =
        (struct mg_usage){.op = instruction->op, .simm16 = instruction->simm16, .size = instruction->size};
    use_operand(usage, instruction->dst.kind == MG_OPERAND_VGPR ? MG_USE_VECTOR_RESULT : MG_USE_SCALAR_RESULT,
                &instruction->dst);
    bool is_reversed = mg_isa_is_permuted(instruction, 1);
    use_operand(usage, MG_USE_SOURCE0, &instruction->src[is_reversed]);
    use_operand(usage, MG_USE_SOURCE1, &instruction->src[!is_reversed]);
    if (instruction->format < MG_FORMAT_SMEM)
        describe_scalar(instruction, usage);
    else if (instruction->format == MG_FORMAT_SMEM)
        use_addresses(instruction, usage);
    else if (instruction->format < MG_FORMAT_DS)
        describe_vector(instruction, mg_isa_op_info(instruction->op), usage);
    else
        describe_memory(instruction, usage);
}

struct mg_register_name mg_isa_name_register(unsigned number, bool has_acc_vgprs)
{
    struct mg_register_name name;
    unsigned vector = number - MG_USED_FIRST_VGPR;
    if (number >= MG_USED_FIRST_HARDWARE)
        snprintf(name.text, sizeof name.text, "hwreg(%u)", number % 64);
    else if (has_acc_vgprs && number >= MG_USED_FIRST_VGPR + MG_VGPR_FIRST_ACC)
        snprintf(name.text, sizeof name.text, "a%u", vector - MG_VGPR_FIRST_ACC);
    else if (number >= MG_USED_FIRST_VGPR)
        snprintf(name.text, sizeof name.text, "v%u", vector);
    else if (number >= MG_SGPR_M0)
        snprintf(name.text, sizeof name.text, "%s", number == MG_SGPR_M0 ? "m0" : "exec");
    else if (number >= MG_SGPR_TTMP)
        snprintf(name.text, sizeof name.text, "ttmp%u", number - MG_SGPR_TTMP);
    else if (number >= MG_SGPR_VCC)
        snprintf(name.text, sizeof name.text, "vcc");
    else
        snprintf(name.text, sizeof name.text, "s%u", number);
    return name;
}
