/* Starting the waves of a workgroup, and taking turns among them. */
#include "gpu/workgroup.h"

#include "base/clock.h"
#include "gpu/access.h"
#include "gpu/caches.h"
#include "gpu/counting.h"
#include "gpu/device.h"
#include "gpu/lockstep.h"
#include "gpu/queue.h"
#include "gpu/shuffle.h"
#include "gpu/wave_dump.h"
#include "wave/backend.h"

enum {
    /* Long enough that switching costs little, and short enough that siblings advance together. */
    WAVE_BUDGET = 4096,
    SWITCH_COST = 8,
    SHUFFLED_BUDGET_STEPS = 10, /* Under --schedule-seed, it is halved up to that many times. */

    /* A wave that runs this many instructions between polls has more to do than wait. */
    BUSY_POLL_INTERVAL = 128,
};

enum {
    MESSAGE_INTERRUPT = 1,
    MESSAGE_ID_BITS = 8, /* The device libraries set only these bits of M0. */
};

enum {
    HW_ID_SIMD_SHIFT = 4,
    HW_ID1_SIMD_SHIFT = 8,
    GROUP_INFO_WAVE_SHIFT = 20,
    GROUP_INFO_FIRST_WAVE_SHIFT = 31,
    TTMP8_WAVE_SHIFT = 25,
};

static struct mg_free_list free_waves = {.block_size = sizeof(struct mg_wave),
                                         .lock = PTHREAD_MUTEX_INITIALIZER};
static struct mg_free_list free_groups = {.block_size = sizeof(struct mg_workgroup),
                                          .lock = PTHREAD_MUTEX_INITIALIZER};

struct mg_workgroup *mg_workgroup_create(struct mg_worker *worker, struct mg_dispatch *dispatch)
{
    struct mg_workgroup *group = mg_free_list_take(&free_groups, &worker->spare_groups);
    group->dispatch = dispatch;
    group->list = NULL;
    group->streak = 0;
    group->is_under_way = false;
    group->live = 0;
    group->keeps_waves = false;
    group->lockstep.kernel = NULL;
    group->counted = NULL;
    group->weak_units[0] = group->weak_units[1] = NULL;
    group->checked = dispatch->checked.observation ? mg_check_create_group(&dispatch->checked) : NULL;
    return group;
}

static void free_wave(struct mg_worker *worker, struct mg_wave_slot *slot)
{
    if (slot->wave)
        mg_free_list_give(&free_waves, worker ? &worker->spare_waves : NULL, slot->wave);
    slot->wave = NULL;
}

void mg_workgroup_end_wave(struct mg_worker *worker, struct mg_workgroup *group, unsigned index)
{
    free_wave(worker, &group->slots[index]);
    group->live &= ~(1U << index);
}

void mg_workgroup_release_waves(struct mg_worker *worker, struct mg_workgroup *group)
{
    for (unsigned index = 0; group->keeps_waves && index < group->dispatch->waves_per_group; index++)
        free_wave(worker, &group->slots[index]);
    group->keeps_waves = false;
}

void mg_workgroup_destroy(struct mg_worker *worker, struct mg_workgroup *group)
{
    mg_workgroup_release_waves(worker, group);
    while (group->live)
        mg_workgroup_end_wave(worker, group, __builtin_ctz(group->live));
    if (group->checked)
        mg_check_destroy_group(group->checked);
    if (MG_UNLIKELY(group->counted))
        mg_counters_destroy_group(group->counted);
    mg_free_list_give(&free_groups, worker ? &worker->spare_groups : NULL, group);
}

void mg_workgroup_trim_spares(void)
{
    mg_free_list_trim(&free_waves);
    mg_free_list_trim(&free_groups);
}

void mg_workgroup_forget_spares(void)
{
    mg_free_list_forget(&free_waves);
    mg_free_list_forget(&free_groups);
}

