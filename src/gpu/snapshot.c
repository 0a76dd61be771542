/* Tells the monitor whether the process's queues make progress, and what they and their waves are doing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/budget.h"
#include "base/clock.h"
#include "base/text.h"
#include "check/late_writes.h"
#include "gpu/pool.h"
#include "gpu/queue.h"
#include "gpu/ring.h"
#include "gpu/statistics.h"
#include "gpu/wave_dump.h"
#include "link/link.h"
#include "rccl/calls.h"
#include "wave/tlb.h"

/* Of one kernel. Running waves are all over its code. */
#define MOST_WAVE_SETS 32

/* Of a process, each of the first wave of a set. */
#define MOST_DUMPS 8
#define DUMP_KIND "hang"

/* A line of the snapshot. The workers are paused while these are taken, so names and memory are read later.
 */
struct item {
    enum mg_link_kind kind;
    struct mg_gpu *gpu;
    uint32_t queue_id;
    uint64_t packet;
    unsigned word_size; /* Of the word that is still to be read, or 0. */
    struct mg_position position;
    struct mg_wave_dump *dump; /* NULL for none. */
    unsigned dump_number;
    union {
        struct mg_link_queue queue;
        struct mg_link_kernel kernel;
        struct mg_link_waves waves;
        struct mg_ring_range unstarted; /* For MG_LINK_QUEUED_KERNEL. */
    };
};

struct snapshot {
    struct item *items;
    size_t count, capacity;
    unsigned dump_count;
};

static uint64_t unfinished_packets(const struct mg_queue *queue)
{
    uint64_t submitted = mg_max(queue->aql.submitted, mg_queue_read_doorbell(queue) + 1);
    return queue->type == MG_QUEUE_AQL ? submitted - mg_min(queue->aql.retired, submitted) : 0;
}

/* Unlike the command processor's own state, these may be read while it runs. */
static bool has_work(const struct mg_queue *queue)
{
    return queue->processing ? queue->had_work
                             : queue->unfinished || mg_queue_read_doorbell(queue) != queue->last_doorbell;
}

/* By a crowded host, say. Even a worker that only polls sleeps for less than this. */
static bool are_workers_held_up(void)
{
    enum {
        LONGEST_ROUND_MS = MG_BUDGET_LONGEST_SLEEP_NS / 1000000 + 50
    };
    static uint64_t rounds, seen_at;
    if (rounds != mg_pool_rounds())
        seen_at = mg_clock_ms();
    rounds = mg_pool_rounds();
    return mg_clock_ms() - seen_at > LONGEST_ROUND_MS;
}

static void take_heartbeat(struct mg_link_heartbeat *heartbeat)
{
    mg_journal_note_alive();
    mg_pool_lock();
    for (const struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next) {
        heartbeat->progress += queue->progress;
        /* A program may go on after an error, and leave that queue as it is. */
        bool is_abandoned = (queue->stopped || queue->gpu->is_lost) && !heartbeat->waits_for_gpu;
        heartbeat->has_packets |= (queue->schedule.dispatches || has_work(queue)) && !is_abandoned;
    }
    heartbeat->is_behind = are_workers_held_up() && heartbeat->has_packets;
    mg_pool_unlock();
    heartbeat->is_behind |= mg_debug_holds_process();
    mg_calls_take_heartbeat(heartbeat);
}

static struct item *add_item(struct snapshot *snapshot, enum mg_link_kind kind, const struct mg_queue *queue)
{
    snapshot->items =
        mg_alloc_grow(snapshot->items, &snapshot->capacity, snapshot->count + 1, sizeof *snapshot->items);
    struct item *item = memset(&snapshot->items[snapshot->count++], 0, sizeof *item);
    item->kind = kind;
    item->gpu = queue->gpu;
    item->queue_id = queue->id;
    return item;
}

