/* Lockstep code needs each wave only as a place for registers, so one workgroup leaves them to the next. */
#include "gpu/lockstep.h"

#include <string.h>

#include "check/waves.h"
#include "gpu/tracing.h"
#include "wave/observer.h"

enum {
    /* Waves that wait in a way that lockstep code does not notice are left to the scheduler after this. */
    MOST_TURNS = 1024,
};

static bool has_full_size(const struct mg_workgroup *group)
{
    const uint32_t *size = group->dispatch->launch.group_size;
    return group->work_items == size[0] * size[1] * size[2];
}

static uint64_t shape_of(const struct mg_dispatch *dispatch)
{
    enum {
        RSRC2_REGISTERS = 0x1fbf, /* The fields that say what the waves start with. */
    };
    const uint32_t *size = dispatch->launch.group_size;
    return size[0] | size[1] << 11 | (uint64_t)size[2] << 22 |
           (uint64_t)(dispatch->launch.rsrc2 & RSRC2_REGISTERS) << 33;
}

static uint32_t usable_lds(const struct mg_wave *wave)
{
    return wave->observation && mg_wave_observer->looks_for_poison ? wave->observed_lds_size : wave->lds_size;
}

/* The sample is the workgroup in the middle of the grid. */
static void translate(struct mg_workgroup *group, const struct mg_wave *wave)
{
    const struct mg_dispatch *dispatch = group->dispatch;
    struct mg_group_start start = {
        group->work_items, usable_lds(wave), dispatch->work_item_ids,
        .user_sgpr_count = mg_dispatch_user_sgpr_count(dispatch->features, dispatch->launch.rsrc2)};
    uint32_t middle[3];
    for (unsigned i = 0; i < 3; i++)
        middle[i] = dispatch->launch.first_group[i] + (dispatch->groups[i] - 1) / 2;
    mg_dispatch_set_shared_sgprs(dispatch, middle, start.sample_sgprs);
    mg_workgroup_list_own_sgprs(dispatch, start.own_sgprs);
    mg_lockstep_translate(&group->lockstep, wave, &start);
}

static struct mg_wave *attach(struct mg_worker *worker, struct mg_wave *wave)
{
    wave->executor = worker->executor;
    wave->tlb = worker->tlb;
    wave->features = worker->executor->features;
    return wave;
}

/* Returns whether there is code for a new workgroup. */
static bool find_code(struct mg_worker *worker, struct mg_workgroup *group)
{
    struct mg_lockstep *lockstep = &group->lockstep;
    lockstep->code = NULL;
    if (group->dispatch->checked.observation > MG_OBSERVE_ACCESSES || group->shuffle_state ||
        !has_full_size(group))
        return false;
    if (MG_LIKELY(mg_lockstep_has_kernel(lockstep, worker->tlb) && !mg_lockstep_is_due(lockstep)))
        return mg_lockstep_begin(lockstep);
    mg_workgroup_release_waves(worker, group);
    struct mg_wave *wave = attach(worker, mg_workgroup_wave(worker, group, 0));
    mg_lockstep_find_kernel(lockstep, wave, shape_of(group->dispatch));
    if (lockstep->kernel && mg_lockstep_is_due(lockstep))
        translate(group, wave);
    return lockstep->kernel && mg_lockstep_begin(lockstep);
}

static bool is_uncounted(struct mg_worker *worker, struct mg_workgroup *group)
{
    if (MG_LIKELY(!group->dispatch->traced.code) || mg_tracing_skips_group(worker, group))
        return true;
    group->lockstep.kernel = NULL; /* Its time says nothing about the code. */
    return false;
}

/* Handlers need not watch these waves for spins. */
static void take_waves(struct mg_worker *worker, struct mg_workgroup *group)
{
    struct mg_lockstep_frame *frame = &group->lockstep.frame;
    for (uint32_t live = group->live; live; live &= live - 1) {
        unsigned index = (unsigned)__builtin_ctz(live);
        struct mg_wave *wave = frame->waves[index] = attach(worker, mg_workgroup_wave(worker, group, index));
        wave->spin.is_advancing = true;
        wave->spin.lds_budget = INT64_MIN;
        wave->spin.repeats = wave->spin.memory_repeats = 0;
    }
    frame->executor = worker->executor;
    frame->lds = group->lds;
    frame->lds_size = usable_lds(frame->waves[__builtin_ctz(group->live)]);
    frame->observer = mg_wave_observer;
    frame->bounds_stamp = UINT64_MAX;
}

