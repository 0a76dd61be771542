/* Shows that wait.c and wait_lds.c can find nothing in a kernel, which then runs without them.
 *
 * It counts as they do, but along all paths at once and for all lanes, as compilers do when they place their
 * waits. So compiled kernels mostly pass. One that does not is left to them, and only they report. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "check/wait.h"
#include "wave/lower/lower.h"

enum {
    LDS_CONTENTS = MG_REGISTERS, /* Like a register that writes to LDS load, and that barriers read. */
    ARRIVED = UINT8_MAX,
    MOST_INSTRUCTIONS = 1 << 20, /* With repeats. */
};

/* For each register, the fewest accesses that the counter may have counted after its load. */
struct ages {
    uint8_t on[MG_REGISTER_COUNTERS][LDS_CONTENTS + 1];
};

/* Where a branch leads, or falls through to. */
struct label {
    uint64_t pc;
    bool has_changed;
    struct ages *ages;
};

struct proof {
    struct mg_lowering code;
    struct label *labels; /* In order of address. */
    size_t count, capacity;
    size_t next; /* No label before this one has changed. */
    unsigned instructions;
};

static bool take_fewest(struct ages *restrict to, const struct ages *restrict from)
{
    uint8_t changed = 0;
    for (unsigned counter = 0; counter < MG_REGISTER_COUNTERS; counter++) {
        for (unsigned n = 0; n <= LDS_CONTENTS; n++) {
            uint8_t old = to->on[counter][n], other = from->on[counter][n];
            to->on[counter][n] = other < old ? other : old;
            changed |= other < old;
        }
    }
    return changed;
}

static void reach(struct proof *proof, uint64_t pc, const struct ages *ages)
{
    size_t place = proof->count;
    while (place && proof->labels[place - 1].pc >= pc)
        place--;
    if (place == proof->count || proof->labels[place].pc != pc) {
        proof->labels =
            mg_alloc_grow(proof->labels, &proof->capacity, proof->count + 1, sizeof *proof->labels);
        memmove(&proof->labels[place + 1], &proof->labels[place],
                (proof->count++ - place) * sizeof *proof->labels);
        proof->labels[place] = (struct label){pc, .ages = memcpy(mg_alloc(sizeof *ages), ages, sizeof *ages)};
    } else if (!take_fewest(proof->labels[place].ages, ages)) {
        return;
    }
    proof->labels[place].has_changed = true;
    proof->next = mg_min(proof->next, place);
}

/* Counts some more accesses, and then waits until at most `most` are outstanding. */
static void advance(uint8_t ages[LDS_CONTENTS + 1], uint8_t accesses, uint8_t most)
{
    for (unsigned n = 0; n <= LDS_CONTENTS; n++)
        ages[n] = ages[n] >= (uint8_t)(most - accesses) ? ARRIVED : (uint8_t)(ages[n] + accesses);
}

static bool may_be_awaited(const struct ages *ages, struct mg_registers registers, enum mg_counter in_order)
{
    for (enum mg_counter counter = MG_COUNTER_VECTOR; counter < MG_REGISTER_COUNTERS; counter++)
        for (unsigned n = 0; counter != in_order && n < registers.count; n++)
            if (ages->on[counter][registers.first + n] != ARRIVED)
                return true;
    return false;
}

static void issue(struct ages *ages, const struct mg_instruction_plan *plan, enum mg_counter counter)
{
    unsigned limit = mg_wait_limit(mg_isa_features(plan->instruction.target), counter);
    if (limit != UINT8_MAX)
        advance(ages->on[counter], 1, (uint8_t)limit);
    if (plan->write_count)
        memset(&ages->on[counter][plan->writes[0].first], 0, plan->writes[0].count);
    enum mg_shape shape = plan->info->shape;
    bool only_reads = shape == MG_SHAPE_LOAD || shape == MG_SHAPE_LOAD2 ||
                      (shape == MG_SHAPE_LDS_SPECIAL && !(plan->info->flags & MG_OP_FLAG_WRITES_LDS));
    if (counter == MG_COUNTER_LDS && !only_reads)
        ages->on[counter][LDS_CONTENTS] = 0;
}

