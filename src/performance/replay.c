/* Goes through a job's events in the order in which they happened, with a clock for each queue.
 *
 * The host takes no time. It cannot be seen waiting, so when it wakes an idle queue, it is taken to have
 * waited for all that its queues had signalled by then. */
#include "performance/replay.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "counters/occupancy.h"
#include "monitor/call_text.h"

struct task {
    double ns;
    double latency_ns, transfer_ns; /* Of RCCL's kernel: the largest of its calls. */
    double gpu_share;
    uint32_t meeting;  /* Another task that it must run together with, or itself. */
    double last_start; /* Of all in that meeting. */
};

enum clock_kind {
    HOST_CLOCK,
    GPU_CLOCK,
    QUEUE_CLOCK,
    SIGNAL_CLOCK,
};

struct clock {
    uint32_t group, kind;
    uint64_t id;
    double ns;
};

struct replayer {
    const struct mg_timeline *timeline;
    struct mg_replayed *slices;
    struct task *tasks;
    void *clocks; /* A search tree. */
};

static int compare_clocks(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct clock, ns));
}

static double *clock_of(struct replayer *self, uint32_t group, enum clock_kind kind, uint64_t id)
{
    struct clock wanted = {group, kind, id, 0};
    struct clock **known = (struct clock **)tfind(&wanted, &self->clocks, compare_clocks);
    if (!known)
        known = (struct clock **)tsearch(memcpy(mg_alloc(sizeof wanted), &wanted, sizeof wanted),
                                         &self->clocks, compare_clocks);
    return &(*known)->ns;
}

static uint32_t group_of(const struct mg_timeline *timeline, uint32_t slice)
{
    return timeline->tracks[timeline->slices[slice].track].group;
}

static struct task *meeting_of(struct replayer *self, uint32_t slice)
{
    while (self->tasks[slice].meeting != slice)
        slice = self->tasks[slice].meeting = self->tasks[self->tasks[slice].meeting].meeting;
    return &self->tasks[slice];
}

static void join(struct replayer *self, uint32_t one, uint32_t other)
{
    meeting_of(self, one)->meeting = meeting_of(self, other)->meeting;
}

static void time_kernels_and_copies(struct replayer *self, const struct mg_job_launches *launches)
{
    const struct mg_timeline *timeline = self->timeline;
    for (uint32_t i = 0; i < timeline->slice_count; i++) {
        const struct mg_slice *slice = &timeline->slices[i];
        uint32_t kind = slice->event ? slice->event->kind : MG_EVENT_NONE;
        const char *name = json_string_value(timeline->labels[slice->label].text);
        self->slices[i].is_shown = kind == MG_EVENT_KERNEL || kind == MG_EVENT_COPY;
        self->slices[i].is_communication = kind == MG_EVENT_KERNEL && mg_call_is_rccl_kernel(name);
        self->tasks[i] = (struct task){.latency_ns = MG_LAUNCH_NS, .meeting = i};
        if (kind == MG_EVENT_COPY)
            self->tasks[i].ns = mg_model_copy(&launches->series->event->chip, (const void *)slice->event);
    }
    for (const struct mg_job_series *series = launches->series; series < launches->series + launches->count;
         series++) {
        const struct mg_chip *chip = &series->event->chip;
        struct mg_occupancy occupancy = mg_occupancy_of(chip, &series->event->shape);
        for (size_t i = 0; i < series->launch_count; i++) {
            const struct mg_job_launch *launch = &series->launches[i];
            if (launch->slice == MG_NO_SLICE || self->slices[launch->slice].is_communication)
                continue;
            struct task *task = &self->tasks[launch->slice];
            self->slices[launch->slice].is_predicted = launch->time.accuracy;
            task->ns = launch->time.accuracy ? launch->time.ns : MG_LAUNCH_NS + launch->time.roofline_ns;
            task->gpu_share = fmin((double)launch->event->groups / occupancy.sites, 1);
        }
    }
}

void mg_replay_put_prediction(json_t *object, double ns, const struct mg_accuracy *accuracy)
{
    json_object_set_new(object, "predicted_ns", accuracy ? json_integer(mg_whole(ns)) : json_null());
    json_object_set_new(object, "accuracy",
                        accuracy ? json_pack("{s:s, s:f, s:i, s:s}", "kind", accuracy->kind, "median_error",
                                             accuracy->median_error, "measurements", accuracy->measurements,
                                             "measured_on", accuracy->chips)
                                 : json_null());
}

