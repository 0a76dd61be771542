/* Describes a launch to the counters, and keeps the workgroups that they choose out of compiled code. */
#include "gpu/counting.h"

#include "base/clock.h"
#include "gpu/queue.h"
#include "wave/tlb.h"

enum {
    SGPR_GRANULE = 8,
};

void mg_counting_begin_kernel(struct mg_worker *worker, struct mg_dispatch *dispatch)
{
    const struct mg_gpu *gpu = worker->queue->gpu;
    const struct mg_launch *launch = &dispatch->launch;
    unsigned vgprs, acc_vgprs;
    mg_dispatch_count_vgprs(dispatch, &vgprs, &acc_vgprs);
    struct mg_launch_shape shape = {
        .code = dispatch->traced.code->number,
        .gpu = gpu->index,
        .work_items = launch->group_size[0] * launch->group_size[1] * launch->group_size[2],
        .lanes = launch->lanes,
        .vgprs = vgprs + acc_vgprs,
        .sgprs = dispatch->features->has_fixed_sgprs ? 0 : (mg_bits(launch->rsrc1, 9, 6) + 1) * SGPR_GRANULE,
        .lds_bytes = dispatch->lds_size,
        .scratch_bytes = launch->private_size,
        .cus_per_site = dispatch->cus_per_site,
    };
    struct mg_chip chip = mg_chip_of(gpu->profile, mg_space_target(gpu->space));
    dispatch->counted = mg_counters_begin_launch(&dispatch->checked.kernel, &chip, shape,
                                                 dispatch->group_count, &dispatch->traced.event->span);
}

bool mg_counting_takes_group(struct mg_worker *worker, struct mg_workgroup *group)
{
    if (group->stage != MG_GROUP_NEW ||
        !mg_counters_begin_group(group->dispatch->counted, group->index, &group->counted))
        return group->is_counted;
    mg_workgroup_leave_lockstep(worker, group);
    return group->is_counted = true;
}

static void stop_counting(struct mg_workgroup *group)
{
    group->is_counted = false;
    for (uint32_t live = group->live; live; live &= live - 1)
        group->slots[__builtin_ctz(live)].wave->counted = NULL;
}

enum mg_group_state mg_counting_end_turn(struct mg_workgroup *group, enum mg_group_state state,
                                         const struct mg_group_tally *tally)
{
    if (state == MG_GROUP_WAITING && !group->pace.waits_for_grid)
        mg_counters_note_wait(group->counted, tally->progressed ? 1 : tally->executed);
    if (state == MG_GROUP_ENDED)
        mg_counters_end_group(group->counted);
    else if (!mg_counters_pause_group(group->counted))
        stop_counting(group);
    return state;
}

void mg_counting_note_order(const struct mg_queue *queue, enum mg_order kind, uint64_t address)
{
    if (MG_LIKELY(!mg_counters_are_on()))
        return;
    struct mg_event_order event = {
        .kind = kind, .queue = queue->id, .time_ns = mg_clock_ns(), .address = address};
    mg_journal_add(MG_EVENT_ORDER, &event, sizeof event);
}
