/* Reads an instruction's registers, counters and kind of access out of its decoded form. */
#include "check/plan.h"

#include <stdio.h>

#include "base/macros.h"
#include "isa/wait_counts.h"

static void add(struct mg_registers *list, uint8_t *count, const struct mg_operand *operand)
{
    struct mg_registers registers = mg_plan_registers(operand);
    if (registers.count)
        list[(*count)++] = registers;
}

static void list_image_registers(struct mg_instruction_plan *plan)
{
    const struct mg_instruction *instruction = &plan->instruction;
    add(plan->reads, &plan->read_count, &instruction->src[0]);
    add(plan->reads, &plan->read_count, &instruction->memory.sbase);
    add(plan->reads, &plan->read_count, &instruction->image.sampler);
    for (unsigned n = 0; n < instruction->memory.vaddr.dwords && plan->read_count < MG_COUNT(plan->reads);
         n++)
        add(plan->reads, &plan->read_count,
            &(struct mg_operand){MG_OPERAND_VGPR, 1, (uint16_t)mg_isa_image_address(instruction, n), 0});
    add(plan->writes, &plan->write_count, &instruction->dst);
}

void mg_plan_list_registers(struct mg_instruction_plan *plan)
{
    const struct mg_instruction *instruction = &plan->instruction;
    if (instruction->format == MG_FORMAT_MIMG && mg_isa_op_info(instruction->op)->shape != MG_SHAPE_TENSOR) {
        list_image_registers(plan);
        return;
    }
    const struct mg_operand *sources[] = {
        &instruction->src[0],          &instruction->src[1],          &instruction->src[2],
        &instruction->dual.src[0],     &instruction->dual.src[1],     &instruction->dual.src[2],
        &instruction->memory.vaddr,    &instruction->memory.sbase,    &instruction->memory.soffset,
        &instruction->matrix.scale[0], &instruction->matrix.scale[1],
    };
    for (size_t i = 0; i < MG_COUNT(sources); i++)
        add(plan->reads, &plan->read_count, sources[i]);
    add(plan->writes, &plan->write_count, &instruction->dst);
    add(plan->writes, &plan->write_count, &instruction->sdst);
    add(plan->writes, &plan->write_count, &instruction->dual.dst);
}

static enum mg_counter counter_of(const struct mg_instruction *instruction, const struct mg_op_info *info)
{
    if (info->shape == MG_SHAPE_NOTHING && instruction->format >= MG_FORMAT_FLAT)
        return MG_COUNTER_NONE;
    if (info->shape == MG_SHAPE_ASYNC_LOAD || instruction->op == MG_OP_ds_atomic_async_barrier_arrive_b64)
        return MG_COUNTER_ASYNC;
    if (info->shape == MG_SHAPE_ASYNC_STORE || info->shape == MG_SHAPE_TENSOR)
        return info->shape == MG_SHAPE_TENSOR ? MG_COUNTER_TENSOR : MG_COUNTER_ASYNC_STORE;
    /* The counter of stores guards no register. */
    bool is_store = mg_isa_features(instruction->target)->has_store_counter &&
                    instruction->dst.kind == MG_OPERAND_NONE &&
                    (info->shape != MG_SHAPE_FENCE || mg_coherence_operation(instruction).writes_back);
    switch (instruction->format) {
    case MG_FORMAT_SMEM:
        return MG_COUNTER_SCALAR;
    case MG_FORMAT_DS:
        return MG_COUNTER_LDS;
    case MG_FORMAT_FLAT:
        return is_store ? MG_COUNTER_LDS : MG_COUNTER_FLAT;
    case MG_FORMAT_GLOBAL ... MG_FORMAT_MIMG:
        if (info->flags & MG_OP_FLAG_SAMPLER && mg_isa_features(instruction->target)->has_split_counters)
            return MG_COUNTER_NONE; /* samplecnt is not followed. */
        return is_store ? MG_COUNTER_NONE : MG_COUNTER_VECTOR;
    default:
        return instruction->op == MG_OP_s_sendmsg_rtn_b32 || instruction->op == MG_OP_s_sendmsg_rtn_b64
                   ? MG_COUNTER_SCALAR
                   : MG_COUNTER_NONE;
    }
}

static void read_wait(struct mg_instruction_plan *plan)
{
    struct mg_wait_counts counts = mg_isa_wait_counts(&plan->instruction);
    plan->waits = (counts.loads & counts.lds & counts.scalar & counts.async & counts.tensors) != MG_NO_WAIT;
    plan->most[MG_COUNTER_VECTOR] = counts.loads;
    plan->most[MG_COUNTER_LDS] = counts.lds;
    plan->most[MG_COUNTER_SCALAR] = counts.scalar ? MG_NO_WAIT : 0;
    plan->most[MG_COUNTER_ASYNC] = plan->most[MG_COUNTER_ASYNC_STORE] = counts.async;
    plan->most[MG_COUNTER_TENSOR] = counts.tensors;
    plan->most_stores = counts.stores;
}

