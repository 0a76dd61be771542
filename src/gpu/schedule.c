/* The forward-progress rules within a queue.
 *
 * A workgroup normally runs to its end before the next one starts, so few are resident. Another is let in
 * when those that are resident wait, or have gone on for long without any ending. Workgroup n may start
 * once more than n - capacity others have ended, which is exactly when the real device would start it. */
#include "gpu/schedule.h"
#include "counters/counters.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "check/late_writes.h"
#include "gpu/pool.h"
#include "gpu/queue.h"
#include "gpu/shuffle.h"
#include "gpu/statistics.h"
#include "gpu/workgroup.h"
#include "inject/inject.h"

enum {
    /* After this many turns with no workgroup ending, every few turns go to a new one. This is what breaks
     * a wait that the interpreter does not recognise. */
    STALL_TURNS = 128,
    TURNS_PER_ADMISSION = 4,

    MANY_WAITING_PER_WORKER = 4,

    /* A preempted workgroup goes first again this many times, while its state is in the caches. */
    MAX_STREAK = 8,

    /* A workgroup that has been preempted this many times is past its first loads. */
    STARTING_TURNS = 3,

    /* A dispatch of this many waves is worth waking another worker for, before it has proved long. */
    LARGE_DISPATCH_WAVES = 2048,

    /* Every turn under --schedule-seed, since what is left of a visit depends on when packets came. */
    SHUFFLED_TURN_BUDGET = 32768,

    /* So many may be resident where each workgroup waits for the one before. */
    MAX_SHUFFLE_WINDOW = 1024,

    /* A debugger finds the device full with this many waves. It has a thread for each, and stops them all. */
    DEBUGGED_WAVES = 128,
};

void mg_schedule_init(struct mg_schedule *schedule)
{
    TAILQ_INIT(&schedule->residents);
    TAILQ_INIT(&schedule->ready.groups);
    TAILQ_INIT(&schedule->waiting.groups);
    TAILQ_INIT(&schedule->halted.groups);
}

static void push(struct mg_group_list *list, struct mg_workgroup *group, bool in_front)
{
    if (in_front)
        TAILQ_INSERT_HEAD(&list->groups, group, in_list);
    else
        TAILQ_INSERT_TAIL(&list->groups, group, in_list);
    list->count++;
    group->list = list;
}

static struct mg_workgroup *take_out(struct mg_workgroup *group)
{
    TAILQ_REMOVE(&group->list->groups, group, in_list);
    group->list->count--;
    group->list = NULL;
    return group;
}

static struct mg_workgroup *pop(struct mg_group_list *list)
{
    return take_out(TAILQ_FIRST(&list->groups));
}

static void finish(struct mg_queue *queue, struct mg_dispatch *dispatch)
{
    mg_statistics_add_kernel(queue, dispatch);
    if (MG_UNLIKELY(dispatch->counted))
        mg_counters_end_launch(dispatch->counted, dispatch->executed);
    if (MG_UNLIKELY(mg_late_writes_are_awaited()))
        mg_late_writes_end_kernel(&dispatch->checked);
    if (queue->race)
        mg_race_end_launch(&dispatch->checked.race);
    queue->schedule.unfinished--;
    if (dispatch->launch.end_ticks)
        *dispatch->launch.end_ticks = mg_clock_gpu_ticks();
    mg_dispatch_destroy(dispatch);
}

/* The link that points to a dispatch, or with NULL the one at the end. */
static struct mg_dispatch **link_to(struct mg_schedule *schedule, const struct mg_dispatch *dispatch)
{
    struct mg_dispatch **link = &schedule->dispatches;
    while (*link != dispatch)
        link = &(*link)->next;
    return link;
}

static void inject(struct mg_gpu *gpu, const struct mg_dispatch *dispatch)
{
    struct mg_launch_fate fate = mg_inject_before_launch(&dispatch->checked.kernel);
    if (fate.stalled_until_ns)
        mg_pool_stall(fate.stalled_until_ns);
    if (fate.loses_gpu && !atomic_exchange(&gpu->is_lost, true) && gpu->callbacks->lost)
        gpu->callbacks->lost(gpu->driver);
}

