/* Finds a register that is used before an s_waitcnt has covered its load.
 *
 * The interpreter's loads are done at once, so the kernel's results are right here, and wrong only on a GPU.
 */
#include <string.h>

#include "check/checkers.h"
#include "isa/usage.h"

static void report(struct mg_wave *wave, const struct mg_instruction_plan *plan, unsigned number,
                   bool is_read)
{
    const struct mg_waits *waits = &mg_checked(wave)->waits;
    const struct mg_awaited *awaited = &waits->registers[number];
    struct mg_finding finding;
    if (!mg_report_begin(&finding, MG_FINDING_MISSING_WAIT, plan->pc, awaited->pc))
        return;
    mg_finding_say(&finding, "%s is %s before its load has arrived",
                   mg_isa_name_register(number, wave->features->has_acc_vgprs).text,
                   is_read ? "read" : "overwritten");
    mg_checked_add_wave(&finding, "in", wave, plan->pc, -1);
    mg_checked_add_wave(&finding, "the load is in", wave, awaited->pc, -1);
    unsigned later = (unsigned)(waits->issued[awaited->counter] - awaited->number);
    char wait[MG_WAIT_ADVICE_SIZE];
    mg_finding_note(&finding, "put `%s` before the use",
                    mg_plan_wait_advice(wait, wave->features, awaited->counter,
                                        awaited->counter == MG_COUNTER_SCALAR ? 0 : later));
    mg_report_submit(&finding);
}

/* Loads on `in_order` may follow each other into a register. */
static inline void check_registers(struct mg_wave *wave, const struct mg_instruction_plan *plan,
                                   struct mg_registers registers, enum mg_counter in_order, bool is_read)
{
    struct mg_waits *waits = &mg_checked(wave)->waits;
    for (unsigned number = registers.first; number < registers.first + registers.count; number++) {
        struct mg_awaited *awaited = &waits->registers[number];
        if (MG_LIKELY(awaited->number <= waits->arrived[awaited->counter]) || awaited->counter == in_order ||
            (number >= MG_FIRST_VECTOR && !(awaited->lanes & mg_wave_exec(wave))))
            continue;
        report(wave, plan, number, is_read);
        for (; number < registers.first + registers.count; number++)
            waits->registers[number].number = 0; /* Its later uses are the same mistake. */
    }
}

static void wait_for(struct mg_waits *waits, enum mg_counter counter, unsigned most)
{
    if (waits->issued[counter] - waits->arrived[counter] > most)
        waits->arrived[counter] = waits->issued[counter] - most;
}

static enum mg_counter counter_of_flat(struct mg_wave *wave, const struct mg_instruction *instruction)
{
    uint64_t exec = mg_wave_exec(wave);
    uint32_t upper = instruction->memory.sbase.dwords
                         ? wave->sgpr[instruction->memory.sbase.index + 1]
                         : wave->vgpr[instruction->memory.vaddr.index + 1][exec ? __builtin_ctzll(exec) : 0];
    return upper == wave->shared_aperture ? MG_COUNTER_LDS : MG_COUNTER_VECTOR;
}

static void issue(struct mg_wave *wave, const struct mg_instruction_plan *plan, enum mg_counter counter)
{
    struct mg_waits *waits = &mg_checked(wave)->waits;
    if (plan->counter == MG_COUNTER_FLAT)
        waits->issued[counter == MG_COUNTER_LDS ? MG_COUNTER_VECTOR : MG_COUNTER_LDS]++;
    struct mg_awaited awaited = {++waits->issued[counter], mg_wave_exec(wave), plan->pc, counter};
    for (unsigned n = 0; plan->write_count && n < plan->writes[0].count; n++)
        waits->registers[plan->writes[0].first + n] = awaited;
    wait_for(waits, MG_COUNTER_VECTOR, mg_wait_limit(wave->features, MG_COUNTER_VECTOR));
    wait_for(waits, MG_COUNTER_LDS, mg_wait_limit(wave->features, MG_COUNTER_LDS));
    if (counter >= MG_REGISTER_COUNTERS)
        wait_for(waits, counter, mg_wait_limit(wave->features, counter));
}

void mg_wait_begin_wave(struct mg_waits *waits)
{
    memcpy(waits->arrived, waits->issued, sizeof waits->arrived);
    waits->barriers = waits->writes.count = 0;
}

void mg_wait_check(struct mg_wave *wave, const struct mg_instruction_plan *plan)
{
    struct mg_waits *waits = &mg_checked(wave)->waits;
    if (plan->waits) {
        for (enum mg_counter counter = MG_COUNTER_VECTOR; counter < MG_COUNTERS; counter++)
            if (plan->most[counter] != UINT8_MAX)
                wait_for(waits, counter, plan->most[counter]);
        mg_wait_drop_finished_writes(waits);
    } else if (mg_wait_is_barrier(plan)) {
        mg_wait_reach_barrier(waits);
    } else if (plan->info->flags & MG_OP_FLAG_ARRIVES) {
        mg_wait_signal(waits);
    }

    enum mg_counter counter =
        plan->counter == MG_COUNTER_FLAT ? counter_of_flat(wave, &plan->instruction) : plan->counter;
    for (unsigned i = 0; i < plan->read_count; i++)
        check_registers(wave, plan, plan->reads[i], MG_COUNTER_NONE, true);
    for (unsigned i = 0; i < plan->write_count; i++)
        check_registers(wave, plan, plan->writes[i], counter == MG_COUNTER_SCALAR ? MG_COUNTER_NONE : counter,
                        false);
    waits->writes_lds_on =
        plan->instruction.memory.to_lds || counter >= MG_REGISTER_COUNTERS ? counter : MG_COUNTER_LDS;
    if (counter != MG_COUNTER_NONE && !wave->tensor_bytes_done) /* A tensor's instruction runs many times. */
        issue(wave, plan, counter);
}
