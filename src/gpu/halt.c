/* ROCr's trap handler is never run, so this leaves in a wave what that would: debuggers read it there. */
#include "gpu/halt.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "gpu/incident.h"
#include "gpu/queue.h"
#include "gpu/replay.h"
#include "gpu/wave_dump.h"
#include "wave/code_cache.h"
#include "wave/tlb.h"

enum {
    TTMP6_TRAP_ID_SHIFT = 25,
    TTMP6_LARGEST_TRAP_ID = 15,
    TTMP6_WAS_HALTED = 1 << 29,
    TTMP6_IS_STOPPED = 1 << 30,
    TTMP8_WAVE_SHIFT = 25,
    TTMP8_HAS_Y_AND_Z = 1 << 30,
    TTMP11_PACKET_SHIFT = 6,
    TTMP11_PC_SHIFT = 7,

    /* How soon a running wave sees a breakpoint that is set without suspending its queue. */
    CODE_CHECK_NS = 20000000,
};

#define TTMP_IS_SET_UP (1U << 31)

bool mg_halt_serves(const struct mg_queue *queue)
{
    return mg_debug.is_attached && queue->type == MG_QUEUE_AQL && !queue->gpu->features->has_vgpr_msbs;
}

/* gfx942 and gfx950 have a layout of their own, and need no parking. */
static bool has_packet_in_ttmp11(const struct mg_features *features)
{
    return features->encoding == MG_ENCODING_GFX9 && features->has_architected_scratch;
}

/* As the hardware sets them when it starts a wave. */
static void set_up_ttmps(uint32_t *ttmp, const struct mg_queue *queue, const struct mg_workgroup *group,
                         unsigned index)
{
    const struct mg_dispatch *dispatch = group->dispatch;
    uint32_t packet = dispatch->launch.packet % (queue->settings.ring_size / sizeof(union mg_aql_packet));
    if (dispatch->features->has_architected_sgprs) {
        ttmp[7] = (group->id[1] & 0xffff) | group->id[2] << 16;
        ttmp[8] = TTMP_IS_SET_UP | TTMP8_HAS_Y_AND_Z | index << TTMP8_WAVE_SHIFT | packet;
        ttmp[9] = group->id[0];
        return;
    }
    memcpy(&ttmp[8], group->id, sizeof group->id);
    ttmp[11] = index;
    if (has_packet_in_ttmp11(dispatch->features))
        ttmp[11] |= TTMP_IS_SET_UP | packet << TTMP11_PACKET_SHIFT;
    else
        ttmp[6] = packet;
}

struct mg_wave_halt *mg_halt_of(const struct mg_queue *queue, struct mg_workgroup *group, unsigned index)
{
    struct mg_wave_halt *halt = &group->wave_halts[index];
    if (!(group->halts.known >> index & 1)) {
        group->halts.known |= 1U << index;
        *halt = (struct mg_wave_halt){.is_watched = mg_debug.watches_new_waves};
        set_up_ttmps(halt->ttmp, queue, group, index);
    }
    return halt;
}

bool mg_halt_holds_group(const struct mg_workgroup *group)
{
    uint32_t halted = group->live & group->halts.halted;
    return halted && !(group->live & ~(halted | group->at_barrier)) &&
           !(group->halts.asked & group->live & ~halted);
}

/* Where a halted wave is parked at another instruction, debuggers take its pc from these registers. */
static void keep_pc_for_parking(uint32_t *ttmp, const struct mg_features *features, uint64_t pc)
{
    if (has_packet_in_ttmp11(features))
        return;
    ttmp[features->has_architected_sgprs ? 10 : 7] = (uint32_t)pc;
    ttmp[11] = (ttmp[11] & ~(0xffffU << TTMP11_PC_SHIFT)) | (uint32_t)mg_bits(pc, 47, 32) << TTMP11_PC_SHIFT;
}

static void halt_wave(struct mg_worker *worker, struct mg_wave *wave, unsigned trap_id, uint32_t exceptions)
{
    struct mg_workgroup *group = worker->group;
    struct mg_wave_halt *halt = mg_halt_of(worker->queue, group, wave->number);
    halt->exceptions |= exceptions;
    halt->ttmp[6] &= ~(TTMP6_WAS_HALTED | TTMP6_LARGEST_TRAP_ID << TTMP6_TRAP_ID_SHIFT);
    halt->ttmp[6] |= TTMP6_IS_STOPPED | mg_min(trap_id, TTMP6_LARGEST_TRAP_ID) << TTMP6_TRAP_ID_SHIFT;
    keep_pc_for_parking(halt->ttmp, group->dispatch->features, wave->pc);
    group->halts.halted |= 1U << wave->number;
    group->halts.asked &= ~(1U << wave->number);
}

