/* The interpreter runs the workgroup again from its start, with no writes to global memory.
 *
 * That gives the same values unless the wave depends on memory that the workgroup has overwritten meanwhile.
 * So a first run lists all that it writes, and a second checks what it reads against the list. */
#include "gpu/replay.h"

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "gpu/guard.h"
#include "gpu/queue.h"
#include "gpu/workgroup.h"
#include "wave/memory.h"

enum {
    WRITTEN_BITS =
        1 << 28, /* By a hash of each dword's address. A collision only makes the replay give up. */
    TURN_BUDGET = 4096,
    MOST_INSTRUCTIONS = 1 << 25, /* A few seconds. */
};

struct replay {
    struct mg_worker *worker;
    struct mg_workgroup *group;
    uint8_t *written;
    uint32_t tainted; /* The waves that may have read other values than they did the first time. */
    bool stops_at_fault, is_complete;
};

static bool is_written(struct replay *replay, struct mg_place place, bool writes)
{
    bool any = false;
    uint64_t end = place.address + place.bytes;
    for (uint64_t dword = place.address / 4; dword * 4 < end; dword++) {
        uint64_t address =
            place.dword_stride ? place.address + (dword - place.address / 4) * place.dword_stride : dword * 4;
        uint64_t bit = mg_hash_mix(0, address / 4) % WRITTEN_BITS;
        replay->written[bit / 8] |= writes << bit % 8;
        any |= replay->written[bit / 8] >> bit % 8 & 1;
    }
    return any;
}

static bool allows_access(void *context, struct mg_wave *wave, const struct mg_step *access, unsigned kind)
{
    struct replay *replay = context;
    const struct mg_wave *faulted = replay->worker->group->slots[replay->worker->wave_index].wave;
    const struct mg_wave_fault *fault = &replay->worker->incident.fault;
    bool is_global = false, is_own = false, reads_written = false;
    for (uint64_t lanes = mg_watch_lanes(wave, access); lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctzll(lanes);
        struct mg_place place = mg_memory_locate(wave, access, lane, access->access.bytes);
        uint64_t span = place.dword_stride ? place.dword_stride * ((place.bytes + 3U) / 4) : place.bytes;
        if (wave->number == faulted->number && access->pc == faulted->stop_pc && !place.in_lds &&
            fault->address - place.address < span) {
            mg_memory_fault(wave, access->pc, lane, fault->address, fault->rights);
            return false;
        }
        bool is_private = place.in_lds || place.in_own_scratch;
        is_own |= is_private;
        is_global |= !is_private;
        reads_written |=
            !is_private && is_written(replay, place, kind != MG_WATCH_LOADS) && kind != MG_WATCH_STORES;
    }
    bool is_allowed = kind == MG_WATCH_LOADS || !is_global;
    if (reads_written || (!is_allowed && is_own))
        replay->tainted |= 1U << wave->number;
    return is_allowed;
}

static uint64_t index_in_grid(const struct mg_workgroup *group)
{
    uint64_t index = 0;
    for (unsigned axis = 3; axis-- > 0;)
        index = index * group->dispatch->groups[axis] + group->id[axis] -
                group->dispatch->launch.first_group[axis];
    return index;
}

/* A wave that can go no further holds up the next barrier, as it did the first time. */
static void run_replay(void *context)
{
    struct replay *replay = context;
    struct mg_worker *worker = replay->worker;
    struct mg_workgroup *group = replay->group;
    mg_workgroup_begin(group, worker->queue, index_in_grid(worker->group));
    group->holds_signals = false;
    replay->tainted = 0;
    uint32_t stuck = 0;
    for (int64_t left = MOST_INSTRUCTIONS; left > 0 && !replay->is_complete;) {
        if (group->at_barrier == group->live)
            group->at_barrier = group->barriers.is_signalled = false;
        uint32_t ready = group->live & ~(group->at_barrier | stuck);
        replay->is_complete = !ready;
        for (; ready && !replay->is_complete; ready &= ready - 1) {
            struct mg_wave *wave = mg_workgroup_wave(worker, group, (unsigned)__builtin_ctz(ready));
            wave->mode |= MG_MODE_WATCHED;
            enum mg_stop stop = mg_wave_run(wave, worker->executor, TURN_BUDGET);
            wave->mode &= ~(uint32_t)MG_MODE_WATCHED;
            left -= TURN_BUDGET - wave->budget;
            if (stop == MG_STOP_END)
                mg_workgroup_end_wave(worker, group, wave->number);
            else if (stop == MG_STOP_BARRIER)
                group->at_barrier |= 1U << wave->number;
            else if (stop >= MG_STOP_GWS || stop == MG_STOP_SPIN)
                stuck |= 1U << wave->number;
            replay->is_complete = replay->stops_at_fault && stuck >> worker->wave_index & 1;
        }
    }
}

static bool run_guarded(struct replay *replay, bool stops_at_fault)
{
    while (replay->group->live)
        mg_workgroup_end_wave(replay->worker, replay->group, (unsigned)__builtin_ctz(replay->group->live));
    replay->stops_at_fault = stops_at_fault;
    replay->is_complete = false;
    return mg_guard_try(run_replay, replay) && replay->is_complete;
}

static bool take_registers(const struct replay *replay)
{
    struct mg_workgroup *group = replay->worker->group;
    unsigned index = replay->worker->wave_index;
    struct mg_wave *wave = group->slots[index].wave;
    const struct mg_wave *again = replay->group->slots[index].wave;
    if (!again || again->stop != MG_STOP_FAULT || again->stop_pc != wave->stop_pc ||
        again->fault.address != replay->worker->incident.fault.address ||
        replay->tainted & (group->dispatch->lds_size ? UINT32_MAX : 1U << index))
        return false;
    memcpy(wave->sgpr, again->sgpr, sizeof wave->sgpr);
    memcpy(wave->vgpr, again->vgpr, MG_VGPR_COUNT * sizeof *wave->vgpr);
    wave->scc = again->scc;
    wave->mode = again->mode;
    memcpy(group->lds, replay->group->lds, group->dispatch->lds_size);
    return true;
}

bool mg_replay_make_exact(struct mg_worker *worker)
{
    const struct mg_incident *incident = &worker->incident;
    if (incident->host_fault)
        return false;
    if (incident->exceptions || incident->fault.engine == MG_FAULT_INTERPRETED)
        return true;
    if (worker->group->dispatch->groups_per_cluster > 1) /* It may need the rest of its cluster. */
        return false;

    struct replay replay = {worker, mg_workgroup_create(worker, worker->group->dispatch),
                            .written = mg_alloc_sparse(WRITTEN_BITS / 8)};
    if (replay.group->checked)
        mg_check_destroy_group(replay.group->checked);
    replay.group->checked = NULL;
    for (unsigned i = 0; i < worker->group->wave_count; i++)
        replay.group->slots[i].scratch_slot = worker->group->slots[i].scratch_slot;

    mg_executor_enter(worker->executor, worker->queue->gpu->space);
    worker->executor->watch = (struct mg_wave_watch){.allows = allows_access, .context = &replay};
    bool is_exact = run_guarded(&replay, false) && run_guarded(&replay, true) && take_registers(&replay);
    worker->executor->watch = (struct mg_wave_watch){0};
    mg_tlb_leave(worker->tlb);
    mg_workgroup_destroy(worker, replay.group);
    mg_alloc_free_sparse(replay.written, WRITTEN_BITS / 8);
    return is_exact;
}