void mg_workgroup_begin(struct mg_workgroup *group, const struct mg_queue *queue, uint64_t index)
{
    const struct mg_dispatch *dispatch = group->dispatch;
    group->shuffle_state = dispatch->shuffle_seed ? mg_hash_mix(dispatch->shuffle_seed, index) | 1 : 0;
    const struct mg_compute_unit *unit = &queue->compute_units[(uint32_t)index % queue->compute_unit_count];
    group->hw_id = unit->hw_id;
    group->xcc_id = unit->xcc_id;
    if (MG_UNLIKELY(group->shuffle_state) && queue->gpu->caches)
        mg_caches_place_group(group, queue, index);
    if (MG_UNLIKELY(mg_dispatch_has_other_barriers(dispatch))) {
        mg_barriers_begin_group(group, index / dispatch->groups_per_cluster);
        index = mg_dispatch_index_in_grid(dispatch, index);
    }

    group->index = index;
    group->work_items = 1;
    for (unsigned i = 0; i < 3; i++) {
        if (index < dispatch->groups[i]) {
            group->id[i] = index;
            index = 0;
        } else {
            group->id[i] = index % dispatch->groups[i];
            index /= dispatch->groups[i];
        }
        uint64_t rest =
            dispatch->launch.grid_size[i] - (uint64_t)group->id[i] * dispatch->launch.group_size[i];
        group->id[i] += dispatch->launch.first_group[i];
        group->size[i] = mg_min(dispatch->launch.group_size[i], rest);
        group->work_items *= group->size[i];
    }
    group->wave_count =
        (group->work_items + dispatch->launch.lanes - 1) >> __builtin_ctz(dispatch->launch.lanes);
    group->live = UINT32_MAX >> (32 - group->wave_count);
    group->stage = MG_GROUP_NEW;
    group->mix.is_drawn = false;
    group->is_counted = false;
    group->at_barrier = 0;
    group->barriers.is_signalled = false;
    group->parked = 0;
    group->halts = (struct mg_group_halts){0};
    group->pace = MG_PACE_AT_START;
    group->holds_signals = dispatch->holds_signals;
    if (MG_UNLIKELY(group->checked))
        mg_check_begin_group(group->checked, group->id, group->wave_count, group->lds);
}

struct mg_position mg_workgroup_position(const struct mg_workgroup *group, uint64_t pc, int wave, int lane)
{
    return (struct mg_position){
        group->dispatch->checked.kernel, pc, {group->id[0], group->id[1], group->id[2]}, wave, lane};
}

void mg_workgroup_set_own_sgprs(const struct mg_workgroup *group, struct mg_wave *wave)
{
    const struct mg_dispatch *dispatch = group->dispatch;
    unsigned index = wave->number;
    if (dispatch->features->has_architected_sgprs)
        wave->sgpr[MG_SGPR_TTMP + 8] = index << TTMP8_WAVE_SHIFT;
    if (dispatch->group_info_sgpr != MG_SGPR_UNUSED)
        wave->sgpr[dispatch->group_info_sgpr] = (uint32_t)(index == 0) << GROUP_INFO_FIRST_WAVE_SHIFT |
                                                index << GROUP_INFO_WAVE_SHIFT | group->wave_count;

    uint64_t scratch_offset = (uint64_t)group->slots[index].scratch_slot * dispatch->launch.scratch.slot_size;
    uint64_t scratch = wave->scratch = dispatch->launch.scratch.base + scratch_offset;
    wave->scratch_size = dispatch->launch.scratch.slot_size;
    if (!dispatch->features->has_architected_scratch) {
        wave->sgpr[dispatch->scratch_offset_sgpr] = scratch_offset;
        scratch = 0;
    }
    mg_wave_set_sgpr_pair(wave, MG_SGPR_FLAT_SCRATCH, scratch);
}

void mg_workgroup_list_own_sgprs(const struct mg_dispatch *dispatch, uint64_t bits[2])
{
    const unsigned own[] = {dispatch->group_info_sgpr, dispatch->scratch_offset_sgpr, MG_SGPR_FLAT_SCRATCH,
                            MG_SGPR_FLAT_SCRATCH + 1,
                            dispatch->features->has_architected_sgprs ? MG_SGPR_TTMP + 8 : MG_SGPR_UNUSED};
    for (size_t n = 0; n < MG_COUNT(own); n++)
        if (own[n] != MG_SGPR_UNUSED)
            bits[own[n] / 64] |= UINT64_C(1) << own[n] % 64;
}

void mg_workgroup_place_wave(const struct mg_workgroup *group, struct mg_wave *wave)
{
    unsigned index = wave->number;
    wave->hw_id =
        group->hw_id |
        (index % 4) << (group->dispatch->features->has_wave32 ? HW_ID1_SIMD_SHIFT : HW_ID_SIMD_SHIFT) |
        index / 4;
    wave->xcc_id = group->xcc_id;
    wave->pace.holds_signals = group->holds_signals;
}

