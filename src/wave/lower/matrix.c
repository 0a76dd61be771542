/* Derives an MFMA's, SMFMAC's or WMMA's geometry from its row, and its variations from its fields and MODE.
 */
#include "wave/code_cache.h"
#include "wave/lower/lower.h"
#include "wave/matrix_plan.h"

#define LARGEST_BROADCAST 4
#define F32_EXPONENT_SHIFT 23

static unsigned edge_of(enum mg_op op)
{
    enum {
        none,
        tile4 = 4,
        tile16 = 16,
        tile32 = 32
    };
    static const uint8_t edges[MG_OP_COUNT] = {
#define OP(name, shape, operation, ...) [MG_OP_##name] = operation,
#include "isa/table/matrix.def"
#undef OP
    };
    return edges[op];
}

static struct mg_matrix_operand plan_operand(const struct mg_instruction *instruction, unsigned n)
{
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    unsigned selector = n == 0 ? instruction->matrix.cbsz : instruction->matrix.blgp;
    const struct mg_type_info *type =
        mg_isa_type_info(info->flags & MG_OP_FLAG_ANY_FORMAT ? mg_isa_matrix_format(selector) : info->src[n]);
    unsigned parts = instruction->src[n].dwords == 8 ? 2 : 1;
    return (struct mg_matrix_operand){
        .registers = mg_lower_register(&instruction->src[n]),
        .element = type->element,
        .dwords = instruction->src[n].dwords,
        .parts = parts,
        .lanes = MG_MAX_LANES,
        .run = type->count / parts,
        .in_place =
            type->element == MG_TYPE_F32 && !mg_lower_overlap(&instruction->src[n], &instruction->dst),
    };
}

static void set_broadcast(struct mg_matrix_operand *operand, unsigned rotate, unsigned lanes, unsigned from)
{
    operand->broadcast = true;
    operand->in_place = false;
    operand->rotate = rotate;
    operand->keep = lanes - 1;
    operand->from = from % MG_MAX_LANES;
}

static void plan_broadcasts(struct mg_matrix_plan *plan, const struct mg_instruction *instruction)
{
    unsigned blgp = instruction->matrix.blgp;
    unsigned lanes = MG_MAX_LANES >> mg_min(instruction->matrix.cbsz, LARGEST_BROADCAST);
    if (lanes != MG_MAX_LANES)
        set_broadcast(&plan->a, 0, lanes, lanes * instruction->matrix.abid);
    if (blgp == 1 || blgp == 2)
        set_broadcast(&plan->b, 0, 32, 32 * (blgp - 1));
    else if (blgp == 3)
        set_broadcast(&plan->b, 16, MG_MAX_LANES, 0);
    else if (blgp != 0)
        set_broadcast(&plan->b, 0, 16, 16 * (blgp - 4));
}

static void plan_scale(struct mg_matrix_operand *operand, struct mg_lowering *lowering, unsigned n)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const struct mg_operand *scale = &instruction->matrix.scale[n];
    unsigned byte = (instruction->op_sel >> n & 1) | (instruction->op_sel_hi >> n & 1) << 1;
    operand->scale = mg_lower_vector(lowering, scale, 1);
    operand->scale_shift = scale->kind == MG_OPERAND_VGPR ? 8 * byte : F32_EXPONENT_SHIFT;
}

/* A register of indices has room for several sets, of two bits for each element of A. */
static void plan_sparsity(struct mg_matrix_plan *plan, const struct mg_instruction *instruction)
{
    plan->indices = plan->c;
    plan->c = plan->d;
    if (instruction->matrix.cbsz % 4 == 0)
        plan->index_shift = instruction->matrix.abid * 2 * plan->a.run % 32;
}

static void plan_denormals(struct mg_matrix_plan *plan, const struct mg_features *features, uint32_t mode)
{
    bool keeps_f32_sources = mode >> MG_MODE_DENORM_F32_SHIFT & 1;
    plan->flush_sums =
        features->dots_flush_halves && (plan->a.element == MG_TYPE_F16 || plan->a.element == MG_TYPE_BF16);
    plan->flush_sources = plan->flush_sums || (plan->a.element == MG_TYPE_F32 && !keeps_f32_sources);
    if (plan->flush_sources)
        plan->a.in_place = plan->b.in_place = false;
}