const char *mg_plan_wait_advice(char text[MG_WAIT_ADVICE_SIZE], const struct mg_features *features,
                                enum mg_counter counter, unsigned most)
{
    static const char *const split[MG_COUNTERS] = {
        [MG_COUNTER_VECTOR] = "loadcnt",       [MG_COUNTER_LDS] = "dscnt",
        [MG_COUNTER_SCALAR] = "kmcnt",         [MG_COUNTER_ASYNC] = "asynccnt",
        [MG_COUNTER_ASYNC_STORE] = "asynccnt", [MG_COUNTER_TENSOR] = "tensorcnt"};
    if (features->has_split_counters)
        snprintf(text, MG_WAIT_ADVICE_SIZE, "s_wait_%s %u", split[counter], most);
    else
        snprintf(text, MG_WAIT_ADVICE_SIZE, "s_waitcnt %s(%u)",
                 counter == MG_COUNTER_VECTOR ? "vmcnt" : "lgkmcnt", most);
    return text;
}

bool mg_plan_orders_memory(const struct mg_instruction *instruction)
{
    struct mg_instruction_plan plan = {.instruction = *instruction};
    read_wait(&plan);
    struct mg_cache_operation operation = mg_coherence_operation(instruction);
    return plan.most_stores != UINT8_MAX || operation.writes_back || operation.invalidates ||
           operation.invalidates_scalar;
}

void mg_plan_complete(struct mg_instruction_plan *plan)
{
    const struct mg_instruction *instruction = &plan->instruction;
    plan->info = mg_isa_op_info(instruction->op);
    plan->counter = counter_of(instruction, plan->info);
    mg_plan_list_registers(plan);
    plan->orders_memory = mg_plan_orders_memory(instruction);
    plan->cache_operation = mg_coherence_operation(instruction);
    read_wait(plan);
}

const struct mg_instruction_plan *mg_plan_instruction(struct mg_code_cache *cache,
                                                      const struct mg_instruction *instruction, uint64_t pc)
{
    struct mg_instruction_plan *plan = mg_code_cache_alloc(cache, sizeof *plan);
    plan->pc = pc;
    plan->instruction = *instruction;
    mg_plan_complete(plan);
    return plan;
}

static struct mg_registers data_registers(const struct mg_instruction *instruction,
                                          const struct mg_access_plan *plan)
{
    uint32_t offset = plan->step.dst;
    uint16_t count = (uint16_t)((plan->bytes + 3) / 4);
    if (plan->is_atomic || instruction->memory.to_lds ||
        mg_isa_op_info(instruction->op)->shape >= MG_SHAPE_ASYNC_STORE)
        return (struct mg_registers){0};
    if (offset - mg_step_sgpr(0) < MG_SGPR_COUNT * sizeof(uint32_t))
        return (struct mg_registers){(uint16_t)((offset - mg_step_sgpr(0)) / sizeof(uint32_t)), count};
    if (offset - mg_step_vgpr(0) < MG_VGPR_COUNT * MG_VGPR_BYTES)
        return (struct mg_registers){(uint16_t)(MG_FIRST_VECTOR + (offset - mg_step_vgpr(0)) / MG_VGPR_BYTES),
                                     count};
    /* Half a register goes through a temporary. So does a transposing read, whose lanes then move. */
    if (plan->bytes > 2)
        return (struct mg_registers){0};
    return mg_plan_registers(plan->rights == MG_WRITE ? &instruction->src[0] : &instruction->dst);
}

const struct mg_access_plan *mg_plan_access(struct mg_code_cache *cache,
                                            const struct mg_instruction *instruction,
                                            const struct mg_step *step, unsigned rights)
{
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    bool is_formatted = step->access.form == MG_ADDRESS_BUFFER &&
                        (info->shape == MG_SHAPE_LOAD_FORMAT || info->shape == MG_SHAPE_STORE_FORMAT);

    struct mg_access_plan *plan = mg_code_cache_alloc(cache, sizeof *plan);
    plan->step = *step;
    plan->rights = rights;
    plan->bytes = is_formatted ? 1 : step->access.bytes;
    plan->is_scalar = step->access.form >= MG_ADDRESS_SCALAR;
    plan->is_atomic = rights == (MG_READ | MG_WRITE);
    plan->is_verbatim = rights == MG_WRITE && !is_formatted && !plan->is_scalar;
    plan->replaces = info->flags & MG_OP_FLAG_SWAP;
    plan->returns = plan->is_atomic && instruction->dst.kind != MG_OPERAND_NONE;
    plan->is_float_atomic = plan->is_atomic && mg_isa_is_float(info->src[0]);
    plan->counts_as_store =
        !plan->is_scalar && step->access.form != MG_ADDRESS_LDS &&
        (!mg_isa_features(instruction->target)->has_store_counter || (rights & MG_WRITE && !plan->returns));
    plan->policy = mg_coherence_policy(instruction, rights);
    plan->idioms = (struct mg_idioms){.is_known = rights != MG_READ && !plan->returns};
    plan->has_raced = false;
    plan->data = data_registers(instruction, plan);
    return plan;
}