static uint32_t exceptions_in_wave(uint64_t for_queue)
{
    switch (for_queue) {
    case MG_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION:
        return 1U << MG_WAVE_ILLEGAL_INSTRUCTION;
    case MG_EXCEPTION_WAVE_APERTURE_VIOLATION:
        return 1U << MG_WAVE_BAD_ADDRESS;
    case MG_EXCEPTION_WAVE_MEMORY_VIOLATION:
        return 1U << MG_WAVE_BAD_ADDRESS | 1U << MG_WAVE_PAGE_FAULT;
    default:
        return 0;
    }
}

static void tell_debugger(const struct mg_queue *queue, uint64_t for_queue)
{
    queue->gpu->callbacks->wave_halted(queue->gpu->driver, queue->id, for_queue);
}

static void trap_to_debugger(struct mg_worker *worker, struct mg_wave *wave, unsigned trap_id,
                             uint32_t exceptions)
{
    halt_wave(worker, wave, trap_id, exceptions);
    tell_debugger(worker->queue, MG_EXCEPTION_WAVE_TRAP);
}

static bool has_watchpoints(const struct mg_gpu *gpu)
{
    for (unsigned n = 0; n < MG_WATCHPOINTS; n++)
        if (gpu->watchpoints[n].kinds)
            return true;
    return false;
}

/* Compiled code cannot halt at every access. */
static bool must_watch(const struct mg_worker *worker)
{
    return worker->group->checked || mg_debug.has_precise_memory || has_watchpoints(worker->queue->gpu);
}

static void refresh_code(struct mg_worker *worker)
{
    worker->code_checked_ns = mg_clock_ns();
    mg_tlb_refresh_code(worker->tlb);
    mg_holes_forget(&worker->executor->holes); /* The mappings may have changed meanwhile. */
    worker->checked_code = worker->tlb->code;
}

void mg_halt_begin_turn(struct mg_worker *worker)
{
    struct mg_workgroup *group = worker->group;
    if (worker->checked_code != worker->tlb->code ||
        worker->code_checked_ns < mg_max(group->dispatch->start_ns, mg_debug.resumed_ns) ||
        (mg_debug.is_attached && mg_clock_ns() - worker->code_checked_ns > CODE_CHECK_NS))
        refresh_code(worker);
    if (mg_debug.is_attached && must_watch(worker))
        mg_workgroup_leave_lockstep(worker, group);
}

uint32_t mg_halt_begin_pass(struct mg_worker *worker)
{
    struct mg_workgroup *group = worker->group;
    for (uint32_t asked; (asked = group->halts.asked & group->live & ~group->halts.halted);)
        trap_to_debugger(worker, mg_workgroup_wave(worker, group, (unsigned)__builtin_ctz(asked)),
                         MG_TRAP_DEBUG, 0);
    for (uint32_t resumed; (resumed = group->halts.faulted & ~group->halts.halted);) {
        mg_log("a wave cannot go on after a memory fault: `continue` passes the fault to the program");
        unsigned index = (unsigned)__builtin_ctz(resumed);
        uint64_t error = group->wave_halts[index].error;
        halt_wave(worker, group->slots[index].wave, 0, exceptions_in_wave(error));
        tell_debugger(worker->queue, error);
    }
    return group->halts.halted & group->live;
}

int64_t mg_halt_begin_run(struct mg_worker *worker, struct mg_wave *wave, int64_t budget)
{
    const struct mg_wave_halt *halt = mg_halt_of(worker->queue, worker->group, wave->number);
    worker->debugged_wave = wave;
    worker->executor->watch =
        (struct mg_wave_watch){.points = halt->is_watched ? worker->queue->gpu->watchpoints : NULL};
    wave->mode |= must_watch(worker) ? MG_MODE_WATCHED : 0;
    if (!halt->is_stepping && !halt->skips_observer)
        return budget;
    wave->mode |= MG_MODE_STEPPING;
    wave->stop = MG_STOP_NONE;
    wave->pace.holds_signals = false;
    mg_pace_lift_limits(wave);
    worker->observation = wave->observation;
    if (halt->skips_observer)
        wave->observation = MG_OBSERVE_NOTHING;
    return 1;
}

void mg_halt_end_run(struct mg_worker *worker, struct mg_wave *wave)
{
    struct mg_wave_halt *halt = mg_halt_of(worker->queue, worker->group, wave->number);
    const struct mg_wave_watch *watch = &worker->executor->watch;
    worker->debugged_wave = NULL;
    wave->mode &= ~(uint32_t)MG_MODE_OF_DEBUGGER;
    if (halt->skips_observer)
        wave->observation = mg_max(wave->observation, worker->observation);
    halt->skips_observer = watch->has_halted_early;

    /* The debugger may have taken a breakpoint out since the code was decoded. */
    if (wave->stop == MG_STOP_TRAP && wave->detail == MG_TRAP_BREAKPOINT &&
        !mg_code_cache_is_current(worker->tlb->code)) {
        refresh_code(worker);
        wave->pc = wave->stop_pc;
        wave->stop = MG_STOP_HALT;
        return;
    }
    unsigned trap_id = worker->group->halts.asked >> wave->number & 1 ? MG_TRAP_DEBUG : 0;
    if (wave->stop == MG_STOP_TRAP && (wave->detail == MG_TRAP_BREAKPOINT || wave->detail == MG_TRAP_DEBUG)) {
        trap_id = wave->detail;
        wave->stop = MG_STOP_HALT;
    }
    if (wave->stop >= MG_STOP_TRAP)
        return;
    uint32_t exceptions = watch->hits << MG_WAVE_WATCHPOINT_0;
    if (halt->is_stepping && !trap_id)
        exceptions |= 1U << MG_WAVE_STEPPED;
    if (trap_id || exceptions)
        trap_to_debugger(worker, wave, trap_id, exceptions);
}

