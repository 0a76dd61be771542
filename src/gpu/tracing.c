/* Writes the events of kernels and copies, and samples the instruction mix. */
#include "gpu/tracing.h"

#include "base/clock.h"
#include "base/hash.h"
#include "gpu/dispatch.h"
#include "gpu/queue.h"
#include "gpu/workgroup.h"
#include "wave/notes.h"

/* A wave runs in slices of a few thousand instructions. Every slice is counted until kernels of that name
 * have run twice this many, and from then on one in so many at random, standing for the others. */
enum {
    INSTRUCTIONS_PER_PERIOD = 1 << 17,
    FEWEST_GROUPS_TO_SAMPLE = 16,
    LONGEST_PERIOD = 512,
};

/* An address would differ from rank to rank. */
#define NO_NAME "(no symbol, such as ROCr's own copies and fills)"

static struct mg_event_span begin_span(const struct mg_queue *queue, uint64_t now)
{
    return (struct mg_event_span){now, now, queue->id, .gpu = (uint16_t)queue->gpu->index};
}

/* Finding a name takes several system calls and a search of the symbols. */
static struct mg_event_code *find_code(struct mg_worker *worker, const struct mg_kernel *kernel)
{
    struct mg_event_code *const *known =
        (struct mg_event_code *const *)mg_notes_find(worker->tlb, kernel->object);
    if (known)
        return *known;
    char name[MG_KERNEL_NAME_SIZE];
    const struct mg_code_index *index = kernel->index;
    bool is_named =
        index->name_kernel && index->name_kernel(index->driver, kernel->object, name, sizeof name);
    struct mg_event_code *code = mg_journal_code(is_named ? name : NO_NAME);
    mg_notes_add(worker->tlb, kernel->object, (const void *)&code, sizeof(void *));
    return code;
}

void mg_tracing_begin_kernel(struct mg_worker *worker, struct mg_dispatch *dispatch)
{
    const struct mg_launch *launch = &dispatch->launch;
    struct mg_event_code *code = find_code(worker, &dispatch->checked.kernel);
    if (!code)
        return;
    struct mg_event_kernel event = {
        .span = begin_span(worker->queue, dispatch->start_ns),
        .packet = launch->packet,
        .code = code->number,
        .lanes = (uint16_t)launch->lanes,
        .lds_size = launch->lds_size,
        .private_size = launch->private_size,
    };
    event.span.has_finished = dispatch->group_count == 0;
    for (unsigned axis = 0; axis < 3; axis++) {
        event.groups[axis] = dispatch->groups[axis];
        event.group_size[axis] = (uint16_t)launch->group_size[axis];
    }
    dispatch->traced.event = mg_journal_add(MG_EVENT_KERNEL, &event, sizeof event);
    dispatch->traced.code = dispatch->traced.event ? code : NULL;
}

/* How many turns or workgroups this one stands for, or 0 if it is not counted. */
static uint32_t draw_weight(struct mg_worker *worker, struct mg_event_code *code)
{
    uint64_t instructions = __atomic_load_n(&code->instructions, __ATOMIC_RELAXED);
    uint32_t period = mg_min(mg_max(instructions / INSTRUCTIONS_PER_PERIOD, 1), LONGEST_PERIOD);
    uint32_t random = (uint32_t)mg_hash_mix((uintptr_t)worker, worker->traced_slices++);
    if ((uint64_t)random * period <= UINT32_MAX)
        return period;
    if (!__atomic_load_n(&code->is_sampled, __ATOMIC_RELAXED))
        __atomic_store_n(&code->is_sampled, true, __ATOMIC_RELAXED);
    return 0;
}

bool mg_tracing_skips_group(struct mg_worker *worker, struct mg_workgroup *group)
{
    if (group->dispatch->group_count < FEWEST_GROUPS_TO_SAMPLE)
        return false;
    group->mix.is_drawn = true;
    group->mix.weight = draw_weight(worker, group->dispatch->traced.code);
    return !group->mix.weight;
}

void mg_tracing_run_wave(struct mg_worker *worker, struct mg_event_code *code, struct mg_wave *wave,
                         int64_t budget)
{
    uint32_t weight = worker->group->mix.is_drawn ? worker->group->mix.weight : draw_weight(worker, code);
    if (!weight) {
        mg_wave_run(wave, worker->executor, budget);
        return;
    }
    struct mg_mix mix = {0};
    mg_wave_run_counting(wave, worker->executor, budget, &mix);
    for (unsigned i = 0; i < MG_MIX_CLASSES; i++)
        if (mix.counts[i])
            __atomic_fetch_add(&code->mix[i], (uint64_t)mix.counts[i] * weight, __ATOMIC_RELAXED);
}

void mg_tracing_update_kernel(const struct mg_dispatch *dispatch)
{
    struct mg_event_kernel *event = dispatch->traced.event;
    struct mg_event_code *code = dispatch->traced.code;
    __atomic_store_n(&code->instructions, code->instructions + dispatch->executed - event->instructions,
                     __ATOMIC_RELAXED);
    event->instructions = dispatch->executed;
    event->interpreted = dispatch->interpreted;
    __atomic_store_n(&event->span.end_ns, mg_clock_ns(), __ATOMIC_RELAXED);
    event->span.has_finished = dispatch->finished == dispatch->group_count;
}

void mg_tracing_stop_kernel(const struct mg_dispatch *dispatch)
{
    __atomic_store_n(&dispatch->traced.event->span.end_ns, mg_clock_ns(), __ATOMIC_RELAXED);
}

static int16_t home_of(const struct mg_gpu *gpu, uint64_t address)
{
    return (int16_t)(gpu->callbacks->find_home ? gpu->callbacks->find_home(gpu->driver, address)
                                               : MG_JOURNAL_HOST);
}

void mg_tracing_begin_copy(struct mg_queue *queue, uint64_t to, const uint64_t *from)
{
    struct mg_event_copy event = {
        .span = begin_span(queue, mg_clock_ns()),
        .from = home_of(queue->gpu, from ? *from : to),
        .to = home_of(queue->gpu, to),
        .is_fill = !from,
    };
    /* ROCr cuts a large copy into packets, with nothing between them. */
    struct mg_event_copy *last = queue->traced_copy;
    if (last && last->from == event.from && last->to == event.to && last->is_fill == event.is_fill)
        last->span.has_finished = false;
    else
        queue->traced_copy = mg_journal_add(MG_EVENT_COPY, &event, sizeof event);
}

void mg_tracing_advance_copy(struct mg_queue *queue, uint64_t bytes)
{
    queue->traced_copy->bytes += bytes;
    queue->traced_copy->span.end_ns = mg_clock_ns();
}

void mg_tracing_end_packet(struct mg_queue *queue, bool moved_data)
{
    queue->traced_copy->span.has_finished = true;
    if (!moved_data)
        queue->traced_copy = NULL;
}