static void begin_race_check(const struct mg_worker *worker, struct mg_dispatch *dispatch)
{
    enum {
        RSRC1_WGP_MODE = 1 << 29
    };
    struct mg_checked_kernel *checked = &dispatch->checked;
    checked->race.spans_two_caches = dispatch->features->has_wgps && dispatch->launch.rsrc1 & RSRC1_WGP_MODE;
    mg_race_launch(worker->queue->race, &checked->race, &checked->kernel, worker->tlb,
                   dispatch->launch.end_ticks);
}

void mg_schedule_add(const struct mg_worker *worker, struct mg_dispatch *dispatch)
{
    struct mg_queue *queue = worker->queue;
    inject(queue->gpu, dispatch);
    mg_check_begin_launch(&dispatch->checked, dispatch->launch.code + dispatch->launch.skipped_bytes,
                          worker->tlb);
    if (queue->race)
        begin_race_check(worker, dispatch);
    dispatch->shuffle_seed = mg_shuffle_seed(queue->launches++);
    if (dispatch->shuffle_seed)
        dispatch->shuffle_window =
            mg_min(mg_max(mg_schedule_capacity(queue, dispatch), 1), MAX_SHUFFLE_WINDOW);
    /* The real device starts such a grid all at once, in less time than an answer to a signal takes. */
    dispatch->holds_signals = !dispatch->shuffle_seed && dispatch->group_count > 1 &&
                              dispatch->group_count <= queue->compute_unit_count;
    queue->schedule.unfinished++;
    if (dispatch->group_count == 0) {
        finish(queue, dispatch);
        return;
    }
    mg_pool_lock();
    *link_to(&queue->schedule, NULL) = dispatch;
    queue->schedule.launching = true;
    if (dispatch->group_count >= LARGE_DISPATCH_WAVES / dispatch->waves_per_group)
        mg_pool_call_helper();
    mg_pool_unlock();
}

uint64_t mg_schedule_capacity(const struct mg_queue *queue, const struct mg_dispatch *dispatch)
{
    uint64_t groups = dispatch->groups_per_site *
                      mg_round_up(queue->compute_unit_count, dispatch->cus_per_site) / dispatch->cus_per_site;
    if (dispatch->launch.scratch.slot_size)
        groups = mg_min(groups, dispatch->launch.scratch.slot_count / dispatch->waves_per_group);
    return MG_LIKELY(dispatch->groups_per_cluster == 1) ? groups
                                                        : groups - groups % dispatch->groups_per_cluster;
}

/* The lowest run of workgroups that may start now. It is empty if `first` is not below `end`. */
static struct mg_group_range startable(const struct mg_queue *queue, const struct mg_dispatch *dispatch)
{
    struct mg_group_range range = {dispatch->unclaimed, dispatch->group_count};
    if (dispatch->returned_count)
        range = dispatch->returned[dispatch->returned_count - 1];
    range.end = mg_min(range.end, dispatch->finished + mg_schedule_capacity(queue, dispatch));

    const struct mg_scratch *scratch = &dispatch->launch.scratch;
    uint32_t slots_taken = queue->schedule.scratch_slots[scratch->kind].taken_count;
    if (scratch->slot_size && slots_taken + dispatch->waves_per_group > scratch->slot_count)
        range.end = range.first;
    return range;
}

static bool is_full_for_debugger(const struct mg_schedule *schedule)
{
    unsigned waves = 0;
    for (const struct mg_workgroup *group = TAILQ_FIRST(&schedule->residents);
         group && waves < DEBUGGED_WAVES; group = TAILQ_NEXT(group, among_residents))
        waves += group->dispatch->waves_per_group;
    return waves >= DEBUGGED_WAVES;
}

static struct mg_dispatch *find_admissible(const struct mg_queue *queue)
{
    if (MG_UNLIKELY(mg_debug.holds_launches ||
                    (queue->schedule.halted.count && is_full_for_debugger(&queue->schedule))))
        return NULL;
    for (struct mg_dispatch *dispatch = queue->schedule.dispatches; dispatch; dispatch = dispatch->next) {
        struct mg_group_range range = startable(queue, dispatch);
        if (range.first < range.end)
            return dispatch;
    }
    return NULL;
}

