/* Derives the plan of one of GFX12's WMMAs or SWMMACs from its row and its fields. */
#include "wave/code_cache.h"
#include "wave/lower/lower.h"
#include "wave/wmma_plan.h"

enum {
    SCALE_E8M0 = 0,
    SCALE_E4M3 = 2,
};

static struct mg_wmma_operand describe(uint32_t registers, enum mg_type type)
{
    return (struct mg_wmma_operand){.registers = registers,
                                    .element = mg_isa_type_info(type)->element,
                                    .dwords = mg_isa_type_dwords(type)};
}

static struct mg_wmma_operand plan_factor(const struct mg_lowering *lowering, unsigned n, unsigned run_bits)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    enum mg_type format = mg_isa_wmma_source_type(instruction, n);
    const struct mg_type_info *type = mg_isa_type_info(format);
    struct mg_wmma_operand factor = describe(mg_lower_register(&instruction->src[n]), format);
    unsigned bits = type->bits / type->count;
    bool is_negated = instruction->neg >> n & 1;
    factor.run = mg_min(run_bits / bits, type->count);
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

static struct mg_wmma_scales plan_scales(struct mg_lowering *lowering, unsigned n)
{
    const __typeof__(lowering->instruction.matrix) *matrix = &lowering->instruction.matrix;
    return (struct mg_wmma_scales){
        .registers = mg_lower_vector(lowering, &matrix->scale[n], matrix->scale[n].dwords),
        .first_lane = (matrix->scale_rows >> n & 1) * 16,
        .run = 32 / matrix->scale[n].dwords,
        .is_e4m3 = matrix->scale_formats[n] == SCALE_E4M3,
    };
}

/* Nothing public says where 6-bit elements lie, or what the special values of E5M3 are. */
static bool has_known_formats(const struct mg_instruction *instruction)
{
    for (unsigned n = 0; n < 2; n++) {
        const struct mg_type_info *type = mg_isa_type_info(mg_isa_wmma_source_type(instruction, n));
        unsigned scales = instruction->matrix.scale_formats[n];
        if (type->bits == 6 * type->count || (scales != SCALE_E8M0 && scales != SCALE_E4M3))
            return false;
    }
    return true;
}

bool mg_lower_wmma(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    bool is_sparse = lowering->info->shape == MG_SHAPE_SPARSE_WMMA;
    if (!has_known_formats(instruction))
        return false;
    /* Of a run of k in one lane. It shows only where A and B differ in their layouts, or k has scales. */
    unsigned run_bits = mg_lower_has_flag(lowering, MG_OP_FLAG_ANY_FORMAT) ? 128 : 64;
    struct mg_wmma_plan *plan = mg_code_cache_alloc(lowering->cache, sizeof *plan);
    *plan = (struct mg_wmma_plan){
        .a = plan_factor(lowering, 0, run_bits),
        .b = plan_factor(lowering, 1, is_sparse ? 2 * run_bits : run_bits),
        .d = describe(mg_lower_register(&instruction->dst), lowering->info->dst),
        .keep = UINT32_MAX,
        .depth = 2 * mg_isa_type_info(lowering->info->src[0])->count,
        .saturate = instruction->clamp,
    };
    for (unsigned n = 0; n < 2 && instruction->format == MG_FORMAT_VOP3PX2; n++)
        plan->scales[n] = plan_scales(lowering, n);
    if (is_sparse)
        plan_sparsity(plan, instruction);
    else
        plan_addend(plan, lowering);
    mg_lower_emit(lowering, lowering->backend->ops[instruction->op])->data = plan;
    return true;
}