static struct mg_matrix_plan make_plan(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const struct mg_op_info *info = lowering->info;
    enum mg_type sum_type = mg_isa_type_info(info->dst)->element;
    struct mg_matrix_plan plan = {
        .a = plan_operand(instruction, 0),
        .b = plan_operand(instruction, 1),
        .c = mg_lower_vector(lowering, &instruction->src[2], mg_isa_type_dwords(sum_type)),
        .d = mg_lower_register(&instruction->dst),
        .edge = edge_of(instruction->op),
        .result_dwords = instruction->dst.dwords,
        .c_is_splat = instruction->src[2].kind != MG_OPERAND_VGPR,
        .fnuz = lowering->features->has_fnuz_fp8,
        .saturate = lowering->mode & MG_MODE_FP16_OVERFLOW,
    };
    plan.blocks = mg_isa_type_info(info->dst)->count * MG_MAX_LANES / (plan.edge * plan.edge);
    plan.width = plan.edge * plan.blocks;
    plan.depth = plan.a.parts * plan.a.run * MG_MAX_LANES / plan.width;
    plan_denormals(&plan, lowering->features, lowering->mode);

    if (info->shape == MG_SHAPE_SPARSE_MATRIX) {
        plan_sparsity(&plan, instruction);
    } else if (plan.a.element == MG_TYPE_F64) {
        plan.negate = lowering->features->mfma_negates_f64 ? instruction->matrix.blgp : 0;
    } else if (!(info->flags & MG_OP_FLAG_ANY_FORMAT)) {
        plan_broadcasts(&plan, instruction);
    } else if (instruction->format == MG_FORMAT_VOP3PX2 && instruction->matrix.abid % 2 == 1) {
        plan_scale(&plan.a, lowering, 0);
        plan_scale(&plan.b, lowering, 1);
    }
    plan.in_place =
        plan.a.in_place && plan.b.in_place && plan.c == plan.d && plan.blocks == 1 && !plan.saturate;
    plan.is_plain = plan.blocks == 1 && !plan.indices && !plan.a.broadcast && !plan.b.broadcast &&
                    !plan.a.scale && !plan.flush_sources && !plan.saturate;
    return plan;
}

bool mg_lower_matrix_instruction(struct mg_lowering *lowering)
{
    struct mg_matrix_plan *plan = mg_code_cache_alloc(lowering->cache, sizeof *plan);
    *plan = make_plan(lowering);
    mg_lower_emit(lowering, lowering->backend->ops[lowering->instruction.op])->data = plan;
    return true;
}

/* neg and neg_hi negate the even and the odd elements of a float source. */
static struct mg_matrix_operand plan_wave_operand(struct mg_lowering *lowering, unsigned n)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const struct mg_operand *source = &instruction->src[n];
    struct mg_matrix_operand operand = {
        .registers = mg_lower_register(source),
        .element = mg_isa_type_info(lowering->info->src[n])->element,
        .parts = 1,
        .lanes = 16,
        .run = 16,
    };
    uint32_t flip = (instruction->neg >> n & 1U) << 15 | (instruction->neg_hi >> n & 1U) << 31;
    if (mg_lower_has_flag(lowering, MG_OP_FLAG_NEG_IS_SIGNED)) {
        if (instruction->neg >> n & 1)
            operand.element = operand.element == MG_TYPE_U8 ? MG_TYPE_I8 : MG_TYPE_I4;
    } else if (flip) {
        /* Temporaries are handed out in order. */
        operand.registers = mg_lower_dword(lowering, source, 0, UINT32_MAX, flip);
        for (unsigned dword = 1; dword < source->dwords; dword++)
            mg_lower_dword(lowering, source, dword, UINT32_MAX, flip);
    }
    return operand;
}

bool mg_lower_wave_matrix(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    bool is_float = !mg_lower_has_flag(lowering, MG_OP_FLAG_NEG_IS_SIGNED);
    bool c_is_splat = instruction->src[2].kind != MG_OPERAND_VGPR;
    struct mg_wave_matrix_plan *plan = mg_code_cache_alloc(lowering->cache, sizeof *plan);
    *plan = (struct mg_wave_matrix_plan){
        .c = mg_lower_vector(lowering, &instruction->src[2], 1),
        .d = mg_lower_register(&instruction->dst),
        .keep = is_float && instruction->neg_hi & 4 ? INT32_MAX : UINT32_MAX,
        .flip = is_float && instruction->neg & 4 ? 1U << 31 : 0,
        .sum = mg_isa_type_info(lowering->info->dst)->element,
        .shift = instruction->op_sel & 4 ? 16 : 0,
        .c_is_splat = c_is_splat,
        .saturate = instruction->clamp,
    };
    plan->a = plan_wave_operand(lowering, 0);
    plan->b = plan_wave_operand(lowering, 1);
    mg_lower_emit(lowering, lowering->backend->ops[instruction->op])->data = plan;
    return true;
}
