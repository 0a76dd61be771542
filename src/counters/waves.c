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
    struct mg_arrival arrival = pipe->arrivals[(pipe->issued - 1 - most) % MG_PIPE_DEPTH];
    if (arrival.cycle <= wave->time.now)
        return;
    uint64_t cycles = arrival.cycle - wave->time.now;
    wave->time.now += cycles;
    wave->time.delays[arrival.cause] += cycles;
    wave->row->counts[MG_COUNT_WAIT_CYCLES] += cycles;
}

void mg_counters_delay_arrival(struct mg_counted_wave *wave, struct mg_arrival arrival, unsigned busy_cycles)
{
    struct mg_wave_pipe *pipe = &wave->pipes[wave->row->instruction->pipe];
    struct mg_arrival *last = &pipe->arrivals[(pipe->issued - 1) % MG_PIPE_DEPTH];
    if (arrival.cycle > last->cycle)
        *last = arrival;
    last->cycle += busy_cycles;
}

/* A pipe's accesses complete in order. */
static void issue(struct mg_counted_wave *wave, enum mg_pipe which)
{
    struct mg_wave_pipe *pipe = &wave->pipes[which];
    await(wave, which, MG_PIPE_DEPTH - 1);
    pipe->arrivals[pipe->issued % MG_PIPE_DEPTH] =
        pipe->issued ? pipe->arrivals[(pipe->issued - 1) % MG_PIPE_DEPTH] : (struct mg_arrival){0};
    pipe->issued++;
    enum mg_delay cause = which == MG_PIPE_LDS || which == MG_PIPE_SCALAR ? MG_DELAY_LDS : MG_DELAY_L1;
    mg_counters_delay_arrival(wave, mg_arrival_after(wave->time.now, cause), 0);
}

static void keep_later(struct mg_wave_time *kept, const struct mg_wave_time *time)
{
    if (time->now > kept->now)
        *kept = *time;
}

static void take_time(struct mg_counted_wave *wave, const struct mg_counted_instruction *instruction)
{
    if (wave->is_at_barrier)
        keep_later(&wave->time, &wave->group->at_barrier[wave->barriers % 2]);
    wave->is_at_barrier = instruction->arrives;
    for (enum mg_pipe pipe = MG_PIPE_LOADS; (instruction->waits || instruction->ends) && pipe < MG_PIPES;
         pipe++)
        await(wave, pipe, instruction->ends ? 0 : instruction->most[pipe]);
    if (instruction->pipe) {
        issue(wave, instruction->pipe);
    } else if (instruction->cost.class == MG_MIX_MATRIX) {
        wave->time.now = mg_max(wave->time.now, wave->matrix_free);
        wave->matrix_free = wave->time.now + instruction->cost.unit_cycles;
    } else if (instruction->arrives) {
        keep_later(&wave->group->at_barrier[++wave->barriers % 2], &wave->time);
    } else if (instruction->ends) {
        keep_later(&wave->group->slowest, &wave->time);
    }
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
    if (!instruction->is_plain || counted->is_at_barrier)
        take_time(counted, instruction);
    counted->time.now += instruction->cost.issue_cycles;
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