/* Returns false if the instruction may come too soon. */
static bool follow(struct ages *ages, const struct mg_instruction_plan *plan)
{
    for (enum mg_counter counter = MG_COUNTER_VECTOR; plan->waits && counter < MG_REGISTER_COUNTERS;
         counter++)
        if (plan->most[counter] != UINT8_MAX)
            advance(ages->on[counter], 0, plan->most[counter]);
    /* Whether LDS is used too soon after a copy depends on addresses. */
    if (plan->instruction.memory.to_lds ||
        (plan->counter >= MG_REGISTER_COUNTERS && plan->counter != MG_COUNTER_FLAT) ||
        (mg_wait_is_barrier(plan) &&
         may_be_awaited(ages, (struct mg_registers){LDS_CONTENTS, 1}, MG_COUNTER_NONE)))
        return false;
    for (unsigned i = 0; i < plan->read_count; i++)
        if (may_be_awaited(ages, plan->reads[i], MG_COUNTER_NONE))
            return false;
    for (unsigned i = 0; i < plan->write_count; i++)
        if (may_be_awaited(ages, plan->writes[i],
                           plan->counter == MG_COUNTER_SCALAR ? MG_COUNTER_NONE : plan->counter))
            return false;
    if (plan->counter == MG_COUNTER_FLAT) {
        issue(ages, plan, MG_COUNTER_VECTOR);
        issue(ages, plan, MG_COUNTER_LDS);
    } else if (plan->counter != MG_COUNTER_NONE) {
        issue(ages, plan, plan->counter);
    }
    return true;
}

/* Whether it may lead to code that is not known, or change what later instructions mean. */
static bool is_opaque(const struct mg_instruction_plan *plan)
{
    unsigned field = plan->instruction.simm16;
    switch (plan->instruction.op) {
    case MG_OP_s_round_mode:
    case MG_OP_s_denorm_mode:
    case MG_OP_s_getpc_b64:
        return false;
    case MG_OP_s_setreg_b32:
    case MG_OP_s_setreg_imm32_b32:
        return mg_bits(field, 10, 6) + mg_bits(field, 15, 11) >= (unsigned)__builtin_ctz(MG_MODE_GPR_INDEX);
    default:
        return plan->info->shape == MG_SHAPE_TRANSFER || plan->info->shape == MG_SHAPE_PROGRAM_COUNTER;
    }
}

/* Up to the next branch. */
static bool walk(struct proof *proof, uint64_t pc, struct ages ages)
{
    while (proof->instructions++ < MOST_INSTRUCTIONS) {
        struct mg_instruction_plan plan = {.pc = pc};
        const struct mg_instruction *instruction = &plan.instruction;
        if (!proof->code.scan.read(proof->code.scan.context, pc, &plan.instruction))
            return false;
        mg_plan_complete(&plan);
        if (is_opaque(&plan) || !follow(&ages, &plan))
            return false;
        if (instruction->op == MG_OP_s_endpgm)
            return true;
        pc += instruction->size;
        if (plan.info->shape == MG_SHAPE_BRANCH) {
            reach(proof, pc + (uint64_t)((int16_t)instruction->simm16 * 4L), &ages);
            if (instruction->op != MG_OP_s_branch)
                reach(proof, pc, &ages);
            return true;
        }
    }
    return false;
}

bool mg_wait_prove(struct mg_tlb *tlb, uint64_t start, unsigned lanes)
{
    MG_AUTO_FREE struct proof *proof = mg_alloc(sizeof *proof);
    mg_lower_begin_reading(&proof->code, tlb, lanes);
    struct ages none;
    memset(&none, ARRIVED, sizeof none);
    bool holds = walk(proof, start, none);
    while (holds && proof->next < proof->count) {
        struct label *label = &proof->labels[proof->next++];
        if (label->has_changed) {
            label->has_changed = false;
            holds = walk(proof, label->pc, *label->ages);
        }
    }
    for (size_t i = 0; i < proof->count; i++)
        free(proof->labels[i].ages);
    free(proof->labels);
    return holds;
}