static void list_call(json_t *rows, const struct mg_call *call, uint32_t nodes, struct mg_call_time time,
                      const struct mg_accuracy *accuracy)
{
    MG_AUTO_FREE char *name = mg_call_text(call);
    MG_AUTO_FREE char *key = mg_text_format("%s %u %u", name, call->size, nodes);
    json_t *row = json_object_get(rows, key);
    if (!row)
        json_object_set_new(rows, key,
                            row = json_pack("{s:s, s:I, s:I, s:I, s:s}", "name", name, "ranks",
                                            (json_int_t)call->size, "nodes", (json_int_t)nodes, "bytes",
                                            (json_int_t)time.bytes, "bound",
                                            2 * time.latency_ns > time.ns ? "latency" : "links"));
    mg_add_to_field(row, "calls", 1);
    json_object_set_new(row, "roofline_ns",
                        json_integer(mg_whole(time.roofline_ns * mg_field(row, "calls"))));
    mg_replay_put_prediction(row, time.ns * mg_field(row, "calls"), accuracy);
}

static bool is_same_meeting(const struct mg_call *a, const struct mg_call *b)
{
    return b && a->communicator == b->communicator &&
           (mg_call_is_transfer(a) ? mg_call_is_transfer(b) && mg_call_sender(a) == mg_call_sender(b) &&
                                         mg_call_receiver(a) == mg_call_receiver(b)
                                   : !mg_call_is_transfer(b) && a->number == b->number);
}

/* The calls of a group share one kernel. Its collectives follow each other, and its transfers overlap. */
static void add_call(struct replayer *self, uint32_t slice, const struct mg_call *call,
                     struct mg_call_time time, bool is_predicted)
{
    struct task *task = &self->tasks[slice];
    double rest = is_predicted ? time.ns - time.latency_ns : time.roofline_ns;
    self->slices[slice].is_predicted = is_predicted;
    if (is_predicted)
        task->latency_ns = fmax(task->latency_ns, time.latency_ns);
    if (mg_call_is_transfer(call))
        task->transfer_ns = fmax(task->transfer_ns, rest);
    else
        task->ns += rest;
}

static json_t *time_calls(struct replayer *self, const struct mg_chip *chip)
{
    const struct mg_timeline *timeline = self->timeline;
    json_auto_t *rows = json_object();
    const struct mg_call *first;
    uint32_t first_slice, slice;
    for (size_t start = 0, end; (first = mg_timeline_call(timeline, start, &first_slice)); start = end) {
        bool has_node[MG_MAX_NODES] = {0};
        uint32_t nodes = 0;
        for (end = start; is_same_meeting(first, mg_timeline_call(timeline, end, &slice)); end++) {
            bool *seen = &has_node[(uint32_t)timeline->groups[group_of(timeline, slice)].node % MG_MAX_NODES];
            nodes += !*seen;
            *seen = true;
        }
        bool is_transfer = mg_call_is_transfer(first);
        if (!is_transfer && (!mg_call_is_collective(first) || first->operation == MG_CALL_SPLIT ||
                             first->operation == MG_CALL_ALL_TO_ALL_V))
            continue;
        const struct mg_accuracy *accuracy = mg_accuracy_of_call(chip);
        for (size_t i = start; i < end; i++) {
            const struct mg_call *call = mg_timeline_call(timeline, i, &slice);
            struct mg_call_time time = mg_model_call(chip, call, nodes);
            if (is_transfer ? call->operation == MG_CALL_SEND : i == start)
                list_call(rows, call, nodes, time, accuracy);
            if (self->slices[slice].is_communication)
                add_call(self, slice, call, time, accuracy);
            if (!is_transfer)
                join(self, first_slice, slice);
        }
    }
    for (size_t i = 0; i < timeline->arrow_count; i++)
        if (strcmp(timeline->arrows[i].name, "transfer") == 0)
            join(self, timeline->arrows[i].from, timeline->arrows[i].to);
    json_t *list = json_array(), *row;
    const char *key;
    json_object_foreach (rows, key, row)
        json_array_append(list, row);
    return list;
}

struct happening {
    uint64_t time;
    enum {
        ENDING,
        ORDERING,
        STARTING
    } kind;
    uint32_t index; /* Of a slice, or of a counting event. */
};

static int compare_happenings(const void *left, const void *right)
{
    const struct happening *a = left, *b = right;
    return MG_ORDER(a->time, b->time) ?: MG_ORDER(a->kind, b->kind) ?: MG_ORDER(a->index, b->index);
}

