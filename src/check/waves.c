/* The observer of waves, which passes what they do to the checkers that are on. */
#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "check/checkers.h"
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

/* The observer comes before an access, and the race checker has some things to do after it. */
static inline void finish_access(struct mg_wave *wave)
{
    const struct mg_checked_wave *checked = mg_checked(wave);
    if (checked->clocks && checked->clocks->storing)
        mg_clocks_end_store(checked->clocks);
    if (checked->listener.count)
        mg_race_finish_listening(wave);
}

static __attribute__((noinline)) void follow_order(struct mg_wave *wave,
                                                   const struct mg_instruction_plan *plan)
{
    finish_access(wave);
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

static bool check_for_races(struct mg_wave *wave, const struct mg_access_plan *plan,
                            const struct mg_footprint *footprint)
{
    const struct mg_checked_wave *checked = mg_checked(wave);
    if (footprint->kind == MG_IN_LDS || plan->rights == MG_WRITE)
        checked->group->barriers.working |= 1U << checked->index;
    if (footprint->kind == MG_IN_GLOBAL)
        return mg_race_check_global(wave, plan, footprint);
    if (checked->group->wave_count > 1)
        mg_race_check_lds(wave, plan, footprint);
    return false;
}

/* All that the order of a pool's frees needs: a word that a whole wave uses may be a flag. */
static bool follow_flags(struct mg_wave *wave, const struct mg_access_plan *plan,
                         const struct mg_footprint *footprint)
{
    if (plan->is_scalar && !mg_idioms_of(wave, plan).polls)
        return true;
    return footprint->kind == MG_IN_GLOBAL && footprint->low == footprint->high &&
           mg_race_check_global(wave, plan, footprint);
}

static inline bool check_order(struct mg_wave *wave, const struct mg_access_plan *plan,
                               const struct mg_footprint *footprint)
{
    return footprint->kind != MG_IN_SCRATCH &&
           (checks & MG_CHECK_RACE ? check_for_races : follow_flags)(wave, plan, footprint);
}

static inline void begin_access(struct mg_wave *wave, const struct mg_access_plan *plan)
{
    struct mg_race_wave *clocks = mg_checked(wave)->clocks;
    finish_access(wave);
    clocks->counted += clocks->counted && plan->counts_as_store;
}

/* Apart from its caller, whose tail call its footprint would prevent. */
static __attribute__((noinline)) void check_access(struct mg_wave *wave, const struct mg_access_plan *plan)
{
    struct mg_footprint footprint;
    struct mg_race_wave *clocks = mg_checked(wave)->clocks;
    if (clocks)
        begin_access(wave, plan);
    for (uint64_t lanes = plan->is_scalar ? 1 : mg_wave_exec(wave);
         lanes && mg_footprint_next(wave, plan, &lanes, &footprint);) {
        if (checks & MG_CHECK_MEMORY) {
            mg_bounds_check(wave, plan, &footprint);
            mg_unwritten_check(wave, plan, &footprint);
        }
        if (mg_checked(wave)->checks_waits && footprint.kind == MG_IN_LDS)
            mg_wait_check_lds(wave, plan, &footprint);
        if (clocks)
            check_order(wave, plan, &footprint);
    }
}

static const struct mg_step *before_access(struct mg_wave *wave, const struct mg_step *step)
{
    check_access(wave, step->data);
    return mg_step_next(wave, step);
}

static bool reads_sound(struct mg_wave *wave, const void *access_plan, bool is_final)
{
    const struct mg_access_plan *plan = access_plan;
    struct mg_footprint footprint;
    bool follows_order = is_final && mg_checked(wave)->clocks;
    if (follows_order)
        begin_access(wave, plan);
    for (uint64_t lanes = plan->is_scalar ? 1 : mg_wave_exec(wave);
         lanes && mg_footprint_next(wave, plan, &lanes, &footprint);) {
        if (mg_unwritten_is_read(wave, &footprint))
            return false;
        if (is_final)
            mg_bounds_check(wave, plan, &footprint);
        if (follows_order)
            check_order(wave, plan, &footprint);
    }
    return true;
}

static bool try_runs(struct mg_wave *wave, const struct mg_access_plan *plan, uint64_t lowest,
                     const uint32_t *offsets, unsigned run)
{
    const struct mg_checked_wave *checked = mg_checked(wave);
    checked->group->barriers.working |= (uint32_t)(plan->rights == MG_WRITE) << checked->index;
    return mg_race_try_runs(wave, plan, lowest, offsets, run);
}

static bool order_access(struct mg_wave *wave, const void *access_plan, uint64_t lowest,
                         const uint32_t *offsets, uint64_t lanes, unsigned run)
{
    const struct mg_access_plan *plan = access_plan;
    if (!mg_checked(wave)->clocks)
        return true;
    begin_access(wave, plan);
    if (!lanes || (run && (!(checks & MG_CHECK_RACE) || try_runs(wave, plan, lowest, offsets, run))))
        return false;
    struct mg_footprint footprint;
    footprint.kind = MG_IN_GLOBAL;
    footprint.bytes = plan->bytes;
    footprint.lanes = lanes;
    footprint.base = lowest;
    if (offsets)
        mg_footprint_take_offsets(&footprint, offsets, 0);
    else
        mg_footprint_take_first_lane(&footprint, 0);
    return check_order(wave, plan, &footprint);
}

static bool may_listen(struct mg_wave *wave, const void *access_plan)
{
    return mg_race_may_listen(wave, access_plan);
}

static inline void stop(struct mg_checked_wave *checked, bool ends, uint64_t pc)
{
    struct mg_checked_group *group = checked->group;
    if (ends)
        group->started &= ~(1U << checked->index);
    if (!checked->clocks)
        return;
    finish_access(checked->wave);
    group->barriers.stopped_at[checked->index] = pc;
    if (!ends)
        return;
    group->barriers.ended |= 1U << checked->index;
    mg_clocks_end_wave(checked->clocks);
    if (--group->running_waves == 0)
        mg_clocks_end_group(&group->clocks);
}

static void pass_barrier(struct mg_wave *wave, uint32_t waves, const struct mg_step *step, uint32_t log)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    group->barriers.working |= mg_lds_log_waves(&group->lds_logs, log);
    for (uint64_t rest = waves; rest;)
        stop(&group->waves[mg_take_lane(&rest)], false, step->pc);
    mg_check_pass_barrier(group, waves, wave->tlb);
}

