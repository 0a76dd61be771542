/* The steps of v_interp_*: an FMA, some of whose sources come from a fixed lane of each four. */
#include "wave/lower/lower.h"
#include "wave/soft_float.h"

static uint32_t source_as_f32(struct mg_lowering *lowering, unsigned n)
{
    enum mg_type type = lowering->info->src[n];
    uint32_t source = mg_lower_source(lowering, n, type);
    if (type == MG_TYPE_F32)
        return source;
    return mg_lower_unary(lowering, lowering->backend->ops[MG_OP_v_cvt_f32_f16],
                          mg_lower_temporary(lowering, 1), source, 0)
        ->dst;
}

bool mg_lower_interpolation(struct mg_lowering *lowering)
{
    struct mg_operand *sources = lowering->instruction.src;
    enum mg_op op = lowering->instruction.op;
    bool is_first_step = lowering->info->shape == MG_SHAPE_INTERPOLATE_FIRST;
    sources[0] = mg_lower_from_quad(lowering, &sources[0], is_first_step ? 1 : 2);
    if (is_first_step)
        sources[2] = mg_lower_from_quad(lowering, &sources[2], 0);

    bool to_half = lowering->info->dst == MG_TYPE_F16;
    struct mg_step step = {.run =
                               lowering->backend->ops[to_half ? MG_OP_v_fma_mixlo_f16 : MG_OP_v_fma_mix_f32]};
    for (unsigned n = 0; n < 3; n++)
        step.src[n] = source_as_f32(lowering, n);
    uint32_t mode = lowering->mode;
    if (op == MG_OP_v_interp_p10_rtz_f16_f32 || op == MG_OP_v_interp_p2_rtz_f16_f32)
        lowering->mode |= MG_ROUND_TO_ZERO << MG_MODE_ROUND_F32_SHIFT | MG_ROUND_TO_ZERO
                                                                            << MG_MODE_ROUND_F64_F16_SHIFT;
    mg_lower_operation(lowering, step, lowering->info->dst);
    lowering->mode = mode;
    return true;
}
