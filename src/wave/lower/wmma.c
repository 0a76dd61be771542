/* Derives the plan of one of GFX12's WMMAs or SWMMACs from its row and its fields. */
#include "wave/code_cache.h"
#include "wave/lower/lower.h"
#include "wave/wmma_plan.h"

enum {
    ROWS = 16,
    SUM_DWORDS = 8, /* Of that many rows of F32. */
};

static struct mg_wmma_operand describe(uint32_t registers, enum mg_type type)
{
    return (struct mg_wmma_operand){.registers = registers,
                                    .element = mg_isa_type_info(type)->element,
                                    .dwords = mg_isa_type_dwords(type)};
}

/* How many consecutive k a lane has. It shows only where A and B differ in their layouts, or k has scales. */
static unsigned run_of(const struct mg_lowering *lowering, unsigned n, unsigned bits)
{
    if (lowering->info->shape == MG_SHAPE_SPARSE_WMMA)
        return (mg_lower_has_flag(lowering, MG_OP_FLAG_REUSES) ? 8 : 64 / bits) << n;
    if (lowering->info->src[1] == MG_TYPE_FP4X64 || mg_lower_has_flag(lowering, MG_OP_FLAG_ANY_FORMAT))
        return bits == 8 ? 16 : 32;
    return 64 / bits;
}

static struct mg_wmma_operand plan_factor(const struct mg_lowering *lowering, unsigned n)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    enum mg_type format = mg_isa_wmma_source_type(instruction, n);
    const struct mg_type_info *type = mg_isa_type_info(format);
    struct mg_wmma_operand factor = describe(mg_lower_register(&instruction->src[n]), format);
    unsigned bits = type->bits / type->count;
    bool is_negated = instruction->neg >> n & 1;
    factor.run = mg_min(run_of(lowering, n, bits), type->count);
    if (mg_lower_has_flag(lowering, MG_OP_FLAG_NEG_IS_SIGNED) && is_negated)
        factor.element = bits == 8 ? MG_TYPE_I8 : MG_TYPE_I4;
    else if (bits == 32)
        factor.flip = (uint32_t)is_negated << 31;
    else if (bits == 16)
        factor.flip = (uint32_t)is_negated << 15 | (instruction->neg_hi >> n & 1U) << 31;
    return factor;
}

/* A register of indices has room for several sets, of two bits for each element that a lane has of A. */
static void plan_sparsity(struct mg_wmma_plan *plan, const struct mg_instruction *instruction)
{
    unsigned set_bits = plan->depth * instruction->src[0].dwords / plan->a.dwords;
    plan->indices = mg_lower_register(&instruction->src[2]);
    plan->index_shift = instruction->op_sel * set_bits % 32;
    plan->c = plan->d;
    if (instruction->op ==
        MG_OP_v_swmmac_bf16f32_16x16x64_bf16) /* D takes the first half of C's registers. */
        plan->d = describe(plan->c.registers, MG_TYPE_BF16X8);
}

static void plan_addend(struct mg_wmma_plan *plan, struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    plan->c = describe(mg_lower_vector(lowering, &instruction->src[2], 1), lowering->info->src[2]);
    plan->c_is_splat = instruction->src[2].kind != MG_OPERAND_VGPR;
    if (plan->c.element == MG_TYPE_I32)
        return;
    plan->keep = instruction->neg_hi & 4 ? INT32_MAX : UINT32_MAX;
    plan->flip = instruction->neg & 4 ? 1U << 31 : 0;
}

/* The constant 0 stands for no scale. */
static struct mg_wmma_scales plan_scales(struct mg_lowering *lowering, unsigned n)
{
    const __typeof__(lowering->instruction.matrix) *matrix = &lowering->instruction.matrix;
    const struct mg_operand *scale = &matrix->scale[n];
    if (scale->kind == MG_OPERAND_INLINE && !scale->value)
        return (struct mg_wmma_scales){0};
    return (struct mg_wmma_scales){
        .registers = mg_lower_vector(lowering, scale, scale->dwords),
        .first_lane = (matrix->scale_rows >> n & 1) * ROWS,
        .run = 32 / scale->dwords,
        .is_uniform = scale->kind != MG_OPERAND_VGPR,
        .format = matrix->scale_formats[n],
    };
}

/* gfx1250's indices fill their registers, so the manual allows no index_key. */
static bool is_reserved(const struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    if (lowering->info->shape == MG_SHAPE_SPARSE_WMMA)
        return instruction->op_sel && mg_lower_has_flag(lowering, MG_OP_FLAG_REUSES);
    return instruction->matrix.scale_formats[0] > MG_SCALE_E4M3 ||
           instruction->matrix.scale_formats[1] > MG_SCALE_E4M3;
}

static void emit_product(struct mg_lowering *lowering, const struct mg_wmma_plan *plan)
{
    struct mg_wmma_plan *kept = mg_code_cache_alloc(lowering->cache, sizeof *kept);
    *kept = *plan;
    mg_lower_emit(lowering, lowering->backend->ops[lowering->instruction.op])->data = kept;
}

/* The second 16 rows are in the second half of the registers of A, C and D, and their scales in the upper
 * lanes. */
static void emit_two_products(struct mg_lowering *lowering, struct mg_wmma_plan plan)
{
    plan.depth /= 2;
    plan.a.dwords /= 2;
    plan.c.dwords = plan.d.dwords = SUM_DWORDS;
    plan.scales[0].first_lane = 0;
    emit_product(lowering, &plan);
    plan.a.registers += plan.a.dwords * MG_VGPR_BYTES;
    plan.c.registers += plan.c_is_splat ? 0 : SUM_DWORDS * MG_VGPR_BYTES;
    plan.d.registers += SUM_DWORDS * MG_VGPR_BYTES;
    plan.scales[0].first_lane = ROWS;
    emit_product(lowering, &plan);
}

bool mg_lower_wmma(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    if (is_reserved(lowering))
        return false;
    bool stays_finite =
        lowering->features->wmma_follows_fp16_overflow && lowering->mode & MG_MODE_FP16_OVERFLOW;
    struct mg_wmma_plan plan = {
        .a = plan_factor(lowering, 0),
        .b = plan_factor(lowering, 1),
        .d = describe(mg_lower_register(&instruction->dst), lowering->info->dst),
        .keep = UINT32_MAX,
        .depth = 2 * mg_isa_type_info(lowering->info->src[0])->count,
        .saturate = stays_finite || (instruction->clamp && !mg_isa_is_float(lowering->info->dst)),
    };
    for (unsigned n = 0; n < 2 && instruction->format == MG_FORMAT_VOP3PX2; n++)
        plan.scales[n] = plan_scales(lowering, n);
    if (lowering->info->shape == MG_SHAPE_SPARSE_WMMA)
        plan_sparsity(&plan, instruction);
    else
        plan_addend(&plan, lowering);
    if (plan.d.dwords > SUM_DWORDS)
        emit_two_products(lowering, plan);
    else
        emit_product(lowering, &plan);
    return true;
}
