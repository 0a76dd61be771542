/* Reads FLOPs and cycles out of the instruction tables. */
#include "counters/cost.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "isa/usage.h"

enum {
    CYCLES_PER_PASS = 4,
    TRANSCENDENTAL_SLOWDOWN = 4,
    RDNA_DOUBLE_SLOWDOWN = 16,
};

static enum mg_number number_of(enum mg_type type)
{
    switch (mg_isa_type_info(type)->element) {
    case MG_TYPE_F64:
        return MG_NUMBER_F64;
    case MG_TYPE_F32:
        return MG_NUMBER_F32;
    case MG_TYPE_XF32:
        return MG_NUMBER_XF32;
    case MG_TYPE_F16:
        return MG_NUMBER_F16;
    case MG_TYPE_BF16:
        return MG_NUMBER_BF16;
    case MG_TYPE_FP8:
    case MG_TYPE_BF8:
        return MG_NUMBER_F8;
    case MG_TYPE_FP6:
    case MG_TYPE_BF6:
        return MG_NUMBER_F6;
    case MG_TYPE_FP4:
        return MG_NUMBER_F4;
    default:
        return MG_NUMBER_INTEGER;
    }
}

static bool starts_with_any(const char *text, char *const *prefixes)
{
    while (*prefixes && !mg_text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

/* As rocprofiler-compute has it: two for a multiply-add, and one for a sum, product or transcendental. */
static unsigned flops_of_lane(const struct mg_op_info *info, enum mg_number *number)
{
    if (mg_text_starts_with(info->name, "v_dot4_f32")) {
        *number = MG_NUMBER_F8;
        return 8;
    }
    if (!mg_isa_is_float(info->src[0]))
        return 0;
    const char *operation = info->name + strlen(mg_text_starts_with(info->name, "v_pk_") ? "v_pk_" : "v_");
    unsigned each = starts_with_any(operation, MG_WORDS("fma", "mad", "mac", "dot", "div_fmas")) ? 2
                    : starts_with_any(operation, MG_WORDS("add_", "sub", "mul_"))
                        ? 1
                        : (info->flags & MG_OP_FLAG_TRANSCENDENTAL) != 0;
    if (each)
        *number = number_of(info->src[0]);
    return each * mg_isa_type_info(info->src[0])->count;
}

static void add_vector(const struct mg_instruction *instruction, struct mg_cost *cost)
{
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    bool is_rdna = mg_isa_features(instruction->target)->has_wave32;
    cost->operations = flops_of_lane(info, &cost->number);
    if (instruction->format == MG_FORMAT_VOPD)
        cost->operations += flops_of_lane(mg_isa_op_info(instruction->dual.op), &cost->number);
    cost->unit_cycles = instruction->lanes / (is_rdna ? 32 : 16);
    if (is_rdna && info->src[0] == MG_TYPE_F64)
        cost->unit_cycles *= RDNA_DOUBLE_SLOWDOWN;
    else if (info->flags & MG_OP_FLAG_TRANSCENDENTAL)
        cost->unit_cycles *= TRANSCENDENTAL_SLOWDOWN;
    cost->issue_cycles = cost->unit_cycles;
}

static enum mg_type factor_type(const struct mg_instruction *instruction, unsigned n)
{
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    if (!(info->flags & MG_OP_FLAG_ANY_FORMAT))
        return info->src[n];
    return mg_isa_is_wmma(info->shape)
               ? mg_isa_wmma_source_type(instruction, n)
               : mg_isa_matrix_format(n ? instruction->matrix.blgp : instruction->matrix.cbsz);
}

/* The name has the sizes, as in v_mfma_f32_32x32x8_f16. A sparse product counts as the dense one. */
static void add_matrix(const struct mg_instruction *instruction, struct mg_cost *cost)
{
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    char *rest = strchr(info->name, 'x');
    while (rest[-1] != '_')
        rest--;
    unsigned long rows = strtoul(rest, &rest, 10), columns = strtoul(rest + 1, &rest, 10);
    unsigned long depth = strtoul(rest + 1, NULL, 10);
    bool is_mfma = info->shape == MG_SHAPE_MATRIX || info->shape == MG_SHAPE_SPARSE_MATRIX;
    unsigned long results = is_mfma ? mg_isa_type_info(info->dst)->count * MG_MAX_LANES : rows * columns;
    cost->operations = (uint32_t)(2 * results * depth);
    cost->number = mg_min(number_of(factor_type(instruction, 0)), number_of(factor_type(instruction, 1)));
    if (is_mfma) {
        struct mg_usage usage;
        mg_isa_find_usage(instruction, &usage);
        cost->unit_cycles = usage.passes * CYCLES_PER_PASS;
    } else {
        uint32_t peak = mg_chip_peak(instruction->target, cost->number, true);
        cost->unit_cycles = peak ? 2 * cost->operations / peak : 0; /* A CU has two SIMDs. */
    }
}

struct mg_cost mg_cost_of(const struct mg_instruction *instruction)
{
    /* CDNA's scheduler visits a SIMD in every fourth cycle. */
    uint32_t turn = mg_isa_features(instruction->target)->has_wave32 ? 1 : 4;
    struct mg_cost cost = {mg_mix_class_of(instruction), .issue_cycles = turn};
    cost.has_lanes = instruction->format > MG_FORMAT_SMEM;
    if (cost.class == MG_MIX_VECTOR)
        add_vector(instruction, &cost);
    else if (cost.class == MG_MIX_MATRIX)
        add_matrix(instruction, &cost);
    else if (instruction->op == MG_OP_s_nop)
        cost.issue_cycles *= mg_bits(instruction->simm16, 3, 0) + 1;
    return cost;
}