static void end_waves(struct mg_wave *wave, uint32_t waves, const struct mg_step *step)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    group->started &= ~waves;
    for (uint64_t rest = mg_checked(wave)->clocks ? waves : 0; rest;)
        stop(&group->waves[mg_take_lane(&rest)], true, step->pc);
}

void mg_check_leave_lockstep(struct mg_wave *wave, uint32_t log)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    group->barriers.working |= mg_lds_log_waves(&group->lds_logs, log);
    if (mg_checked(wave)->clocks)
        mg_lds_log_replay(wave, log);
}

void mg_check_observe_waves(void)
{
    static struct mg_observer observer = {
        .plan_instruction = plan_instruction,
        .before_instruction = before_instruction,
        .plan_access = plan_access,
        .before_access = before_access,
        .poison_for = mg_unwritten_poison_for,
        .allows = mg_bounds_allow,
        .reads_sound = reads_sound,
        .order_access = order_access,
        .may_listen = may_listen,
        .finish_access = finish_access,
        .pass_barrier = pass_barrier,
        .end_waves = end_waves,
    };
    checks = mg_check_enabled();
    observer.looks_for_poison = checks & MG_CHECK_MEMORY;
    observer.extend_log = checks & MG_CHECK_RACE ? mg_lds_log_extend : NULL;
    mg_wave_observer = &observer;
}

void mg_check_begin_launch(struct mg_checked_kernel *kernel, uint64_t start, struct mg_tlb *tlb)
{
    if (!(checks & MG_CHECKS_OF_WAVES))
        return;
    kernel->facts = mg_kernel_facts_of(&kernel->kernel, start, tlb);
    kernel->race.only_copies = kernel->facts.author == MG_AUTHOR_RUNTIME;
    kernel->follows_order = checks & MG_CHECK_RACE || mg_pools_are_used();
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

void mg_check_reuse_waves(struct mg_checked_group *group)
{
    group->started = UINT32_MAX >> (MG_CHECKED_WAVES - group->wave_count);
}

void mg_check_stop_wave(struct mg_wave *wave)
{
    stop(wave->observed, wave->stop == MG_STOP_END, wave->stop_pc);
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