void mg_halt_at_finding(struct mg_worker *worker, const struct mg_finding *finding)
{
    struct mg_workgroup *group = worker->group;
    if (worker->debugged_wave) {
        worker->debugged_wave->stop = MG_STOP_HALT;
        group->halts.asked |= 1U << worker->debugged_wave->number;
    } else if (group->live) { /* It was found at a barrier, or as a wave ended. */
        uint32_t named = finding->site_count ? (uint32_t)finding->sites[0].wave : UINT32_MAX;
        bool is_live = named < MG_MAX_GROUP_WAVES && group->live >> named & 1;
        group->halts.asked |= is_live ? 1U << named : group->live & -group->live;
    }
}

/* Lockstep code has left them with neither a pc nor registers. */
static void drop_siblings(struct mg_worker *worker, const struct mg_wave *wave)
{
    struct mg_workgroup *group = worker->group;
    for (uint32_t others = group->live & ~(1U << wave->number); others; others &= others - 1)
        mg_workgroup_end_wave(worker, group, (unsigned)__builtin_ctz(others));
    group->keeps_waves = false;
}

bool mg_halt_at_incident(struct mg_worker *worker)
{
    struct mg_queue *queue = worker->queue;
    struct mg_workgroup *group = worker->group;
    worker->debugged_wave = NULL;
    if (!group || !mg_halt_serves(queue))
        return false;
    const struct mg_incident *incident = &worker->incident;
    struct mg_wave *wave = group->slots[worker->wave_index].wave;
    wave->mode &= ~(uint32_t)MG_MODE_OF_DEBUGGER;
    bool is_compiled =
        incident->host_fault || (!incident->exceptions && incident->fault.engine != MG_FAULT_INTERPRETED);
    bool is_exact = mg_replay_make_exact(worker);

    /* Every resident wave may come to the same error before the debugger has stopped them. */
    if (atomic_exchange(&queue->last_error_pc, wave->stop_pc) != wave->stop_pc) {
        mg_wave_dump_incident(worker, is_exact);
        mg_incident_tell_user(worker);
        if (!is_exact && !incident->host_fault)
            mg_log("the kernel ran compiled, so its registers are not exact in the debugger\n"
                   "  for exact ones, `set amdgpu precise-memory on`, or run with --engine interp");
    }
    bool has_trapped = wave->stop == MG_STOP_TRAP && incident->exceptions;
    if (!has_trapped && !incident->host_fault)
        wave->pc = wave->stop_pc;
    /* With precise memory, a GPU halts just after the access. */
    const struct mg_wave_watch *watch = &worker->executor->watch;
    if (mg_debug.has_precise_memory && !is_compiled && watch->last_access_pc == wave->stop_pc)
        wave->pc = watch->pc_after_access;
    uint64_t for_queue = mg_incident_exceptions(worker) ?: MG_EXCEPTION_WAVE_MEMORY_VIOLATION;
    halt_wave(worker, wave, has_trapped ? wave->detail : 0, exceptions_in_wave(for_queue));
    group->wave_halts[wave->number].error_pc = wave->stop_pc;
    group->wave_halts[wave->number].error = for_queue;
    wave->stop = MG_STOP_HALT;
    if (!incident->exceptions)
        group->halts.faulted |= 1U << wave->number;
    if (!incident->exceptions && incident->fault.engine == MG_FAULT_IN_LOCKSTEP)
        drop_siblings(worker, wave);
    tell_debugger(queue, for_queue);
    if (for_queue == MG_EXCEPTION_WAVE_MEMORY_VIOLATION)
        mg_incident_tell_driver(worker);
    return true;
}

void mg_halt_release_group(struct mg_queue *queue, struct mg_workgroup *group)
{
    struct mg_group_halts *halts = &group->halts;
    for (uint32_t halted = halts->halted & group->live; halted; halted &= halted - 1) {
        unsigned index = (unsigned)__builtin_ctz(halted);
        if (group->wave_halts[index].error_pc)
            group->slots[index].wave->pc = group->wave_halts[index].error_pc;
    }
    if (halts->faulted && !atomic_exchange(&queue->stopped, true))
        queue->gpu->callbacks->queue_exception(queue->gpu->driver, queue->id, MG_EXCEPTION_WAVE_ABORT);
    *halts = (struct mg_group_halts){0};
}
