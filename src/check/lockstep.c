/* The observer's part for lockstep code, which shows it less than the interpreter does. */
#include "check/order.h"
#include "check/settings.h"

static bool reads_sound(struct mg_wave *wave, const void *access_plan, bool is_final)
{
    const struct mg_access_plan *plan = access_plan;
    struct mg_footprint footprint;
    bool follows_order = is_final && mg_checked(wave)->clocks;
    if (follows_order)
        mg_order_begin_access(wave, plan);
    for (uint64_t lanes = plan->is_scalar ? 1 : mg_wave_exec(wave);
         lanes && mg_footprint_next(wave, plan, &lanes, &footprint);) {
        if (mg_unwritten_is_read(wave, &footprint))
            return false;
        if (is_final)
            mg_bounds_check(wave, plan, &footprint);
        if (follows_order)
            mg_order_check(wave, plan, &footprint);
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
    mg_order_begin_access(wave, plan);
    if (!lanes || (run && (!mg_checked(wave)->group->kernel->checks_races ||
                           try_runs(wave, plan, lowest, offsets, run))))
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
    return mg_order_check(wave, plan, &footprint);
}

static bool may_listen(struct mg_wave *wave, const void *access_plan)
{
    return mg_race_may_listen(wave, access_plan);
}

static void pass_barrier(struct mg_wave *wave, uint32_t waves, const struct mg_step *step, uint32_t log)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    group->barriers.working |= mg_lds_log_waves(&group->lds_logs, log);
    for (uint64_t rest = waves; rest;)
        mg_order_stop_wave(&group->waves[mg_take_lane(&rest)], false, step->pc);
    mg_check_pass_barrier(group, waves, wave->tlb);
}

static void end_waves(struct mg_wave *wave, uint32_t waves, const struct mg_step *step)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    group->started &= ~waves;
    for (uint64_t rest = mg_checked(wave)->clocks ? waves : 0; rest;)
        mg_order_stop_wave(&group->waves[mg_take_lane(&rest)], true, step->pc);
}

void mg_check_leave_lockstep(struct mg_wave *wave, uint32_t log)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    group->barriers.working |= mg_lds_log_waves(&group->lds_logs, log);
    if (mg_checked(wave)->clocks)
        mg_lds_log_replay(wave, log);
}

void mg_check_reuse_waves(struct mg_checked_group *group)
{
    group->started = UINT32_MAX >> (MG_CHECKED_WAVES - group->wave_count);
}

void mg_check_observe_lockstep(struct mg_observer *observer)
{
    observer->poison_for = mg_unwritten_poison_for;
    observer->allows = mg_bounds_allow;
    observer->reads_sound = reads_sound;
    observer->order_access = order_access;
    observer->may_listen = may_listen;
    observer->finish_access = mg_order_finish_access;
    observer->extend_log = mg_check_enabled() & MG_CHECK_RACE ? mg_lds_log_extend : NULL;
    observer->pass_barrier = pass_barrier;
    observer->end_waves = end_waves;
}