/* A wave gets its registers only when it first runs. So while waves run straight to their end, they all use
 * the same memory, which stays in the host's cache. */
static inline __attribute__((always_inline)) struct mg_wave *
start_wave(struct mg_worker *worker, struct mg_workgroup *group, unsigned index)
{
    const struct mg_dispatch *dispatch = group->dispatch;
    struct mg_wave *wave = mg_free_list_take(&free_waves, &worker->spare_waves);
    group->slots[index].wave = wave;
    group->slots[index].counted = 0;

    uint32_t first = index * dispatch->launch.lanes;
    if (MG_LIKELY(group->size[0] == dispatch->launch.group_size[0] &&
                  group->size[1] == dispatch->launch.group_size[1]))
        mg_wave_backend->copy_register(wave->vgpr[0], &dispatch->work_item_ids[first],
                                       dispatch->launch.lanes);
    else
        mg_dispatch_number_work_items(dispatch, group->size, first, dispatch->launch.lanes, wave->vgpr[0]);

    mg_wave_reset(wave);
    wave->number = index;
    mg_dispatch_set_shared_sgprs(dispatch, group->id, wave->sgpr);
    mg_workgroup_set_own_sgprs(group, wave);
    mg_wave_set_sgpr_pair(wave, MG_SGPR_EXEC,
                          UINT64_MAX >> (64 - mg_min(group->work_items - first, dispatch->launch.lanes)));
    mg_workgroup_place_wave(group, wave);
    wave->pc = dispatch->launch.code + dispatch->launch.skipped_bytes;
    wave->mode = dispatch->mode;
    wave->lanes = dispatch->launch.lanes;
    wave->allocation = dispatch->allocation;
    wave->lds = group->lds;
    wave->barriers = &group->barriers;
    wave->lds_size = dispatch->lds_size;
    wave->shared_aperture = MG_GPU_LDS_APERTURE >> 32;
    wave->private_aperture = MG_GPU_SCRATCH_APERTURE >> 32;
    wave->weak_unit = group->weak_units[group->on_second_unit >> index & 1];
    wave->shader_clock_mhz = dispatch->shader_clock_mhz;
    if (MG_UNLIKELY(group->checked))
        mg_check_begin_wave(group->checked, index, wave);
    if (MG_UNLIKELY(group->is_counted))
        wave->counted = mg_counters_begin_wave(group->counted, index);
    return wave;
}

static void send_message(struct mg_worker *worker, const struct mg_wave *wave)
{
    bool is_gfx9 = wave->features->encoding == MG_ENCODING_GFX9;
    unsigned message = mg_bits(wave->detail, is_gfx9 ? 3 : 7, 0);
    if (message != MESSAGE_INTERRUPT)
        mg_worker_raise(worker, MG_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION,
                        "s_sendmsg with message %u is not implemented", message);
    mg_access_interrupt(worker, wave->sgpr[MG_SGPR_M0], MESSAGE_ID_BITS);
}

/* What ROCr's trap handler does when no debugger is attached. */
static void take_trap(struct mg_worker *worker, unsigned id)
{
    if (id == MG_TRAP_ABORT)
        mg_worker_raise(worker, MG_EXCEPTION_WAVE_ABORT, "the kernel aborted (a failed assert, or a trap)");
    if (id != MG_TRAP_DEBUG)
        mg_worker_raise(worker, MG_EXCEPTION_WAVE_TRAP, "the kernel ran s_trap %u", id);
    mg_wave_dump_debug_trap(worker);
}

_Noreturn static void refuse_instruction(struct mg_worker *worker, const struct mg_wave *wave)
{
    uint32_t dwords[2] = {0};
    mg_tlb_read(worker->tlb, wave->stop_pc, dwords, sizeof dwords);
    if (wave->detail == MG_OP_INVALID)
        mg_worker_raise(worker, MG_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION,
                        "0x%08x 0x%08x is not a %s instruction", dwords[0], dwords[1],
                        worker->queue->gpu->profile->target);
    mg_worker_raise(worker, MG_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION,
                    "the instruction %s (0x%08x 0x%08x) is not implemented",
                    mg_isa_op_info(wave->detail)->name, dwords[0], dwords[1]);
}

