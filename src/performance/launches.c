/* Sorts the journals' events by series, and predicts each launch's time. */
#include "performance/launches.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    MOST_WORK_ITEMS = 1024,
    MOST_TWINS = 256, /* That are searched for a launch that was not counted. */
};

static bool is_sound(const struct mg_event_series *series)
{
    const struct mg_launch_shape *shape = &series->shape;
    const struct mg_chip *chip = &series->chip;
    return chip->target < MG_TARGET_COUNT && chip->compute_units && chip->xccs && chip->simds_per_cu &&
           chip->waves_per_simd && chip->mhz && (shape->lanes == 32 || shape->lanes == 64) &&
           shape->work_items - 1 < MOST_WORK_ITEMS && shape->vgprs && shape->cus_per_site - 1 < 2;
}

static bool is_counted(const struct mg_event_launch *launch)
{
    return launch->event.size >= sizeof *launch;
}

static void add_launch(struct mg_job_series *series, const struct mg_event_launch *launch)
{
    series->launches = mg_alloc_grow(series->launches, &series->launch_capacity, series->launch_count + 1,
                                     sizeof *series->launches);
    series->launches[series->launch_count++] = (struct mg_job_launch){launch, .slice = MG_NO_SLICE};
    series->groups += launch->groups;
    series->executed += launch->instructions;
    series->counted_groups += launch->counted_groups;
    series->counted_launches += is_counted(launch);
}

/* `first` is the process's first series. */
static bool add_event(struct mg_job_launches *self, const struct mg_counting_event *kept, size_t first)
{
    const struct mg_event_series *series = (const void *)kept->event;
    const struct mg_event_launch *launch = (const void *)kept->event;
    const struct mg_event_instruction *instruction = (const void *)kept->event;
    size_t known = self->count - first;
    if (kept->event->kind == MG_EVENT_SERIES) {
        if (series->number != known || !is_sound(series))
            return false;
        self->series = mg_alloc_grow(self->series, &self->capacity, self->count + 1, sizeof *self->series);
        self->series[self->count++] = (struct mg_job_series){series, kept->group, .label = kept->label};
    } else if (kept->event->kind == MG_EVENT_LAUNCH) {
        if (launch->series >= known)
            return false;
        add_launch(&self->series[first + launch->series], launch);
    } else if (kept->event->kind == MG_EVENT_INSTRUCTION) {
        if (instruction->series >= known)
            return false;
        struct mg_job_series *owner = &self->series[first + instruction->series];
        owner->instructions = (const struct mg_event_instruction **)mg_alloc_grow(
            (void *)owner->instructions, &owner->instruction_capacity, owner->instruction_count + 1,
            sizeof(void *));
        owner->instructions[owner->instruction_count++] = instruction;
    }
    return true;
}

/* Of the counted launches, the one most like this in its grid and instructions. The last of equals. */
static const struct mg_job_launch *find_twin(const struct mg_job_launch *const *twins, size_t count,
                                             const struct mg_event_launch *launch)
{
    const struct mg_job_launch *best = NULL;
    double least = INFINITY;
    for (size_t i = count; i-- > 0 && least > 0;) {
        double distance = fabs((double)twins[i]->event->instructions - (double)launch->instructions) +
                          fabs((double)twins[i]->event->groups - (double)launch->groups);
        if (distance < least) {
            least = distance;
            best = twins[i];
        }
    }
    return best;
}

static bool reads_the_same(const struct mg_event_launch *launch, const struct mg_event_launch *earlier)
{
    return earlier && (!launch->reads.high ||
                       (launch->reads.low < earlier->reads.high && earlier->reads.low < launch->reads.high));
}

/* Looking two launches back allows for kernels that swap two buffers. */
static void complete_series(struct mg_job_series *series)
{
    const struct mg_job_launch *twins[MOST_TWINS];
    const struct mg_event_launch *last = NULL, *last_but_one = NULL;
    struct mg_job_launch *end = series->launches + series->launch_count;
    size_t twin_count = 0;
    double represented = 0;
    for (struct mg_job_launch *launch = series->launches; launch < end; launch++) {
        if (!is_counted(launch->event))
            continue;
        represented += launch->event->weight * (double)launch->event->instructions;
        launch->is_warm = reads_the_same(launch->event, last) || reads_the_same(launch->event, last_but_one);
        last_but_one = last;
        last = launch->event;
        if (twin_count < MOST_TWINS)
            twins[twin_count++] = launch;
    }
    series->scale = represented > 0 ? (double)series->executed / represented : 0;
    for (struct mg_job_launch *launch = series->launches; launch < end; launch++) {
        const struct mg_job_launch *twin =
            is_counted(launch->event) ? launch : find_twin(twins, twin_count, launch->event);
        launch->time =
            mg_model_kernel(series->event, launch->event, twin ? twin->event : NULL, twin && twin->is_warm);
    }
}

struct start {
    uint32_t group, queue;
    uint64_t start_ns;
    uint32_t slice;
};

static int compare_starts(const void *left, const void *right)
{
    const struct start *a = left, *b = right;
    return MG_ORDER(a->group, b->group) ?: MG_ORDER(a->queue, b->queue) ?: MG_ORDER(a->start_ns, b->start_ns);
}

static void find_slices(struct mg_job_launches *self)
{
    const struct mg_timeline *timeline = self->timeline;
    MG_AUTO_FREE struct start *starts = mg_alloc((timeline->slice_count + 1) * sizeof *starts);
    size_t count = 0;
    for (uint32_t i = 0; i < timeline->slice_count; i++) {
        const struct mg_slice *slice = &timeline->slices[i];
        const struct mg_event_kernel *kernel = (const void *)slice->event;
        if (kernel && kernel->event.kind == MG_EVENT_KERNEL)
            starts[count++] = (struct start){timeline->tracks[slice->track].group, kernel->span.queue,
                                             kernel->span.start_ns, i};
    }
    qsort(starts, count, sizeof *starts, compare_starts);
    for (const struct mg_job_series *series = self->series; series < self->series + self->count; series++) {
        for (size_t i = 0; i < series->launch_count; i++) {
            const struct mg_event_launch *event = series->launches[i].event;
            struct start wanted = {series->group, event->queue, .start_ns = event->start_ns};
            const struct start *found = bsearch(&wanted, starts, count, sizeof *starts, compare_starts);
            series->launches[i].slice = found ? found->slice : MG_NO_SLICE;
        }
    }
}

struct mg_job_launches mg_launches_gather(const struct mg_timeline *timeline)
{
    struct mg_job_launches self = {.timeline = timeline};
    size_t first = 0;
    for (size_t i = 0; i < timeline->counting_event_count; i++) {
        const struct mg_counting_event *event = &timeline->counting_events[i];
        if (i && event->group != event[-1].group)
            first = self.count;
        self.is_damaged |= !add_event(&self, event, first);
    }
    for (size_t i = 0; i < self.count; i++)
        complete_series(&self.series[i]);
    if (self.count)
        find_slices(&self);
    return self;
}

void mg_launches_free(struct mg_job_launches *launches)
{
    for (size_t i = 0; i < launches->count; i++) {
        free(launches->series[i].launches);
        free((void *)launches->series[i].instructions);
    }
    free(launches->series);
}

bool mg_is_runtime_kernel(const char *name)
{
    return mg_text_starts_with(name, "__amd_rocclr_") || mg_text_starts_with(name, "(no symbol");
}
