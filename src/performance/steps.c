/* Sums up a replayed job: its length, its step, and how much communication its kernels hide. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "performance/replay.h"

enum {
    FEWEST_STEPS = 3,
    MOST_COMPARISONS = 1 << 26,
};

struct launch {
    uint32_t group, gpu, queue, label;
    uint64_t groups, emulated_start;
    const struct mg_replayed *replayed;
};

static int by_gpu(const struct launch *a, const struct launch *b)
{
    return MG_ORDER(a->group, b->group) ?: MG_ORDER(a->gpu, b->gpu);
}

static int by_queue(const struct launch *a, const struct launch *b)
{
    return by_gpu(a, b) ?: MG_ORDER(a->queue, b->queue);
}

static int by_gpu_and_start(const void *left, const void *right)
{
    const struct launch *a = left, *b = right;
    return by_gpu(a, b) ?: MG_ORDER(a->replayed->start, b->replayed->start);
}

static int by_queue_and_start(const void *left, const void *right)
{
    const struct launch *a = left, *b = right;
    return by_queue(a, b) ?: MG_ORDER(a->emulated_start, b->emulated_start);
}

struct overlap {
    double computing, communicating, either;
};

/* Extends a union of intervals, which come by their starts. */
static void cover(double *length, double *end, const struct mg_replayed *interval)
{
    *length += fmax(interval->end - fmax(interval->start, *end), 0);
    *end = fmax(*end, interval->end);
}

/* That of the GPU whose communication is the most exposed. */
static struct overlap find_overlap(struct launch *launches, size_t count)
{
    qsort(launches, count, sizeof *launches, by_gpu_and_start);
    struct overlap worst = {0}, lengths = {0}, ends = {0};
    for (size_t i = 0; i < count; i++) {
        const struct mg_replayed *replayed = launches[i].replayed;
        cover(&lengths.either, &ends.either, replayed);
        if (replayed->is_communication)
            cover(&lengths.communicating, &ends.communicating, replayed);
        else
            cover(&lengths.computing, &ends.computing, replayed);
        if (i + 1 < count && by_gpu(&launches[i], &launches[i + 1]) == 0)
            continue;
        if ((MG_ORDER(lengths.either - lengths.computing, worst.either - worst.computing)
                 ?: MG_ORDER(lengths.either, worst.either)) > 0)
            worst = lengths;
        lengths = ends = (struct overlap){0};
    }
    return worst;
}

static bool is_alike(const struct launch *a, const struct launch *b)
{
    return a->label == b->label && a->groups == b->groups;
}

struct step {
    size_t count, launches;
    double ns;
    const struct launch *first;
};

/* The shortest period with which at least half of a queue's launches repeat. Such a run includes the middle.
 */
static struct step find_period(const struct launch *launches, size_t count)
{
    size_t comparisons = 0;
    for (size_t period = 1; period <= count / FEWEST_STEPS && comparisons < MOST_COMPARISONS; period++) {
        size_t first = count / 2, end = first;
        while (first > 0 && is_alike(&launches[first - 1], &launches[first - 1 + period]))
            first--;
        while (end + period < count && is_alike(&launches[end], &launches[end + period]))
            end++;
        comparisons += end - first + 1;
        size_t steps = (end - first) / period + 1;
        if (steps >= FEWEST_STEPS && 2 * steps * period >= count)
            return (struct step){
                steps, period,
                (launches[first + (steps - 1) * period].replayed->end - launches[first].replayed->end) /
                    (double)(steps - 1),
                &launches[first]};
    }
    return (struct step){0};
}

/* A runtime may spread a step over several queues, differently from one step to the next. So a queue's period
 * has as many steps as its rarest kernel has launches on the whole GPU in that time.
 * And a step takes several periods if the GPU communicates only that often. */