static _Atomic uint32_t *gws_signals(const struct mg_worker *worker, const struct mg_wave *wave)
{
    return &worker->queue->gpu->gws.resources[wave->gws.resource % MG_GWS_RESOURCES].signals;
}

/* What the waves did in one pass over them. */
struct pass {
    bool progressed;
    bool waits_outside; /* One of them may be waiting for something that no sibling will do. */
    bool holds_work;    /* One is held by the pace, and seems to wait for nothing else. */
};

/* Every stop but those at a barrier, at the end and for the pace, which are too frequent to take a call. */
static __attribute__((noinline)) void handle_rare_stop(struct mg_worker *worker, int64_t budget,
                                                       struct pass *pass, struct mg_group_tally *tally)
{
    struct mg_workgroup *group = worker->group;
    struct mg_wave_slot *slot = &group->slots[worker->wave_index];
    struct mg_wave *wave = slot->wave;
    if (wave->stop == MG_STOP_BUDGET && budget < WAVE_BUDGET)
        return; /* Too short a run to tell work from a wait. */
    if (wave->stop <= MG_STOP_SLEEP) {
        tally->is_busy |= wave->spin.repeats
                              ? budget - wave->budget > (int64_t)wave->spin.repeats * BUSY_POLL_INTERVAL
                              : wave->stop == MG_STOP_SLEEP;
        if (wave->spin.repeats && wave->stop != MG_STOP_BUDGET)
            mg_pace_skip_wait(wave, &group->pace);
    }
    switch (wave->stop) {
    case MG_STOP_SPIN:
    case MG_STOP_SLEEP:
        pass->waits_outside = true;
        return;
    case MG_STOP_SPIN_LDS:
        return;
    case MG_STOP_MESSAGE:
        send_message(worker, wave);
        break;
    case MG_STOP_GWS:
        if (group->checked)
            mg_check_signal_gws(wave, gws_signals(worker, wave));
        slot->gws_ticket =
            mg_gws_execute(&worker->queue->gpu->gws, wave->detail, wave->gws.resource, wave->gws.value);
        group->parked |= 1U << worker->wave_index;
        break;
    case MG_STOP_OTHER_BARRIER:
        group->parked |= (uint32_t)mg_barriers_execute(group, wave) << worker->wave_index;
        break;
    case MG_STOP_TRAP:
        take_trap(worker, wave->detail);
        break;
    case MG_STOP_FAULT:
        mg_worker_fault(worker, wave->fault);
    case MG_STOP_ILLEGAL:
        refuse_instruction(worker, wave);
    default:
        break;
    }
    pass->progressed = true;
}

/* Done when a wave ends and when its workgroup stops running, to keep it out of each switch. */
static void count_instructions(struct mg_workgroup *group, unsigned index, struct mg_group_tally *tally)
{
    struct mg_wave_slot *slot = &group->slots[index];
    tally->has_called |=
        slot->wave->root != group->dispatch->launch.code + group->dispatch->launch.skipped_bytes;
    tally->executed += slot->wave->executed - slot->counted;
    tally->interpreted += slot->wave->interpreted;
    slot->counted = slot->wave->executed;
    slot->wave->interpreted = 0;
}

/* Returns whether the wave has neither ended nor come to a barrier. `is_watched` is false if the workgroup is
 * known to be neither checked, traced nor debugged. */
static inline __attribute__((always_inline)) bool run_wave(struct mg_worker *worker,
                                                           struct mg_workgroup *group, struct mg_wave *wave,
                                                           int64_t budget, bool is_watched, struct pass *pass,
                                                           struct mg_group_tally *tally)
{
    worker->wave_index = wave->number;
    uint64_t before = wave->executed;
    bool is_debugged = is_watched && MG_UNLIKELY(mg_debug.is_attached) && mg_halt_serves(worker->queue);
    if (is_debugged)
        budget = mg_halt_begin_run(worker, wave, budget);
    if (is_watched && group->dispatch->traced.code)
        mg_tracing_run_wave(worker, group->dispatch->traced.code, wave, budget);
    else
        mg_wave_run(wave, worker->executor, budget);
    worker->budget -= (int64_t)(wave->executed - before) + SWITCH_COST;
    pass->progressed |= wave->progressed;