static enum mg_wave_state state_of_wave(const struct mg_workgroup *group, unsigned index)
{
    const struct mg_wave *wave = group->slots[index].wave;
    if (group->at_barrier >> index & 1)
        return MG_WAVE_STATE_AT_BARRIER;
    if (group->parked >> index & 1)
        return wave->stop == MG_STOP_GWS ? MG_WAVE_STATE_AT_GRID_BARRIER : MG_WAVE_STATE_AT_BARRIER;
    /* A shuffled turn may be too short for a wave to be found spinning. */
    bool waits = wave->stop == MG_STOP_SPIN || wave->stop == MG_STOP_SPIN_LDS ||
                 wave->stop == MG_STOP_SLEEP || wave->stop == MG_STOP_PACE ||
                 (wave->stop == MG_STOP_BUDGET && group->shuffle_state);
    if (waits && wave->spin.repeats)
        return wave->spin.memory_repeats ? MG_WAVE_STATE_POLLING : MG_WAVE_STATE_POLLING_LDS;
    return wave->stop == MG_STOP_SLEEP ? MG_WAVE_STATE_SLEEPING : MG_WAVE_STATE_RUNNING;
}

static void add_wave(struct snapshot *snapshot, size_t first_set, const struct mg_queue *queue,
                     const struct mg_workgroup *group, unsigned index)
{
    const struct mg_wave *wave = group->slots[index].wave;
    enum mg_wave_state state = state_of_wave(group, index);
    uint64_t pc = state == MG_WAVE_STATE_POLLING       ? wave->spin.pc
                  : state == MG_WAVE_STATE_POLLING_LDS ? wave->spin.lds_pc
                  : state == MG_WAVE_STATE_RUNNING     ? wave->pc
                                                       : wave->stop_pc;
    for (struct item *set = snapshot->items + first_set; set < snapshot->items + snapshot->count; set++) {
        if (set->waves.state == state &&
            (set->position.pc == pc || snapshot->count - first_set >= MOST_WAVE_SETS)) {
            set->waves.count++;
            return;
        }
    }
    struct item *set = add_item(snapshot, MG_LINK_WAVES, queue);
    set->waves.state = state;
    set->waves.count = 1;
    set->waves.has_weak_memory = wave->weak_unit;
    set->position = mg_workgroup_position(group, pc, (int)index, -1);
    if (mg_wave_dump_is_wanted() && !queue->stopped && snapshot->dump_count < MOST_DUMPS) {
        set->dump = mg_wave_dump_take(group, index, wave->pc);
        set->dump_number = snapshot->dump_count++;
    }
    if (state == MG_WAVE_STATE_POLLING) {
        set->waves.word.address = wave->spin.address;
        set->word_size = sizeof(uint32_t);
    } else if (state == MG_WAVE_STATE_POLLING_LDS) {
        struct mg_link_word *word = &set->waves.word;
        word->address = wave->spin.lds_address;
        if ((word->is_known = word->address < wave->lds_size))
            memcpy(&word->value, group->lds + word->address, sizeof(uint32_t));
    }
}

static void add_kernel(struct snapshot *snapshot, const struct mg_queue *queue,
                       const struct mg_dispatch *dispatch)
{
    struct item *item = add_item(snapshot, MG_LINK_KERNEL, queue);
    item->packet = dispatch->launch.packet;
    item->position.kernel = dispatch->checked.kernel;
    item->kernel.workgroups = dispatch->group_count;
    item->kernel.finished = dispatch->finished;
    item->kernel.capacity = mg_schedule_capacity(queue, dispatch);
    item->kernel.start_ns = dispatch->start_ns;
    size_t first_set = snapshot->count;
    for (const struct mg_workgroup *group = TAILQ_FIRST(&queue->schedule.residents); group;
         group = TAILQ_NEXT(group, among_residents)) {
        if (group->dispatch != dispatch)
            continue;
        snapshot->items[first_set - 1].kernel.resident++;
        for (unsigned index = 0; index < group->wave_count; index++)
            if (group->live >> index & 1 && group->slots[index].wave)
                add_wave(snapshot, first_set, queue, group, index);
    }
}

static enum mg_queue_state state_of_queue(const struct mg_queue *queue)
{
    if (queue->stopped || queue->gpu->is_lost)
        return MG_QUEUE_STATE_STOPPED;
    if (!has_work(queue) && !queue->schedule.dispatches)
        return MG_QUEUE_STATE_IDLE;
    if (mg_pool_is_stalled())
        return MG_QUEUE_STATE_STALLED;
    if (!queue->settings.ring || !queue->settings.percentage)
        return MG_QUEUE_STATE_SUSPENDED;
    return queue->awaited.address ? MG_QUEUE_STATE_WAITING : MG_QUEUE_STATE_BUSY;
}