static struct step divide_period(const struct launch *launches, size_t count, struct step period,
                                 size_t label_count)
{
    MG_AUTO_FREE size_t *tallies = mg_alloc(label_count * sizeof *tallies);
    size_t periods = period.count - 1, all = 0, collectives = 0, rarest = SIZE_MAX;
    const struct launch *first = period.first, *last = first + periods * period.launches;
    for (const struct launch *launch = launches; launch < launches + count; launch++) {
        bool is_inside = by_gpu(launch, first) == 0 && launch->emulated_start >= first->emulated_start &&
                         launch->emulated_start < last->emulated_start;
        tallies[launch->label] += is_inside;
        all += is_inside;
        collectives += is_inside && launch->replayed->is_communication;
    }
    for (const struct launch *launch = first; launch < first + period.launches; launch++)
        rarest = mg_min(rarest, tallies[launch->label]);
    double steps = fmax(round((double)rarest / (double)periods), 1); /* In a period. */
    if (collectives >= FEWEST_STEPS && collectives < periods)
        steps = 1 / round((double)periods / (double)collectives);
    return (struct step){mg_whole((double)period.count * steps),
                         mg_whole((double)all / (double)periods / steps), .ns = period.ns / steps};
}

/* It is looked for in the queue with the most launches. A runtime's fills also repeat, while it starts up. */
static struct step find_step(struct launch *launches, size_t all, const struct mg_timeline *timeline)
{
    size_t count = 0;
    for (size_t i = 0; i < all; i++)
        if (!mg_is_runtime_kernel(json_string_value(timeline->labels[launches[i].label].text)))
            launches[count++] = launches[i];
    qsort(launches, count, sizeof *launches, by_queue_and_start);
    size_t best = 0, longest = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first; end < count && by_queue(&launches[first], &launches[end]) == 0;)
            end++;
        if (end - first > longest) {
            best = first;
            longest = end - first;
        }
    }
    struct step period = find_period(launches + best, longest);
    return period.count ? divide_period(launches, count, period, timeline->label_count) : period;
}

json_t *mg_replay_describe(const struct mg_replay *replay, const struct mg_timeline *timeline)
{
    MG_AUTO_FREE struct launch *launches = mg_alloc(timeline->slice_count * sizeof *launches);
    size_t count = 0;
    double end = 0, busy = 0, predicted = 0;
    for (size_t i = 0; i < timeline->slice_count; i++) {
        const struct mg_slice *slice = &timeline->slices[i];
        const struct mg_replayed *replayed = &replay->slices[i];
        const struct mg_event_kernel *kernel = (const void *)slice->event;
        end = fmax(end, replayed->end);
        if (!replayed->is_shown || kernel->event.kind != MG_EVENT_KERNEL)
            continue;
        busy += replayed->end - replayed->start;
        predicted += replayed->is_predicted ? replayed->end - replayed->start : 0;
        launches[count++] =
            (struct launch){timeline->tracks[slice->track].group,
                            kernel->span.gpu,
                            kernel->span.queue,
                            slice->label,
                            (uint64_t)kernel->groups[0] * kernel->groups[1] * kernel->groups[2],
                            slice->start,
                            replayed};
    }
    struct overlap overlap = find_overlap(launches, count);
    struct step step = find_step(launches, count, timeline);
    return json_pack("{s:I, s:o, s:I, s:I, s:I, s:o}", "total_ns", (json_int_t)mg_whole(end),
                     "predicted_share", mg_share(predicted, busy), "compute_ns",
                     (json_int_t)mg_whole(overlap.computing), "communication_ns",
                     (json_int_t)mg_whole(overlap.communicating), "hidden_ns",
                     (json_int_t)mg_whole(overlap.computing + overlap.communicating - overlap.either), "step",
                     step.count ? json_pack("{s:I, s:I, s:I}", "count", (json_int_t)step.count, "launches",
                                            (json_int_t)step.launches, "ns", (json_int_t)mg_whole(step.ns))
                                : json_null());
}