static void start(struct mg_worker *worker, struct mg_workgroup *group)
{
    struct mg_lockstep *lockstep = &group->lockstep;
    if (!group->keeps_waves) {
        take_waves(worker, group);
    } else {
        if (mg_lockstep_reads_own_sgprs(lockstep)) {
            for (unsigned index = 0; index < group->wave_count; index++)
                mg_workgroup_set_own_sgprs(group, lockstep->frame.waves[index]);
        }
        if (MG_UNLIKELY(group->checked))
            mg_check_reuse_waves(group->checked);
    }
    lockstep->frame.lds_log = MG_EMPTY_LOG;
    lockstep->frame.written_lds = 0;
    mg_dispatch_set_shared_sgprs(group->dispatch, group->id, lockstep->frame.words);
    group->lockstep_turns = 0;
}

/* All that remain are at the same time, by the pace. */
static void take_back(struct mg_worker *worker, struct mg_workgroup *group, uint32_t live)
{
    for (uint32_t ended = group->live & ~live; ended; ended &= ended - 1)
        mg_workgroup_end_wave(worker, group, (unsigned)__builtin_ctz(ended));
    for (; live; live &= live - 1) {
        struct mg_wave *wave = group->slots[__builtin_ctz(live)].wave;
        mg_workgroup_place_wave(group, wave);
        wave->root = group->dispatch->launch.code + group->dispatch->launch.skipped_bytes;
    }
}

static void forget_stale_bounds(struct mg_lockstep_frame *frame)
{
    uint64_t stamp = mg_check_bounds_stamp();
    if (frame->bounds_stamp != stamp)
        memset(frame->allowed, 0, sizeof frame->allowed);
    frame->bounds_stamp = stamp;
}

static void leave(const struct mg_workgroup *group)
{
    if (group->checked)
        mg_check_leave_lockstep(group->slots[__builtin_ctz(group->live)].wave, group->lockstep.frame.lds_log);
}

void mg_workgroup_leave_lockstep(struct mg_worker *worker, struct mg_workgroup *group)
{
    if (group->stage == MG_GROUP_IN_LOCKSTEP)
        leave(group);
    mg_workgroup_release_waves(worker, group);
    group->stage = MG_GROUP_BY_WAVES;
    group->lockstep.kernel = NULL;
}

bool mg_workgroup_run_in_lockstep(struct mg_worker *worker, struct mg_group_tally *tally)
{
    struct mg_workgroup *group = worker->group;
    struct mg_lockstep *lockstep = &group->lockstep;
    enum mg_group_stage stage = group->stage;
    group->stage = MG_GROUP_BY_WAVES;
    if (stage == MG_GROUP_NEW && find_code(worker, group) && is_uncounted(worker, group)) {
        start(worker, group);
    } else if (stage == MG_GROUP_IN_LOCKSTEP && mg_lockstep_has_kernel(lockstep, worker->tlb) &&
               ++group->lockstep_turns < MOST_TURNS) {
        take_waves(worker, group);
    } else {
        if (stage == MG_GROUP_IN_LOCKSTEP)
            leave(group);
        mg_workgroup_release_waves(worker, group);
        return false;
    }

    if (MG_UNLIKELY(group->checked))
        forget_stale_bounds(&lockstep->frame);
    uint32_t live = group->live;
    lockstep->frame.current = lockstep->frame.waves[__builtin_ctz(live)];
    worker->lockstep_wave = &lockstep->frame.current;
    lockstep->frame.budget = worker->budget;
    enum mg_lockstep_outcome outcome = mg_lockstep_run(lockstep, &live);
    worker->lockstep_wave = NULL;
    tally->executed += (uint64_t)(worker->budget - lockstep->frame.budget);
    tally->progressed = true;
    worker->budget = lockstep->frame.budget;
    group->keeps_waves = outcome == MG_LOCKSTEP_HAS_ENDED && stage == MG_GROUP_NEW;
    if (group->keeps_waves) {
        group->live = 0;
        return true;
    }
    if (outcome == MG_LOCKSTEP_HAS_STOPPED) {
        worker->wave_index = lockstep->frame.current->number;
        mg_worker_fault(worker, lockstep->frame.current->fault);
    }
    take_back(worker, group, live);
    if (outcome == MG_LOCKSTEP_IS_PREEMPTED)
        group->stage = MG_GROUP_IN_LOCKSTEP;
    else if (outcome == MG_LOCKSTEP_HAS_LEFT)
        leave(group);
    return outcome != MG_LOCKSTEP_HAS_LEFT;
}
