/* Finishes a timeline: names, rows, order and sums. */
#include <stdlib.h>

#include "base/text.h"
#include "timeline/draft.h"

typedef int comparison(const void *left, const void *right, void *timeline);

static uint32_t *sort_indices(struct mg_timeline *self, size_t count, comparison *compare)
{
    uint32_t *indices = mg_alloc((count + 1) * sizeof *indices);
    for (uint32_t i = 0; i < count; i++)
        indices[i] = i;
    qsort_r(indices, count, sizeof *indices, compare, self);
    return indices;
}

static int order_groups(const struct mg_timeline *self, uint32_t left, uint32_t right)
{
    const struct mg_group *a = &self->groups[left], *b = &self->groups[right];
    return MG_ORDER(a->node, b->node)   ?: MG_ORDER(a->kind, b->kind)
           ?: MG_ORDER(a->rank, b->rank) ?: MG_ORDER(a->pid, b->pid) ?: MG_ORDER(left, right);
}

static int compare_groups(const void *left, const void *right, void *self)
{
    return order_groups(self, *(const uint32_t *)left, *(const uint32_t *)right);
}

static int order_tracks(const struct mg_timeline *self, uint32_t left, uint32_t right)
{
    const struct mg_track *a = &self->tracks[left], *b = &self->tracks[right];
    return order_groups(self, a->group, b->group) ?: MG_ORDER(a->order, b->order) ?: MG_ORDER(a->lane, b->lane);
}

static int compare_tracks(const void *left, const void *right, void *self)
{
    return order_tracks(self, *(const uint32_t *)left, *(const uint32_t *)right);
}

static int compare_slices(const void *left, const void *right, void *self)
{
    const struct mg_slice *slices = ((const struct mg_timeline *)self)->slices;
    const struct mg_slice *a = &slices[*(const uint32_t *)left], *b = &slices[*(const uint32_t *)right];
    return MG_ORDER(a->track, b->track) ?: MG_ORDER(a->start, b->start) ?: MG_ORDER(a, b);
}

static bool has_same_rank(const struct mg_timeline *self, size_t place, size_t other_place)
{
    if (other_place >= self->group_count)
        return false;
    const struct mg_group *a = &self->groups[self->group_order[place]],
                          *b = &self->groups[self->group_order[other_place]];
    return a->node == b->node && a->rank == b->rank;
}

static void name_groups(struct mg_timeline *self)
{
    for (size_t place = 0; place < self->group_count; place++) {
        struct mg_group *group = &self->groups[self->group_order[place]];
        group->name =
            group->kind == MG_GROUP_JOB ? mg_text_format("job") : mg_text_format("node %d", group->node);
        if (group->kind != MG_GROUP_PROCESS)
            continue;
        if (group->rank >= 0)
            mg_text_append(&group->name, ", rank %d", group->rank);
        if (group->rank < 0 || has_same_rank(self, place, place - 1) || has_same_rank(self, place, place + 1))
            mg_text_append(&group->name, ", pid %d", group->pid);
    }
}

/* Each slice takes the first of its track's lanes that is free. */
static void separate_overlaps(struct mg_timeline *self)
{
    MG_AUTO_FREE uint32_t *order = sort_indices(self, self->slice_count, compare_slices);
    MG_AUTO_FREE struct lane {
        uint32_t track;
        uint64_t busy_until;
    } *lanes = NULL;
    size_t count = 0, capacity = 0;
    for (size_t i = 0; i < self->slice_count; i++) {
        struct mg_slice *slice = &self->slices[order[i]];
        if (count && lanes[0].track != slice->track)
            count = 0;
        uint32_t lane = 0;
        while (lane < count && lanes[lane].busy_until > slice->start)
            lane++;
        if (lane == count) {
            struct mg_track first = self->tracks[slice->track];
            uint32_t track = lane ? mg_draft_track(self, first.group, first.order, first.gpu, "%s (%u)",
                                                   first.name, lane + 1)
                                  : slice->track;
            self->tracks[track].lane = lane;
            MG_PUSH(lanes, count, capacity)->track = track;
        }
        slice->track = lanes[lane].track;
        lanes[lane].busy_until = slice->end;
    }
}

static void sum_up(struct mg_timeline *self, const struct mg_slice *slice)
{
    struct mg_label *label = &self->labels[slice->label];
    uint64_t duration = slice->end - slice->start;
    label->shortest = label->count++ ? mg_min(label->shortest, duration) : duration;
    label->longest = mg_max(label->longest, duration);
    label->nanoseconds += duration;
    label->unfinished += slice->is_unfinished;
    if (label->kind == MG_SLICE_KERNEL) {
        const struct mg_event_kernel *kernel = (const void *)slice->event;
        label->instructions += kernel->instructions;
        label->interpreted += kernel->interpreted;
    } else if (label->kind == MG_SLICE_COPY) {
        label->bytes += slice->event->kind == MG_EVENT_TRANSFER
                            ? ((const struct mg_event_transfer *)slice->event)->bytes
                            : ((const struct mg_event_copy *)slice->event)->bytes;
    }
}

static int compare_readings(const void *left, const void *right)
{
    const struct mg_reading *a = left, *b = right;
    return MG_ORDER(a->time, b->time) ?: MG_ORDER(b->bytes, a->bytes);
}

static void add_up_readings(struct mg_gauge *gauge)
{
    qsort(gauge->readings, gauge->reading_count, sizeof *gauge->readings, compare_readings);
    uint64_t bytes = 0;
    for (size_t i = 0; i < gauge->reading_count; i++) {
        bytes += (uint64_t)gauge->readings[i].bytes;
        gauge->readings[i].bytes = (int64_t)bytes;
        gauge->peak = mg_max(gauge->peak, bytes);
    }
}

/* The host comes after the GPUs. */
static int compare_gauges(const void *left, const void *right, void *self)
{
    const struct mg_gauge *a = left, *b = right;
    return order_groups(self, a->group, b->group) ?: MG_ORDER((uint32_t)a->gpu, (uint32_t)b->gpu);
}

void mg_draft_lay_out(struct mg_timeline *self)
{
    separate_overlaps(self);
    self->group_order = sort_indices(self, self->group_count, compare_groups);
    self->track_order = sort_indices(self, self->track_count, compare_tracks);
    self->slice_order = sort_indices(self, self->slice_count, compare_slices);
    name_groups(self);
    for (size_t i = 0; i < self->slice_count; i++)
        sum_up(self, &self->slices[i]);
    for (size_t i = 0; i < self->gauge_count; i++)
        add_up_readings(&self->gauges[i]);
    if (self->gauge_count)
        qsort_r(self->gauges, self->gauge_count, sizeof *self->gauges, compare_gauges, self);
}