static void follow_order(struct replayer *self, const struct mg_counting_event *kept)
{
    const struct mg_event_order *order = (const void *)kept->event;
    double *queue = clock_of(self, kept->group, QUEUE_CLOCK, order->queue);
    double *host = clock_of(self, kept->group, HOST_CLOCK, 0);
    if (order->kind == MG_ORDER_SIGNAL) {
        *clock_of(self, kept->group, SIGNAL_CLOCK, order->address) = *queue;
        *host = fmax(*host, *queue);
    } else {
        *queue = fmax(*queue, order->kind == MG_ORDER_WAKE
                                  ? *host
                                  : *clock_of(self, kept->group, SIGNAL_CLOCK, order->address));
    }
}

/* The events of kernels and of copies both begin with their span. */
static const struct mg_event_span *span_of(const struct mg_slice *slice)
{
    return &((const struct mg_event_copy *)slice->event)->span;
}

/* A kernel leaves its GPU to others as far as its grid does not fill it. RCCL's take only a few CUs. */
static void start_task(struct replayer *self, uint32_t index)
{
    const struct mg_slice *slice = &self->timeline->slices[index];
    struct mg_replayed *replayed = &self->slices[index];
    struct task *task = &self->tasks[index];
    uint32_t group = group_of(self->timeline, index);
    double *queue = clock_of(self, group, QUEUE_CLOCK, span_of(slice)->queue);
    if (replayed->is_communication) {
        struct task *meeting = meeting_of(self, index);
        meeting->last_start = fmax(meeting->last_start, *queue);
        return;
    }
    bool is_copy = slice->event->kind == MG_EVENT_COPY;
    double *other = is_copy ? clock_of(self, group, HOST_CLOCK, 0)
                            : clock_of(self, group, GPU_CLOCK, span_of(slice)->gpu);
    replayed->start = fmax(*queue, *other);
    replayed->end = *queue = replayed->start + task->ns;
    if (!is_copy)
        *other = replayed->start + task->ns * task->gpu_share;
}

/* By the time that one rank's kernel has ended, those that it waited for have started. */
static void end_communication(struct replayer *self, uint32_t index)
{
    const struct task *task = &self->tasks[index];
    struct mg_replayed *replayed = &self->slices[index];
    double *queue = clock_of(self, group_of(self->timeline, index), QUEUE_CLOCK,
                             span_of(&self->timeline->slices[index])->queue);
    replayed->start = fmax(meeting_of(self, index)->last_start, *queue);
    replayed->end = *queue = replayed->start + task->latency_ns + task->ns + task->transfer_ns;
}

static void run_in_order(struct replayer *self)
{
    const struct mg_timeline *timeline = self->timeline;
    MG_AUTO_FREE struct happening *all =
        mg_alloc((2 * timeline->slice_count + timeline->counting_event_count) * sizeof *all);
    size_t count = 0;
    for (uint32_t i = 0; i < timeline->slice_count; i++) {
        const struct mg_slice *slice = &timeline->slices[i];
        if (self->slices[i].is_shown)
            all[count++] = (struct happening){slice->start, STARTING, i};
        if (self->slices[i].is_communication)
            all[count++] = (struct happening){mg_max(slice->end, slice->start + 1), ENDING, i};
    }
    for (uint32_t i = 0; i < timeline->counting_event_count; i++)
        if (timeline->counting_events[i].event->kind == MG_EVENT_ORDER)
            all[count++] = (struct happening){timeline->counting_events[i].time, ORDERING, i};
    qsort(all, count, sizeof *all, compare_happenings);
    for (const struct happening *next = all; next < all + count; next++) {
        if (next->kind == ORDERING)
            follow_order(self, &timeline->counting_events[next->index]);
        else if (next->kind == STARTING)
            start_task(self, next->index);
        else
            end_communication(self, next->index);
    }
}

struct mg_replay mg_replay_run(const struct mg_job_launches *launches)
{
    const struct mg_timeline *timeline = launches->timeline;
    MG_AUTO_FREE struct task *tasks = mg_alloc(timeline->slice_count * sizeof *tasks);
    struct replayer replayer = {timeline, mg_alloc(timeline->slice_count * sizeof *replayer.slices),
                                .tasks = tasks};
    time_kernels_and_copies(&replayer, launches);
    json_t *collectives = time_calls(&replayer, &launches->series->event->chip);
    run_in_order(&replayer);
    tdestroy(replayer.clocks, free);
    return (struct mg_replay){replayer.slices, collectives};
}

void mg_replay_free(struct mg_replay *replay)
{
    free(replay->slices);
    json_decref(replay->collectives);
}
