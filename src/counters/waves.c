/* Counts each instruction of a wave, and keeps the wave's time. */
#include <stdatomic.h>

#include "base/hash.h"
#include "base/intern.h"
#include "check/plan.h"
#include "counters/group.h"

static enum mg_pipe pipe_of(const struct mg_instruction *instruction, enum mg_mix_class class)
{
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    if (class == MG_MIX_LDS)
        return MG_PIPE_LDS;
    if (class == MG_MIX_SCALAR_MEMORY)
        return MG_PIPE_SCALAR;
    if (class != MG_MIX_VECTOR_MEMORY || info->shape == MG_SHAPE_NOTHING)
        return MG_PIPE_NONE;
    bool returns = instruction->dst.kind != MG_OPERAND_NONE || instruction->memory.to_lds;
    return !returns && mg_isa_features(instruction->target)->has_store_counter ? MG_PIPE_STORES
                                                                               : MG_PIPE_LOADS;
}

static const void *plan_instruction(const struct mg_instruction *instruction, uint64_t pc,
                                    const uint8_t bytes[MG_INSTRUCTION_MAX_BYTES])
{
    static struct mg_intern_table known;
    static atomic_uint next_number;
    uint64_t key = mg_hash_mix(mg_hash_mix(pc, instruction->lanes), mg_hash(bytes, instruction->size));
    const void *found = mg_intern_find(&known, key);
    if (found)
        return found;
    const struct mg_op_info *info = mg_isa_op_info(instruction->op);
    struct mg_wait_counts counts = mg_isa_wait_counts(instruction);
    struct mg_counted_instruction plan = {
        .number = next_number++,
        .pc = pc,
        .cost = mg_cost_of(instruction),
        .most = {[MG_PIPE_NONE] = MG_NO_WAIT,
                 [MG_PIPE_LOADS] = mg_min(counts.loads, counts.async),
                 [MG_PIPE_STORES] = counts.stores,
                 [MG_PIPE_LDS] = counts.lds,
                 [MG_PIPE_SCALAR] = counts.scalar},
        .waits = (counts.loads & counts.stores & counts.lds & counts.scalar & counts.async) != MG_NO_WAIT,
        .arrives = info->flags & MG_OP_FLAG_ARRIVES,
        .ends = instruction->op == MG_OP_s_endpgm,
    };
    __builtin_memcpy(plan.bytes, bytes, instruction->size);
    plan.pipe = pipe_of(instruction, plan.cost.class);
    plan.is_plain =
        !plan.pipe && !plan.waits && !plan.arrives && !plan.ends && plan.cost.class != MG_MIX_MATRIX;
    return mg_intern_add(&known, key, &plan, sizeof plan);
}

static void await(struct mg_counted_wave *wave, enum mg_pipe which, unsigned most)
{
    const struct mg_wave_pipe *pipe = &wave->pipes[which];
    if (most >= MG_PIPE_DEPTH || most >= pipe->issued)
        return;
    uint64_t before = wave->now.cycles[MG_FROM_L3];
    mg_moment_delay(&wave->now, pipe->arrivals[(pipe->issued - 1 - most) % MG_PIPE_DEPTH]);
    wave->row->counts[MG_COUNT_WAIT_CYCLES] += wave->now.cycles[MG_FROM_L3] - before;
}

void mg_counters_delay_arrival(struct mg_counted_wave *wave, struct mg_moment arrival, unsigned busy_cycles)
{
    struct mg_wave_pipe *pipe = &wave->pipes[wave->row->instruction->pipe];
    struct mg_moment *last = &pipe->arrivals[(pipe->issued - 1) % MG_PIPE_DEPTH];
    mg_moment_delay(last, arrival);
    *last = mg_moment_after(*last, busy_cycles);
}

/* A pipe's accesses complete in order. */
static void issue(struct mg_counted_wave *wave, enum mg_pipe which)
{
    struct mg_wave_pipe *pipe = &wave->pipes[which];
    await(wave, which, MG_PIPE_DEPTH - 1);
    struct mg_moment arrival = mg_moment_after(wave->now, which == MG_PIPE_LDS      ? MG_LDS_LATENCY
                                                          : which == MG_PIPE_SCALAR ? MG_SCALAR_LATENCY
                                                                                    : MG_L1_LATENCY);
    if (pipe->issued)
        mg_moment_delay(&arrival, pipe->arrivals[(pipe->issued - 1) % MG_PIPE_DEPTH]);
    pipe->arrivals[pipe->issued++ % MG_PIPE_DEPTH] = arrival;
}

static __attribute__((noinline)) void take_time(struct mg_counted_wave *wave,
                                                const struct mg_counted_instruction *instruction)
{
    wave->now = mg_moment_after(wave->now, wave->issued);
    wave->issued = 0;
    if (wave->is_at_barrier)
        mg_moment_delay(&wave->now, wave->group->at_barrier[wave->barriers % 2]);
    wave->is_at_barrier = instruction->arrives;
    for (enum mg_pipe pipe = MG_PIPE_LOADS; (instruction->waits || instruction->ends) && pipe < MG_PIPES;
         pipe++)
        await(wave, pipe, instruction->ends ? 0 : instruction->most[pipe]);
    if (instruction->pipe) {
        issue(wave, instruction->pipe);
    } else if (instruction->cost.class == MG_MIX_MATRIX) {
        mg_moment_delay(&wave->now, wave->matrix_free);
        wave->matrix_free = mg_moment_after(wave->now, instruction->cost.unit_cycles);
    } else if (instruction->arrives) {
        mg_moment_delay(&wave->group->at_barrier[++wave->barriers % 2], wave->now);
    } else if (instruction->ends) {
        mg_moment_delay(&wave->group->slowest, wave->now);
    }
    wave->now = mg_moment_after(wave->now, instruction->cost.issue_cycles);
}

static const struct mg_step *count_instruction(struct mg_wave *wave, const struct mg_step *step)
{
    const struct mg_counted_instruction *instruction = step->data;
    struct mg_counted_wave *counted = wave->counted;
    struct mg_tally_row *row = counted->row = mg_tally_row(&counted->group->tally, instruction);
    row->counts[MG_COUNT_EXECUTIONS]++;
    if (instruction->cost.has_lanes) {
        uint64_t exec = mg_wave_exec(wave);
        row->counts[MG_COUNT_LANES] +=
            exec == mg_wave_all_lanes(wave) ? wave->lanes : (unsigned)__builtin_popcountll(exec);
    }
    if (instruction->is_plain && !counted->is_at_barrier)
        counted->issued += instruction->cost.issue_cycles;
    else
        take_time(counted, instruction);
    return mg_step_next(wave, step);
}

static const void *plan_access(struct mg_code_cache *cache, const struct mg_instruction *instruction,
                               const struct mg_step *access, unsigned rights)
{
    return instruction->format == MG_FORMAT_MIMG && mg_isa_op_info(instruction->op)->shape != MG_SHAPE_TENSOR
               ? NULL
               : mg_plan_access(cache, instruction, access, rights);
}

const struct mg_wave_counter mg_counters_steps = {plan_instruction, count_instruction, plan_access,
                                                  mg_counters_count_access};

struct mg_counted_wave *mg_counters_begin_wave(struct mg_counted_group *group, unsigned index)
{
    struct mg_counted_wave *wave = &group->waves[index];
    __builtin_memset(wave, 0, offsetof(struct mg_counted_wave, pipes));
    for (enum mg_pipe pipe = 0; pipe < MG_PIPES; pipe++)
        wave->pipes[pipe].issued = 0;
    wave->group = group;
    return wave;
}
