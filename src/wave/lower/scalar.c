/* The steps of scalar arithmetic and control instructions. */
#include "wave/scalar/scalar.h"
#include "wave/lower/lower.h"

enum {
    MESSAGE_DEALLOC_VGPRS = 3,
    MESSAGE_GET_REALTIME = 131,
    FIELD_REPLAY_MODE = 25 << 6 | 1,
    REGISTER_OF_CLUSTER = 28, /* IB_STS2 */
};

static uint64_t branch_target(const struct mg_lowering *lowering)
{
    return lowering->next_pc + (uint64_t)(int16_t)lowering->instruction.simm16 * 4;
}

static void lower_stop(struct mg_lowering *lowering)
{
    uint16_t immediate = lowering->instruction.simm16;
    switch (lowering->instruction.op) {
    case MG_OP_s_barrier_signal: /* Each wave waits for the others to come to their s_barrier_wait. */
        break;
    case MG_OP_s_barrier_wait:
    case MG_OP_s_barrier:
        mg_lower_stop(lowering, MG_STOP_BARRIER, 0);
        break;
    case MG_OP_s_sleep:
    case MG_OP_s_sleep_var:
    case MG_OP_s_monitor_sleep:
        mg_lower_stop(lowering, MG_STOP_SLEEP, immediate);
        break;
    case MG_OP_s_sendmsg:
        /* Nothing waits for the registers that an RDNA wave hands back before it ends. */
        if (lowering->features->encoding == MG_ENCODING_GFX9 || immediate != MESSAGE_DEALLOC_VGPRS)
            mg_lower_stop(lowering, MG_STOP_MESSAGE, immediate);
        break;
    case MG_OP_s_trap:
        mg_lower_stop(lowering, MG_STOP_TRAP, immediate & 0xff);
        break;
    case MG_OP_s_setkill:
        if (immediate & 1)
            mg_lower_stop(lowering, MG_STOP_END, 0);
        break;
    default:
        mg_lower_stop(lowering, MG_STOP_END, 0);
    }
}

static void lower_with_operands(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    struct mg_step step = {lowering->backend->ops[instruction->op], mg_lower_register(&instruction->dst),
                           .control = instruction->simm16};
    mg_lower_scalar_source(lowering, &step, 0, &instruction->src[0]);
    if (lowering->info->shape == MG_SHAPE_TRANSFER) {
        struct mg_operand target = {MG_OPERAND_LITERAL, 2, 0, branch_target(lowering)};
        step.src[1] = mg_lower_scalar(
            lowering, instruction->op == MG_OP_s_cbranch_i_fork ? &target : &instruction->src[1]);
        step.constant[1] = lowering->next_pc;
        lowering->ends_block = true;
    } else {
        mg_lower_scalar_source(lowering, &step, 1, &instruction->src[1]);
    }
    if (lowering->info->shape == MG_SHAPE_CONTROL && instruction->format == MG_FORMAT_SOP1)
        step.control = instruction->dst.dwords;
    if (instruction->op == MG_OP_s_setreg_imm32_b32 && lowering->features->has_vgpr_msbs)
        step.run = mg_step_set_register_and_msbs;
    *mg_lower_emit(lowering, step.run) = step;
}

static bool names_other_barrier(const struct mg_instruction *instruction)
{
    switch (instruction->op) {
    case MG_OP_s_barrier_wait:
        return (int16_t)instruction->simm16 != MG_WORKGROUP_BARRIER;
    case MG_OP_s_barrier_signal:
    case MG_OP_s_barrier_signal_isfirst:
        return (int32_t)instruction->src[0].value != MG_WORKGROUP_BARRIER;
    case MG_OP_s_barrier_init:
    case MG_OP_s_barrier_join:
    case MG_OP_s_barrier_leave:
    case MG_OP_s_get_barrier_state:
        return true;
    default:
        return false;
    }
}

/* control is the barrier's id, unless src[0] says that M0 has it. */
static const struct mg_step *name_barrier(struct mg_wave *wave, const struct mg_step *step)
{
    uint32_t m0 = step->src[0] ? wave->sgpr[MG_SGPR_M0] : 0;
    wave->barrier.id = (int8_t)(step->src[0] ? mg_bits(m0, 4, 0) : step->control);
    wave->barrier.members = mg_bits(m0, 22, 16);
    wave->barrier.result = (uint8_t)((step->dst - mg_step_sgpr(0)) / sizeof(uint32_t));
    return mg_step_next(wave, step);
}

static void lower_other_barrier(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    int64_t id = instruction->op == MG_OP_s_barrier_wait ? (int16_t)instruction->simm16
                                                         : (int32_t)instruction->src[0].value;
    mg_lower_unary(lowering, name_barrier, mg_lower_register(&instruction->dst),
                   instruction->src[0].kind == MG_OPERAND_SGPR, (uint32_t)(id > INT8_MAX ? INT8_MAX : id));
    mg_lower_stop(lowering, MG_STOP_OTHER_BARRIER, instruction->op);
}

/* Every kernel for gfx1250 begins so. No access is replayed here, and a change of MODE would end the block.
 */
static bool only_sets_replay_mode(const struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    return lowering->features->has_vgpr_msbs && instruction->op == MG_OP_s_setreg_imm32_b32 &&
           instruction->simm16 == FIELD_REPLAY_MODE &&
           !(uint8_t)((instruction->src[0].value ^ lowering->mode) >> MG_MODE_VGPR_MSBS_SHIFT);
}

bool mg_lower_scalar_instruction(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    /* The other questions are the trap handler's. */
    if ((instruction->op == MG_OP_s_sendmsg_rtn_b32 || instruction->op == MG_OP_s_sendmsg_rtn_b64) &&
        instruction->simm16 != MESSAGE_GET_REALTIME)
        return false;
    if (names_other_barrier(instruction)) {
        lower_other_barrier(lowering);
        return lowering->features->has_clusters;
    }
    if (only_sets_replay_mode(lowering))
        return true;
    if (instruction->op == MG_OP_s_getreg_b32 && lowering->features->has_clusters &&
        !(lowering->mode & MG_MODE_IN_CLUSTER) && mg_bits(instruction->simm16, 5, 0) == REGISTER_OF_CLUSTER) {
        /* A constant lets the JIT follow the workgroup's id. */
        mg_lower_unary(lowering, lowering->backend->ops[MG_OP_s_mov_b32],
                       mg_lower_register(&instruction->dst), mg_step_sgpr(MG_SGPR_ZERO), 0);
        return true;
    }
    switch (lowering->info->shape) {
    case MG_SHAPE_BRANCH:
        mg_lower_emit(lowering, lowering->backend->ops[instruction->op])->pc = branch_target(lowering);
        mg_lower_jump(lowering, lowering->next_pc);
        break;
    case MG_SHAPE_PROGRAM_COUNTER:
        mg_lower_set_scalar(lowering, mg_lower_register(&instruction->dst), lowering->next_pc);
        if (instruction->format == MG_FORMAT_SOPK)
            mg_lower_jump(lowering, branch_target(lowering));
        break;
    case MG_SHAPE_STOP:
        lower_stop(lowering);
        break;
    default:
        lower_with_operands(lowering);
    }
    return true;
}
