/* Emitting steps, and bringing operands into registers. */
#include <assert.h>
#include <string.h>

#include "wave/lower/lower.h"
#include "wave/scalar/scalar.h"

struct mg_step *mg_lower_emit(struct mg_lowering *lowering, mg_handler *handler)
{
    assert(handler && lowering->step_count < MG_LOWER_STEPS_PER_BLOCK);
    struct mg_step *step = &lowering->steps[lowering->step_count++];
    *step = (struct mg_step){.run = handler};
    return step;
}

struct mg_step *mg_lower_unary(struct mg_lowering *lowering, mg_handler *handler, uint32_t dst,
                               uint32_t source, uint32_t control)
{
    struct mg_step *step = mg_lower_emit(lowering, handler);
    step->dst = dst;
    step->src[0] = source;
    step->control = control;
    return step;
}

uint32_t mg_lower_temporary(struct mg_lowering *lowering, unsigned dwords)
{
    unsigned first = MG_VGPR_FIRST_TEMPORARY + MG_LOWER_KEPT_SPLATS + lowering->vector_temporaries;
    assert(first + dwords <= MG_VGPR_FIRST_INDEX);
    lowering->vector_temporaries += dwords;
    return mg_step_vgpr(first);
}

uint32_t mg_lower_scalar_temporary(struct mg_lowering *lowering)
{
    unsigned first = MG_SGPR_FIRST_TEMPORARY + 2 * lowering->scalar_temporaries++;
    assert(first < MG_SGPR_SAVED_EXEC);
    return mg_step_sgpr(first);
}

static bool is_null(const struct mg_operand *operand)
{
    return operand->kind == MG_OPERAND_SGPR && operand->index == MG_SGPR_NULL;
}

uint32_t mg_lower_register(const struct mg_operand *operand)
{
    if (is_null(operand))
        return mg_step_sgpr(MG_SGPR_DISCARDED);
    return operand->kind == MG_OPERAND_VGPR ? mg_step_vgpr(operand->index) : mg_step_sgpr(operand->index);
}

static bool is_constant(const struct mg_operand *operand)
{
    return operand->kind == MG_OPERAND_INLINE || operand->kind == MG_OPERAND_LITERAL ||
           operand->kind == MG_OPERAND_NONE || is_null(operand);
}

void mg_lower_move(struct mg_lowering *lowering, uint32_t to, uint32_t from, unsigned dwords)
{
    for (uint32_t offset = 0; offset < dwords * MG_VGPR_BYTES; offset += MG_VGPR_BYTES)
        mg_lower_unary(lowering, lowering->backend->ops[MG_OP_v_mov_b32], to + offset, from + offset, 0);
}

void mg_lower_move_mask(struct mg_lowering *lowering, uint32_t to, uint32_t from)
{
    enum mg_op move = lowering->lanes == MG_MAX_LANES ? MG_OP_s_mov_b64 : MG_OP_s_mov_b32;
    mg_lower_unary(lowering, lowering->backend->ops[move], to, from, 0);
}

void mg_lower_set_scalar(struct mg_lowering *lowering, uint32_t to, uint64_t value)
{
    mg_lower_unary(lowering, lowering->backend->ops[MG_OP_s_mov_b64], to, mg_step_sgpr(MG_SGPR_ZERO), 0)
        ->constant[0] = value;
}

uint32_t mg_lower_scalar(struct mg_lowering *lowering, const struct mg_operand *operand)
{
    if (is_constant(operand) && operand->value == 0)
        return mg_step_sgpr(MG_SGPR_ZERO);
    if (!is_constant(operand) && operand->kind != MG_OPERAND_SPECIAL)
        return mg_lower_register(operand);
    uint32_t temporary = mg_lower_scalar_temporary(lowering);
    if (is_constant(operand))
        mg_lower_set_scalar(lowering, temporary, operand->value);
    else
        mg_lower_unary(lowering, mg_step_read_special, temporary, 0, operand->index);
    return temporary;
}

void mg_lower_scalar_source(struct mg_lowering *lowering, struct mg_step *step, unsigned n,
                            const struct mg_operand *operand)
{
    step->src[n] = is_constant(operand) ? mg_step_sgpr(MG_SGPR_ZERO) : mg_lower_scalar(lowering, operand);
    step->constant[n] = is_constant(operand) ? operand->value : 0;
}

