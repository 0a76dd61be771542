/* The observer of waves, which passes what they do to the checkers that are on. */
#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "check/order.h"
#include "check/pools.h"
#include "check/settings.h"
#include "wave/observer.h"

static unsigned checks;

static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mg_checked_group *spares;

static const void *plan_instruction(struct mg_code_cache *cache, const struct mg_instruction *instruction,
                                    uint64_t pc, enum mg_observation observation)
{
    return observation == MG_OBSERVE_INSTRUCTIONS || mg_plan_orders_memory(instruction)
               ? mg_plan_instruction(cache, instruction, pc)
               : NULL;
}

static __attribute__((noinline)) void follow_order(struct mg_wave *wave,
                                                   const struct mg_instruction_plan *plan)
{
    mg_order_finish_access(wave);
    mg_clocks_follow(mg_checked(wave)->clocks, plan);
}

static const struct mg_step *before_instruction(struct mg_wave *wave, const struct mg_step *step)
{
    const struct mg_instruction_plan *plan = step->data;
    if (plan->orders_memory && mg_checked(wave)->clocks)
        follow_order(wave, plan);
    if (mg_checked(wave)->checks_waits)
        mg_wait_check(wave, plan);
    if (mg_checked(wave)->taints.count)
        mg_taint_follow(wave, plan);
    return mg_step_next(wave, step);
}

static const void *plan_access(struct mg_code_cache *cache, const struct mg_instruction *instruction,
                               const struct mg_step *step, unsigned rights)
{
    bool may_reach_lds = step->access.form == MG_ADDRESS_LDS || step->access.form == MG_ADDRESS_FLAT;
    return checks & (MG_CHECK_MEMORY | MG_CHECK_RACE) || may_reach_lds
               ? mg_plan_access(cache, instruction, step, rights)
               : NULL;
}

/* Apart from its caller, whose tail call its footprint would prevent. */
static __attribute__((noinline)) void check_access(struct mg_wave *wave, const struct mg_access_plan *plan)
{
    struct mg_footprint footprint;
    struct mg_race_wave *clocks = mg_checked(wave)->clocks;
    if (clocks)
        mg_order_begin_access(wave, plan);
    for (uint64_t lanes = plan->is_scalar ? 1 : mg_wave_exec(wave);
         lanes && mg_footprint_next(wave, plan, &lanes, &footprint);) {
        if (checks & MG_CHECK_MEMORY) {
            mg_bounds_check(wave, plan, &footprint);
            mg_unwritten_check(wave, plan, &footprint);
        }
        if (mg_checked(wave)->checks_waits && footprint.kind == MG_IN_LDS)
            mg_wait_check_lds(wave, plan, &footprint);
        if (clocks)
            mg_order_check(wave, plan, &footprint);
    }
}

static const struct mg_step *before_access(struct mg_wave *wave, const struct mg_step *step)
{
    check_access(wave, step->data);
    return mg_step_next(wave, step);
}

void mg_check_observe_waves(void)
{
    static struct mg_observer observer = {
        .plan_instruction = plan_instruction,
        .before_instruction = before_instruction,
        .plan_access = plan_access,
        .before_access = before_access,
    };
    checks = mg_check_enabled();
    observer.looks_for_poison = checks & MG_CHECK_MEMORY;
    mg_check_observe_lockstep(&observer);
    mg_wave_observer = &observer;
}

void mg_check_begin_launch(struct mg_checked_kernel *kernel, uint64_t start, struct mg_tlb *tlb)
{
    if (!(checks & MG_CHECKS_OF_WAVES))
        return;
    kernel->facts = mg_kernel_facts_of(&kernel->kernel, start, tlb);
    kernel->race.only_copies = kernel->facts.author == MG_AUTHOR_RUNTIME;
    kernel->checks_races = checks & MG_CHECK_RACE;
    kernel->follows_order = kernel->checks_races || mg_pools_are_used();
    kernel->observation = !kernel->facts.is_chosen      ? MG_OBSERVE_NOTHING
                          : kernel->facts.may_lack_wait ? MG_OBSERVE_INSTRUCTIONS
                          : kernel->follows_order       ? MG_OBSERVE_ACCESSES
                          : checks & MG_CHECK_MEMORY    ? MG_OBSERVE_RANGES
                                                        : MG_OBSERVE_NOTHING;
}

void mg_checked_observe_closely(struct mg_checked_group *group)
{
    group->observation = MG_OBSERVE_INSTRUCTIONS;
    for (uint64_t started = group->started; started;)
        group->waves[mg_take_lane(&started)].wave->observation = MG_OBSERVE_INSTRUCTIONS;
}

