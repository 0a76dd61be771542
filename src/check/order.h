/* What following the order of accesses takes of a wave, whether it is interpreted or compiled. */
#pragma once

#include "check/checkers.h"

/* The observer comes before an access, and the race checker has some things to do after it. */
static inline void mg_order_finish_access(struct mg_wave *wave)
{
    const struct mg_checked_wave *checked = mg_checked(wave);
    if (checked->clocks && checked->clocks->storing)
        mg_clocks_end_store(checked->clocks);
    if (checked->listener.count)
        mg_race_finish_listening(wave);
}

static inline bool mg_order_check_for_races(struct mg_wave *wave, const struct mg_access_plan *plan,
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
static inline bool mg_order_follow_flags(struct mg_wave *wave, const struct mg_access_plan *plan,
                                         const struct mg_footprint *footprint)
{
    if (plan->is_scalar && !mg_idioms_of(wave, plan).polls)
        return true;
    return footprint->kind == MG_IN_GLOBAL && footprint->low == footprint->high &&
           mg_race_check_global(wave, plan, footprint);
}

static inline bool mg_order_check(struct mg_wave *wave, const struct mg_access_plan *plan,
                                  const struct mg_footprint *footprint)
{
    return footprint->kind != MG_IN_SCRATCH &&
           (mg_checked(wave)->group->kernel->checks_races ? mg_order_check_for_races
                                                          : mg_order_follow_flags)(wave, plan, footprint);
}

static inline void mg_order_begin_access(struct mg_wave *wave, const struct mg_access_plan *plan)
{
    struct mg_race_wave *clocks = mg_checked(wave)->clocks;
    mg_order_finish_access(wave);
    clocks->counted += clocks->counted && plan->counts_as_store;
}

static inline void mg_order_stop_wave(struct mg_checked_wave *checked, bool ends, uint64_t pc)
{
    struct mg_checked_group *group = checked->group;
    if (ends)
        group->started &= ~(1U << checked->index);
    if (!checked->clocks)
        return;
    mg_order_finish_access(checked->wave);
    group->barriers.stopped_at[checked->index] = pc;
    if (!ends)
        return;
    group->barriers.ended |= 1U << checked->index;
    mg_clocks_end_wave(checked->clocks);
    if (--group->running_waves == 0)
        mg_clocks_end_group(&group->clocks);
}
