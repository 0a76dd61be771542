/* The steps of scalar float arithmetic: the vector instruction that does the same, on lane 0 of temporaries.
 */
#include "wave/lower/lower.h"

static enum mg_op vector_twin(enum mg_op op)
{
    static const uint16_t twins[MG_OP_COUNT] = {
#define OP(name, shape, operation, ...) [MG_OP_##name] = MG_OP_##operation,
#include "isa/table/scalar_float.def"
#undef OP
    };
    return twins[op];
}

/* Its second source is 0. */
static void emit_scalar(struct mg_lowering *lowering, enum mg_op op, uint32_t dst, uint32_t source)
{
    struct mg_step *step = mg_lower_unary(lowering, lowering->backend->ops[op], dst, source, 0);
    step->src[1] = mg_step_sgpr(MG_SGPR_ZERO);
}

bool mg_lower_scalar_float(struct mg_lowering *lowering)
{
    struct mg_instruction *instruction = &lowering->instruction;
    uint32_t result = mg_lower_register(&instruction->dst);
    enum mg_type result_type = lowering->info->dst;
    bool compares = result_type == MG_TYPE_NONE;
    for (unsigned n = 0; n < 3 && instruction->src[n].kind != MG_OPERAND_NONE; n++)
        instruction->src[n] = mg_lower_held_in(mg_lower_vector(lowering, &instruction->src[n], 1));
    instruction->op_sel = mg_lower_has_flag(lowering, MG_OP_FLAG_D16_HI);
    instruction->op = vector_twin(instruction->op);
    lowering->info = mg_isa_op_info(instruction->op);

    uint32_t held = compares ? mg_lower_scalar_temporary(lowering) : mg_lower_temporary(lowering, 1);
    instruction->dst =
        compares ? (struct mg_operand){MG_OPERAND_SGPR, 1, (uint16_t)((held - mg_step_sgpr(0)) / 4), 0}
                 : mg_lower_held_in(held);
    if (result_type == MG_TYPE_F16) /* The other half of the result is 0. */
        mg_lower_unary(lowering, lowering->backend->splat, held, mg_step_sgpr(MG_SGPR_ZERO), 0);

    uint32_t exec = mg_step_sgpr(MG_SGPR_EXEC), saved = mg_step_sgpr(MG_SGPR_SAVED_EXEC);
    mg_lower_move_mask(lowering, saved, exec);
    mg_lower_move_mask(lowering, exec,
                       mg_lower_scalar(lowering, &(struct mg_operand){MG_OPERAND_LITERAL, 2, 0, 1}));
    bool lowered = mg_lower_vector_instruction(lowering);
    mg_lower_move_mask(lowering, exec, saved);
    emit_scalar(lowering, compares ? MG_OP_s_cmp_lg_u32 : MG_OP_v_readlane_b32, result, held);
    return lowered;
}