/* Workgroups that cannot start now, for want of room, are not waited for. */
static bool is_under_way(const struct mg_queue *queue, const struct mg_dispatch *dispatch)
{
    struct mg_group_range range = startable(queue, dispatch);
    if (range.first < range.end)
        return false;
    const struct mg_workgroup *group;
    TAILQ_FOREACH(group, &queue->schedule.residents, among_residents)
    if (group->dispatch == dispatch && !group->is_under_way)
        return false;
    return true;
}

/* Claims about as many workgroups as will end within the budget, and leaves some for the other workers. */
static struct mg_group_range claim_batch(const struct mg_worker *worker, struct mg_dispatch *dispatch)
{
    struct mg_queue *queue = worker->queue;
    uint64_t count = dispatch->cost_per_group ? (uint64_t)worker->budget / dispatch->cost_per_group : 1;
    count = mg_max(mg_min(count, mg_schedule_capacity(queue, dispatch) / mg_pool_size()), 1);
    if (dispatch->shuffle_seed)
        count = 1;
    struct mg_group_range batch = startable(queue, dispatch);
    batch.end = batch.first + mg_min(batch.end - batch.first, count);

    if (dispatch->returned_count) {
        struct mg_group_range *lowest = &dispatch->returned[dispatch->returned_count - 1];
        lowest->first = batch.end;
        dispatch->returned_count -= lowest->first == lowest->end;
    } else {
        dispatch->unclaimed = batch.end;
        if (dispatch->unclaimed == dispatch->group_count)
            queue->schedule.launching = false;
    }
    return batch;
}

static void return_batch(struct mg_dispatch *dispatch, struct mg_group_range rest)
{
    dispatch->returned = mg_alloc_grow(dispatch->returned, &dispatch->returned_capacity,
                                       dispatch->returned_count + 1, sizeof *dispatch->returned);
    size_t place = dispatch->returned_count++;
    for (; place > 0 && dispatch->returned[place - 1].first < rest.first; place--)
        dispatch->returned[place] = dispatch->returned[place - 1];
    dispatch->returned[place] = rest;
}

static struct mg_workgroup *admit(struct mg_worker *worker, struct mg_dispatch *dispatch, uint64_t first)
{
    struct mg_schedule *schedule = &worker->queue->schedule;
    struct mg_workgroup *group = mg_workgroup_create(worker, dispatch);
    group->batch_start = first;
    struct mg_workgroup *older = TAILQ_LAST(&schedule->residents, mg_residents);
    while (older && older->dispatch == dispatch && older->batch_start > first)
        older = TAILQ_PREV(older, mg_residents, among_residents);
    if (older)
        TAILQ_INSERT_AFTER(&schedule->residents, older, group, among_residents);
    else
        TAILQ_INSERT_HEAD(&schedule->residents, group, among_residents);

    for (unsigned i = 0; dispatch->launch.scratch.slot_size && i < dispatch->waves_per_group; i++)
        group->slots[i].scratch_slot =
            mg_scratch_take_slot(&schedule->scratch_slots[dispatch->launch.scratch.kind]);
    return group;
}

static void retire(struct mg_worker *worker, struct mg_workgroup *group)
{
    struct mg_schedule *schedule = &worker->queue->schedule;
    const struct mg_dispatch *dispatch = group->dispatch;
    for (unsigned i = 0; dispatch->launch.scratch.slot_size && i < dispatch->waves_per_group; i++)
        mg_scratch_give_slot(&schedule->scratch_slots[dispatch->launch.scratch.kind],
                             group->slots[i].scratch_slot);
    TAILQ_REMOVE(&schedule->residents, group, among_residents);
    mg_workgroup_destroy(worker, group);

    /* Workgroups most often wait for the one before them, so the oldest is the best one to poll. */
    struct mg_workgroup *oldest = TAILQ_FIRST(&schedule->residents);
    if (oldest && oldest->list == &schedule->waiting)
        push(&schedule->waiting, take_out(oldest), true);
}