    if (is_debugged)
        mg_halt_end_run(worker, wave);
    if (is_watched && group->checked)
        mg_check_stop_wave(wave);
    if (wave->stop == MG_STOP_BARRIER) {
        group->at_barrier |= 1U << wave->number;
        wave->pace.clock = 0;
        return false;
    }
    if (wave->stop == MG_STOP_PACE)
        return true;
    if (wave->stop == MG_STOP_END) {
        count_instructions(group, wave->number, tally);
        mg_workgroup_end_wave(worker, group, wave->number);
        pass->progressed = true;
        return false;
    }
    handle_rare_stop(worker, budget, pass, tally);
    return !(group->parked >> wave->number & 1);
}

static bool pass_gws(const struct mg_worker *worker, const struct mg_wave_slot *slot)
{
    if (!mg_gws_is_released(&worker->queue->gpu->gws, slot->wave->gws.resource, slot->gws_ticket))
        return false;
    if (worker->group->checked)
        mg_check_pass_gws(slot->wave, *gws_signals(worker, slot->wave));
    return true;
}

static __attribute__((noinline)) void poll_parked(struct mg_worker *worker, struct pass *pass)
{
    struct mg_workgroup *group = worker->group;
    for (uint32_t waiting = group->parked; waiting; waiting &= waiting - 1) {
        const struct mg_wave_slot *slot = &group->slots[__builtin_ctz(waiting)];
        mg_pace_skip_wait(slot->wave, &group->pace);
        if (slot->wave->stop == MG_STOP_GWS ? pass_gws(worker, slot) : mg_barriers_pass(group, slot->wave)) {
            group->parked &= ~(1U << slot->wave->number);
            mg_pace_add_wave(&group->pace, slot->wave);
            pass->progressed = true;
        } else {
            pass->waits_outside = true;
        }
    }
}

static inline __attribute__((always_inline)) struct mg_wave *
wave_at(struct mg_worker *worker, struct mg_workgroup *group, unsigned index)
{
    return group->slots[index].wave ? group->slots[index].wave : start_wave(worker, group, index);
}

struct mg_wave *mg_workgroup_wave(struct mg_worker *worker, struct mg_workgroup *group, unsigned index)
{
    return wave_at(worker, group, index);
}

static inline __attribute__((always_inline)) void run_pass(struct mg_worker *worker, uint32_t ready,
                                                           bool is_watched, struct pass *pass,
                                                           struct mg_group_tally *tally)
{
    struct mg_workgroup *group = worker->group;
    struct mg_pace_limits limits = mg_pace_limits_after(&group->pace);
    struct mg_pace pace = MG_PACE_OF_NO_WAVES;
    for (; ready; ready &= ready - 1) {
        struct mg_wave *wave = wave_at(worker, group, __builtin_ctz(ready));
        bool is_alone = !(ready & (ready - 1)) && pace.slowest == MG_PACE_NEVER;
        if (is_alone)
            mg_pace_lift_limits(wave);
        if ((is_alone || mg_pace_set_limits(wave, &limits)) &&
            !run_wave(worker, group, wave, WAVE_BUDGET, is_watched, pass, tally))
            continue;
        mg_pace_add_wave(&pace, wave);
        mg_pace_hold_reads(&limits, &pace);
        pass->holds_work |= wave->stop == MG_STOP_PACE && wave->spin.is_advancing;
    }
    group->pace = pace;
}

static __attribute__((noinline)) void run_watched_pass(struct mg_worker *worker, uint32_t ready,
                                                       struct pass *pass, struct mg_group_tally *tally)
{
    run_pass(worker, ready, true, pass, tally);
}

/* No wave gets limits, so there is no pace. */
static __attribute__((noinline)) void run_shuffled_pass(struct mg_worker *worker, uint32_t ready,
                                                        struct pass *pass, struct mg_group_tally *tally)
{
    struct mg_workgroup *group = worker->group;
    while (ready) {
        uint64_t random = mg_shuffle_next(&group->shuffle_state);
        uint32_t rest = ready;
        for (unsigned skipped = (uint32_t)random % __builtin_popcount(ready); skipped; skipped--)
            rest &= rest - 1;
        unsigned index = __builtin_ctz(rest);
        ready &= ~(1U << index);
        run_wave(worker, group, wave_at(worker, group, index),
                 WAVE_BUDGET >> (random >> 32) % SHUFFLED_BUDGET_STEPS, true, pass, tally);
    }
}