static void add_queue(struct snapshot *snapshot, const struct mg_queue *queue)
{
    struct item *item = add_item(snapshot, MG_LINK_QUEUE, queue);
    item->queue = (struct mg_link_queue){queue->gpu->index, queue->id, state_of_queue(queue),
                                         .packets = unfinished_packets(queue),
                                         .may_be_shared = mg_queue_is_hip_at_limit(queue->gpu)};
    snprintf(item->queue.type, sizeof item->queue.type, "%s", mg_queue_type_name(queue->type));
    if (item->queue.state == MG_QUEUE_STATE_WAITING) {
        item->queue.awaits_signal = queue->awaited.is_signal;
        item->queue.word.address = queue->awaited.address;
        item->word_size = queue->awaited.is_signal ? sizeof(uint64_t) : sizeof(uint32_t);
    }
    for (const struct mg_dispatch *dispatch = queue->schedule.dispatches; dispatch; dispatch = dispatch->next)
        add_kernel(snapshot, queue, dispatch);
    if (unfinished_packets(queue))
        add_item(snapshot, MG_LINK_QUEUED_KERNEL, queue)->unstarted =
            mg_ring_range_of(queue, queue->aql.launched, queue->aql.retired + unfinished_packets(queue));
}

static void send_queued_kernel(const struct mg_ring_range *unstarted, struct mg_tlb *tlb)
{
    struct mg_kernel kernel;
    if (!mg_ring_find_next_kernel(unstarted, tlb, &kernel))
        return;
    struct mg_link_kernel message = {.launch = mg_site_python_place(kernel.origin.line)};
    mg_site_name_kernel(&kernel, message.name);
    mg_link_send(MG_LINK_QUEUED_KERNEL, &message, sizeof message);
}

static void send_item(struct item *item, struct mg_tlb *tlb)
{
    if (item->kind == MG_LINK_KERNEL) {
        mg_site_name_kernel(&item->position.kernel, item->kernel.name);
        item->kernel.launch = mg_site_python_place(item->position.kernel.origin.line);
        mg_link_send(MG_LINK_KERNEL, &item->kernel, sizeof item->kernel);
        mg_calls_send_launchers(item->queue_id, item->packet);
        return;
    }
    if (item->kind == MG_LINK_QUEUED_KERNEL) {
        send_queued_kernel(&item->unstarted, tlb);
        return;
    }
    bool is_queue = item->kind == MG_LINK_QUEUE;
    mg_tlb_enter(tlb, item->gpu->space);
    struct mg_link_word *word = is_queue ? &item->queue.word : &item->waves.word;
    if (item->word_size)
        word->is_known = mg_ring_peek(tlb, word->address, &word->value, item->word_size);
    if (!is_queue)
        item->waves.site = mg_site_on_gpu("in", &item->position, tlb);
    if (item->dump)
        mg_wave_dump_write(item->dump, tlb, DUMP_KIND, item->dump_number,
                           "a wave that had not ended, before its next instruction");
    mg_tlb_leave(tlb);
    mg_link_send(item->kind, &item->queue, is_queue ? sizeof item->queue : sizeof item->waves);
}

static void send_snapshot(void)
{
    mg_late_writes_release_all();
    mg_calls_send_unreturned();
    struct snapshot snapshot = {0};
    mg_pool_pause_all();
    for (const struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next)
        add_queue(&snapshot, queue);
    mg_pool_resume_all();

    struct mg_tlb *tlb = mg_tlb_create();
    for (size_t i = 0; i < snapshot.count; i++)
        send_item(&snapshot.items[i], tlb);
    mg_tlb_destroy(tlb);
    for (unsigned number = snapshot.dump_count; mg_wave_dump_is_wanted() && number < MOST_DUMPS; number++)
        mg_wave_dump_remove(DUMP_KIND, number);
    free(snapshot.items);
}

void mg_gpu_link_to_monitor(void)
{
    static const struct mg_link_answers answers = {take_heartbeat, send_snapshot, mg_statistics_print};
    mg_link_open(&answers);
}