static uint32_t emit_dword(struct mg_lowering *lowering, uint32_t to, const struct mg_operand *operand,
                           unsigned dword, uint32_t keep, uint32_t flip)
{
    mg_handler *handler = lowering->backend->splat;
    uint32_t source = mg_step_sgpr(MG_SGPR_ZERO);
    if (operand->kind == MG_OPERAND_VGPR) {
        handler = lowering->backend->modify;
        source = mg_step_vgpr(operand->index + dword);
    } else if (is_constant(operand)) {
        flip ^= (uint32_t)(operand->value >> (dword % 2 * 32)) & keep;
    } else {
        source = mg_lower_scalar(lowering, operand) + dword * 4;
    }
    struct mg_step *step = mg_lower_unary(lowering, handler, to, source, 0);
    step->keep = keep;
    step->flip = flip;
    return to;
}

uint32_t mg_lower_dword(struct mg_lowering *lowering, const struct mg_operand *operand, unsigned dword,
                        uint32_t keep, uint32_t flip)
{
    if (operand->kind == MG_OPERAND_VGPR && keep == UINT32_MAX && !flip)
        return mg_step_vgpr(operand->index + dword);
    bool is_ordinary = operand->kind == MG_OPERAND_SGPR && operand->index + dword < MG_SGPR_FLAT_SCRATCH;
    if (is_constant(operand) || is_ordinary) {
        struct mg_kept_splat wanted = {operand->index + dword, keep, flip};
        if (!is_ordinary)
            wanted = (struct mg_kept_splat){MG_SGPR_ZERO, 0,
                                            ((uint32_t)(operand->value >> (dword % 2 * 32)) & keep) ^ flip};
        for (unsigned n = 0; n < lowering->splat_count; n++)
            if (memcmp(&lowering->splats[n], &wanted, sizeof wanted) == 0)
                return mg_step_vgpr(MG_VGPR_FIRST_TEMPORARY + n);
        if (lowering->splat_count < MG_LOWER_KEPT_SPLATS) {
            uint32_t kept = mg_step_vgpr(MG_VGPR_FIRST_TEMPORARY + lowering->splat_count);
            lowering->splats[lowering->splat_count++] = wanted;
            return emit_dword(lowering, kept, operand, dword, keep, flip);
        }
    }
    return emit_dword(lowering, mg_lower_temporary(lowering, 1), operand, dword, keep, flip);
}

void mg_lower_forget_splats(struct mg_lowering *lowering, const struct mg_operand *written)
{
    for (unsigned n = 0; written->kind == MG_OPERAND_SGPR && n < lowering->splat_count; n++)
        if (lowering->splats[n].sgpr - written->index < written->dwords)
            lowering->splats[n].sgpr = UINT32_MAX;
}

uint32_t mg_lower_vector(struct mg_lowering *lowering, const struct mg_operand *operand, unsigned dwords)
{
    if (operand->kind == MG_OPERAND_VGPR || dwords == 1)
        return mg_lower_dword(lowering, operand, 0, UINT32_MAX, 0);
    struct mg_operand held = *operand;
    if (held.kind == MG_OPERAND_SPECIAL)
        held = (struct mg_operand){MG_OPERAND_SGPR, 2,
                                   (uint16_t)((mg_lower_scalar(lowering, operand) - mg_step_sgpr(0)) / 4), 0};
    uint32_t first = mg_lower_temporary(lowering, dwords);
    for (unsigned dword = 0; dword < dwords; dword++)
        emit_dword(lowering, first + dword * MG_VGPR_BYTES, &held,
                   operand->kind == MG_OPERAND_SPECIAL ? dword % 2 : dword, UINT32_MAX, 0);
    return first;
}

void mg_lower_jump(struct mg_lowering *lowering, uint64_t target)
{
    mg_lower_emit(lowering, mg_step_jump)->pc = target;
    lowering->ends_block = true;
}

void mg_lower_stop(struct mg_lowering *lowering, enum mg_stop reason, uint32_t detail)
{
    struct mg_step *step = mg_lower_unary(lowering, mg_step_stop, 0, detail, reason);
    step->pc = lowering->pc;
    step->offset = (int64_t)lowering->next_pc;
    lowering->ends_block = true;
}