static enum mg_group_state run_passes(struct mg_worker *worker, struct mg_group_tally *tally)
{
    struct mg_workgroup *group = worker->group;
    bool is_debugged = MG_UNLIKELY(mg_debug.is_attached) && mg_halt_serves(worker->queue);
    bool is_watched = is_debugged || group->checked || group->dispatch->traced.code;
    for (;;) {
        struct pass pass = {0};
        if (MG_UNLIKELY(group->parked))
            poll_parked(worker, &pass);
        uint32_t ready = group->live & ~(group->at_barrier | group->parked);
        if (MG_UNLIKELY(is_debugged)) {
            uint32_t halted = mg_halt_begin_pass(worker);
            ready &= ~halted;
            pass.waits_outside |= halted != 0;
        }
        if (MG_UNLIKELY(group->shuffle_state))
            run_shuffled_pass(worker, ready, &pass, tally);
        else if (MG_UNLIKELY(is_watched))
            run_watched_pass(worker, ready, &pass, tally);
        else
            run_pass(worker, ready, false, &pass, tally);
        tally->progressed |= pass.progressed;

        if (!group->live)
            return MG_GROUP_ENDED;
        if (group->at_barrier == group->live) { /* Waves that have ended do not hold up a barrier. */
            if (MG_UNLIKELY(group->checked))
                mg_check_pass_barrier(group->checked, group->live, worker->tlb);
            group->at_barrier = 0;
            group->barriers.is_signalled = false;
            group->pace = MG_PACE_AT_START;
        }
        if (MG_UNLIKELY(group->pace.waits_for_grid) ||
            (pass.waits_outside && !pass.progressed && !pass.holds_work))
            return MG_GROUP_WAITING;
        if (worker->budget <= 0)
            return MG_GROUP_PREEMPTED;
    }
}

static void release_signals(struct mg_workgroup *group)
{
    group->holds_signals = false;
    for (uint32_t live = group->live; live; live &= live - 1) {
        struct mg_wave *wave = group->slots[__builtin_ctz(live)].wave;
        if (wave)
            wave->pace.holds_signals = false;
    }
}

static enum mg_group_state run_by_waves(struct mg_worker *worker, struct mg_group_tally *tally)
{
    struct mg_workgroup *group = worker->group;
    struct mg_lockstep *lockstep = &group->lockstep;
    bool is_timed = mg_lockstep_has_kernel(lockstep, worker->tlb) && mg_lockstep_wants_time(lockstep);
    uint64_t start = is_timed ? mg_clock_ns() : 0, before = tally->executed;
    worker->executor->awaits_lockstep = is_timed && mg_lockstep_is_awaited(lockstep);
    if (MG_UNLIKELY(group->weak_units[0]))
        mg_caches_begin_turn(group, worker->queue);
    enum mg_group_state state = run_passes(worker, tally);
    for (uint32_t live = group->live; live; live &= live - 1)
        count_instructions(group, (unsigned)__builtin_ctz(live), tally);
    if (is_timed)
        mg_lockstep_charge(lockstep, tally->executed - before, mg_clock_ns() - start,
                           state == MG_GROUP_WAITING || tally->has_called);
    return state;
}

static enum mg_group_state run_group(struct mg_worker *worker, struct mg_group_tally *tally)
{
    struct mg_workgroup *group = worker->group;
    if (group->holds_signals && !group->dispatch->holds_signals)
        release_signals(group);
    if (MG_UNLIKELY(mg_debug.resumed_ns))
        mg_halt_begin_turn(worker);
    if (MG_UNLIKELY(group->dispatch->counted) && mg_counting_takes_group(worker, group))
        return mg_counting_end_turn(group, run_by_waves(worker, tally), tally);
    if (group->stage != MG_GROUP_BY_WAVES && mg_workgroup_run_in_lockstep(worker, tally))
        return group->live ? MG_GROUP_PREEMPTED : MG_GROUP_ENDED;
    return run_by_waves(worker, tally);
}

enum mg_group_state mg_workgroup_run(struct mg_worker *worker, struct mg_group_tally *tally)
{
    enum mg_group_state state = run_group(worker, tally);
    if (MG_UNLIKELY(worker->group->dispatch->groups_per_cluster > 1) && state == MG_GROUP_ENDED)
        mg_barriers_end_group(worker->group);
    return state;
}