struct mg_checked_group *mg_check_create_group(struct mg_checked_kernel *kernel)
{
    pthread_mutex_lock(&spares_lock);
    struct mg_checked_group *group = spares;
    if (group)
        spares = group->next_spare;
    pthread_mutex_unlock(&spares_lock);
    if (!group)
        group = mg_alloc_sparse(sizeof *group);
    group->kernel = kernel;
    return group;
}

void mg_check_destroy_group(struct mg_checked_group *group)
{
    pthread_mutex_lock(&spares_lock);
    group->next_spare = spares;
    spares = group;
    pthread_mutex_unlock(&spares_lock);
}

static bool follows_order(const struct mg_checked_group *group)
{
    return group->kernel->follows_order && group->kernel->race.queue;
}

void mg_check_begin_group(struct mg_checked_group *group, const uint32_t id[3], unsigned wave_count,
                          uint8_t *lds)
{
    for (unsigned axis = 0; axis < 3; axis++) /* A wider load would wait for the stores of these. */
        group->id[axis] = ((const volatile uint32_t *)id)[axis];
    group->wave_count = wave_count;
    group->started = 0;
    group->observation = group->kernel->observation;
    if (checks & MG_CHECK_MEMORY)
        mg_unwritten_begin_group(group, lds);
    if (!follows_order(group))
        return;
    if (group->clocks.time > INT32_MAX) {
        group->clocks.time = 0;
        memset(&group->lds_races, 0, sizeof group->lds_races);
    }
    group->barriers = (struct mg_barriers){0};
    group->running_waves = wave_count;
    mg_clocks_begin_group(&group->clocks, &group->kernel->race, group->id, wave_count);
    mg_race_clear_lds(&group->lds_races);
}

void mg_check_begin_wave(struct mg_checked_group *group, unsigned index, struct mg_wave *wave)
{
    struct mg_checked_wave *checked = wave->observed = &group->waves[index];
    checked->group = group;
    checked->wave = wave;
    checked->index = index;
    checked->checks_waits = group->kernel->facts.may_lack_wait;
    group->started |= 1U << index;
    wave->observation = group->observation;
    wave->observed_lds_size = group->kernel->lds_size;
    wave->observed_private_size = group->kernel->private_size;
    checked->clocks = follows_order(group) ? &group->clocks.waves[index] : NULL;
    checked->listener.count = 0;
    if (checked->taints.count)
        memset(&checked->taints, 0, sizeof checked->taints);
    if (checked->checks_waits)
        mg_wait_begin_wave(&checked->waits);
}

void mg_check_stop_wave(struct mg_wave *wave)
{
    mg_order_stop_wave(wave->observed, wave->stop == MG_STOP_END, wave->stop_pc);
}

void mg_check_signal_gws(struct mg_wave *wave, _Atomic uint32_t *signals)
{
    if (mg_checked(wave)->clocks)
        mg_history_accumulate(signals, mg_clocks_signal(mg_checked(wave)->clocks));
}

void mg_check_pass_gws(struct mg_wave *wave, uint32_t signals)
{
    if (mg_checked(wave)->clocks)
        mg_clocks_hear(mg_checked(wave)->clocks, signals, false);
}

void mg_check_pass_barrier(struct mg_checked_group *group, uint32_t waves, struct mg_tlb *tlb)
{
    group->taints.barriers_passed++;
    if (!follows_order(group))
        return;
    if (checks & MG_CHECK_RACE)
        mg_barrier_check(group, waves, tlb);
    mg_clocks_pass_barrier(&group->clocks);
    mg_race_clear_lds(&group->lds_races);
}

void mg_checked_add_site(struct mg_finding *finding, const char *role, struct mg_position position,
                         struct mg_tlb *tlb)
{
    if (finding->gpu < 0)
        finding->gpu = (int32_t)position.kernel.index->gpu;
    mg_finding_add_site(finding, mg_site_on_gpu(role, &position, tlb));
}

void mg_checked_add_wave(struct mg_finding *finding, const char *role, struct mg_wave *wave, uint64_t pc,
                         int lane)
{
    const struct mg_checked_wave *checked = mg_checked(wave);
    mg_checked_add_site(finding, role, mg_checked_position(checked->group, pc, (int)checked->index, lane),
                        wave->tlb);
}

const char *mg_checked_access_name(const struct mg_access_plan *plan)
{
    return plan->is_atomic ? "atomic" : plan->rights == MG_READ ? "read" : "write";
}
