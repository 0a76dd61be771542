/* How long a block takes, what it does to shared memory, and where it must end for waves to keep pace. */
#include "wave/coherence.h"
#include "wave/lower/lower.h"

bool mg_lower_pace_reads(const struct mg_instruction *instruction)
{
    switch (mg_isa_op_info(instruction->op)->shape) {
    case MG_SHAPE_LOAD:
    case MG_SHAPE_LOAD2:
    case MG_SHAPE_LOAD_FORMAT:
    case MG_SHAPE_LOAD_TO_LDS:
    case MG_SHAPE_ASYNC_LOAD:
        return true;
    case MG_SHAPE_ATOMIC:
    case MG_SHAPE_ATOMIC2:
        return instruction->dst.kind != MG_OPERAND_NONE;
    default:
        return mg_isa_op_info(instruction->op)->flags & MG_OP_FLAG_READS_LDS;
    }
}

static bool writes(const struct mg_instruction *instruction)
{
    switch (mg_isa_op_info(instruction->op)->shape) {
    case MG_SHAPE_STORE:
    case MG_SHAPE_STORE2:
    case MG_SHAPE_STORE_FORMAT:
    case MG_SHAPE_ASYNC_STORE:
    case MG_SHAPE_TENSOR:
    case MG_SHAPE_ATOMIC:
    case MG_SHAPE_ATOMIC2:
        return true;
    default:
        return instruction->memory.to_lds || mg_isa_op_info(instruction->op)->flags & MG_OP_FLAG_WRITES_LDS;
    }
}

/* Of an instruction that writes. */
static bool signals(const struct mg_instruction *instruction)
{
    enum mg_shape shape = mg_isa_op_info(instruction->op)->shape;
    unsigned rights = shape == MG_SHAPE_ATOMIC ? MG_READ | MG_WRITE : MG_WRITE;
    return !instruction->memory.to_lds && mg_coherence_policy(instruction, rights).scope == MG_SCOPE_SYSTEM;
}

enum mg_pace_access mg_lower_pace_access(const struct mg_instruction *instruction)
{
    if (instruction->format == MG_FORMAT_SCRATCH && !instruction->memory.to_lds)
        return MG_PACE_NO_ACCESS;
    if (!writes(instruction))
        return mg_lower_pace_reads(instruction) ? MG_PACE_READS : MG_PACE_NO_ACCESS;
    return signals(instruction) ? MG_PACE_SIGNALS : MG_PACE_WRITES;
}

bool mg_lower_pace_ends_block(const struct mg_lowering *lowering)
{
    enum mg_pace_access access = mg_lower_pace_access(&lowering->instruction);
    if (access == MG_PACE_NO_ACCESS)
        return false;
    bool is_late = lowering->instructions >= MG_PACE_RESOLUTION || lowering->loads == MG_LOADS_AWAITED;
    return is_late || (access >= MG_PACE_WRITES && lowering->has_read);
}

static bool ends_loads(const struct mg_instruction *instruction)
{
    return instruction->op == MG_OP_s_waitcnt || instruction->op == MG_OP_s_wait_loadcnt ||
           instruction->op == MG_OP_s_wait_loadcnt_dscnt;
}

void mg_lower_add_to_pace(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    enum mg_pace_access access = mg_lower_pace_access(instruction);
    bool is_shared_read = access != MG_PACE_NO_ACCESS && mg_lower_pace_reads(instruction);
    lowering->pace.access = mg_max(lowering->pace.access, access);
    lowering->pace.duration++;
    /* What a load brings to LDS is in no register, so no later write depends on it. */
    lowering->has_read |= is_shared_read && !instruction->memory.to_lds;

    /* The loads before a wait overlap, so their latency counts once. */
    if (is_shared_read && instruction->format > MG_FORMAT_DS && lowering->loads == MG_LOADS_NONE) {
        lowering->loads = MG_LOADS_IN_FLIGHT;
        lowering->pace.duration += MG_PACE_MEMORY_LATENCY;
    } else if (ends_loads(instruction) && lowering->loads == MG_LOADS_IN_FLIGHT) {
        lowering->loads = MG_LOADS_AWAITED;
    } else if (instruction->op == MG_OP_s_sleep) {
        lowering->pace.duration += (mg_bits(instruction->simm16, 6, 0) + 1) * MG_PACE_SLEEP_UNIT;
    }
}