/* The dispatch that should get another resident workgroup now, if any. */
static struct mg_dispatch *find_to_admit(const struct mg_queue *queue)
{
    const struct mg_schedule *schedule = &queue->schedule;
    if (schedule->stalled_turns >= STALL_TURNS && schedule->stalled_turns % TURNS_PER_ADMISSION == 0)
        return find_admissible(queue);

    /* Many workgroups that wait while the oldest works probably wait for it, and so would a new one. */
    bool many_wait = schedule->waiting.count >= MANY_WAITING_PER_WORKER * mg_pool_size() &&
                     TAILQ_FIRST(&schedule->residents)->is_working;
    return schedule->ready.count || many_wait ? NULL : find_admissible(queue);
}

/* The workgroup that starts in that place. */
static uint64_t index_at(const struct mg_dispatch *dispatch, uint64_t place)
{
    if (MG_LIKELY(!dispatch->shuffle_seed))
        return place;
    uint32_t size = dispatch->groups_per_cluster; /* Those of a cluster stay together. */
    uint64_t cluster =
        mg_shuffle_workgroup(dispatch->shuffle_seed, place / size, mg_max(dispatch->shuffle_window / size, 1),
                             dispatch->group_count / size);
    return cluster * size + place % size;
}

struct turn {
    bool is_poll, is_batch;
    struct mg_group_range batch; /* Those that have yet to start. */
    enum mg_group_state state;   /* Of the last workgroup to run. */
    uint64_t finished;
    struct mg_group_tally tally;
};

/* Sets the worker's group, or returns false if nothing can run. */
static bool choose(struct mg_worker *worker, struct turn *turn)
{
    struct mg_schedule *schedule = &worker->queue->schedule;
    struct mg_dispatch *admissible = find_to_admit(worker->queue);
    if (schedule->waiting.count && (schedule->poll_next || (!admissible && !schedule->ready.count))) {
        turn->is_poll = true;
        worker->group = pop(&schedule->waiting);
        struct mg_dispatch *dispatch = worker->group->dispatch;
        if (dispatch->holds_signals && is_under_way(worker->queue, dispatch))
            dispatch->holds_signals = false;
    } else if (admissible) {
        turn->is_batch = true;
        turn->batch = claim_batch(worker, admissible);
        worker->group = admit(worker, admissible, index_at(admissible, turn->batch.first));
    } else if (schedule->ready.count) {
        worker->group = pop(&schedule->ready);
    } else {
        return false;
    }
    worker->group->is_working = !turn->is_poll;
    return true;
}

static void run_turn(struct mg_worker *worker, void *context)
{
    struct turn *turn = context;
    do {
        if (turn->is_batch)
            mg_workgroup_begin(worker->group, worker->queue,
                               index_at(worker->group->dispatch, turn->batch.first++));
        turn->state = mg_workgroup_run(worker, &turn->tally);
        turn->finished += turn->state == MG_GROUP_ENDED;
    } while (turn->state == MG_GROUP_ENDED && turn->batch.first < turn->batch.end && worker->budget > 0);
}

static void requeue(struct mg_worker *worker, enum mg_group_state state)
{
    struct mg_schedule *schedule = &worker->queue->schedule;
    struct mg_workgroup *group = worker->group;
    worker->group = NULL;
    group->is_working = false;
    group->is_under_way |= state == MG_GROUP_WAITING || group->streak >= STARTING_TURNS;
    if (state == MG_GROUP_ENDED)
        retire(worker, group);
    else if (MG_UNLIKELY(mg_halt_holds_group(group)))
        push(&schedule->halted, group, false);
    else if (state == MG_GROUP_WAITING)
        push(&schedule->waiting, group, false);
    else
        push(&schedule->ready, group, ++group->streak % MAX_STREAK != 0);
}

/* Every other turn polls a waiting workgroup, and a poll that makes progress is followed by another. That
 * stops once the queue has stalled, or a wait that looks like progress would starve the other workgroups. */
static void note_outcome(struct mg_schedule *schedule, const struct turn *turn, bool progressed)
{
    if (turn->finished)
        schedule->stalled_turns = 0;
    else if (progressed && !(turn->is_poll && schedule->stalled_turns >= STALL_TURNS))
        schedule->stalled_turns++;
    if (turn->is_poll)
        schedule->waits_are_ending = progressed;
    schedule->poll_next = !turn->is_poll || (progressed && schedule->stalled_turns < STALL_TURNS);
}

enum mg_turn mg_schedule_take_turn(struct mg_worker *worker)
{
    struct mg_queue *queue = worker->queue;
    struct mg_schedule *schedule = &queue->schedule;
    struct turn turn = {0};
    bool is_shuffled = schedule->dispatches && schedule->dispatches->shuffle_seed;
    if (is_shuffled)
        worker->budget = SHUFFLED_TURN_BUDGET;
    if (!choose(worker, &turn))
        return MG_TURN_FRUITLESS;

    struct mg_dispatch *dispatch = worker->group->dispatch;
    int64_t budget = worker->budget;
    mg_pool_unlock();
    if (!mg_worker_run(worker, run_turn, &turn))
        turn.state = MG_GROUP_WAITING; /* Until the stopped queue is destroyed. */
    mg_pool_lock();

    bool progressed = turn.tally.progressed || turn.is_batch || turn.state != MG_GROUP_WAITING;
    requeue(worker, turn.state);
    note_outcome(schedule, &turn, progressed);
    if (turn.batch.first < turn.batch.end)
        return_batch(dispatch, turn.batch);
    if (turn.is_batch)
        dispatch->cost_per_group = turn.finished ? (uint64_t)(budget - worker->budget) / turn.finished : 0;
    if (is_shuffled)
        worker->budget = 0;
    queue->progress += turn.tally.progressed || turn.tally.is_busy;
    dispatch->executed += turn.tally.executed;
    dispatch->interpreted += turn.tally.interpreted;
    dispatch->finished += turn.finished;
    if (MG_UNLIKELY(dispatch->traced.event))
        mg_tracing_update_kernel(dispatch);
    if (dispatch->finished == dispatch->group_count) {
        *link_to(schedule, dispatch) = dispatch->next;
        mg_pool_unlock();
        finish(queue, dispatch);
        mg_pool_lock();
    }

    if (progressed)
        return MG_TURN_PROGRESSED;
    return schedule->ready.count || find_to_admit(queue) ? MG_TURN_POLLED : MG_TURN_FRUITLESS;
}

unsigned mg_schedule_demand(struct mg_queue *queue)
{
    const struct mg_schedule *schedule = &queue->schedule;
    const struct mg_dispatch *dispatch = find_admissible(queue);
    uint64_t demand = schedule->ready.count + (schedule->waits_are_ending ? schedule->waiting.count : 0);
    if (dispatch)
        demand += dispatch->returned_count + dispatch->group_count - dispatch->unclaimed;
    return mg_min(demand, mg_pool_size());
}

void mg_schedule_fill_for_debugger(struct mg_worker *worker)
{
    struct mg_queue *queue = worker->queue;
    worker->budget = 0; /* So that a batch is one workgroup. */
    struct mg_dispatch *dispatch;
    while (!queue->stopped && !is_full_for_debugger(&queue->schedule) &&
           (dispatch = find_admissible(queue))) {
        uint64_t index = index_at(dispatch, claim_batch(worker, dispatch).first);
        struct mg_workgroup *group = admit(worker, dispatch, index);
        mg_workgroup_begin(group, queue, index);
        group->is_working = false;
        push(&queue->schedule.ready, group, false);
    }
}

void mg_schedule_sort_halted(struct mg_schedule *schedule)
{
    struct mg_workgroup *group;
    TAILQ_FOREACH(group, &schedule->residents, among_residents)
    push(mg_halt_holds_group(group) ? &schedule->halted : &schedule->ready, take_out(group), false);
}

void mg_schedule_abandon(struct mg_schedule *schedule)
{
    while (schedule->halted.count)
        mg_workgroup_destroy(NULL, pop(&schedule->halted));
    while (schedule->ready.count)
        mg_workgroup_destroy(NULL, pop(&schedule->ready));
    while (schedule->waiting.count)
        mg_workgroup_destroy(NULL, pop(&schedule->waiting));
    while (schedule->dispatches) {
        struct mg_dispatch *dispatch = schedule->dispatches;
        schedule->dispatches = dispatch->next;
        mg_dispatch_destroy(dispatch);
    }
}
