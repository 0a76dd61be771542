/* Reads one process's journal into a timeline. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "counters/events.h"
#include "monitor/call_text.h"
#include "timeline/draft.h"
#include "json/json.h"

/* The order of a process's tracks, in the high bits. */
#define THREAD_TRACKS (1ULL << 56)
#define QUEUE_TRACKS (2ULL << 56)
#define NIC_TRACKS (3ULL << 56)

#define MOST_CALLS_SHOWN 8

/* Two years, and 64 PiB. A number beyond these is damaged, and would dwarf all others. */
#define LONGEST_RUN_NS (UINT64_C(1) << 56)
#define MOST_BYTES (INT64_C(1) << 56)

struct thread {
    int32_t id;
    struct mg_call *calls; /* Of its next batch. */
    size_t call_count, call_capacity;
    size_t batch; /* Its last, from 1. */
};

struct packets {
    const struct mg_event_packets *event;
    size_t batch;
};

struct reader {
    struct mg_timeline *timeline;
    const struct mg_journal_header *header;
    struct mg_record_clock clock;
    uint32_t group;
    size_t first_slice;
    uint64_t end;
    int64_t held[MG_MAX_GPUS + 1]; /* The host's memory, and then each GPU's. */
    uint32_t *code_labels;
    struct thread *threads;
    struct packets *packets;
    size_t code_count, code_capacity, thread_count, thread_capacity, packet_count, packet_capacity;
};

static uint64_t time_of(struct reader *self, uint64_t clock_ns)
{
    uint64_t time = mg_draft_time(self->clock, clock_ns);
    self->end = mg_max(self->end, time);
    return time;
}

static bool is_time(struct mg_record_clock clock, uint64_t clock_ns)
{
    return clock_ns <= clock.start_ns + LONGEST_RUN_NS;
}

static bool is_place(int32_t gpu)
{
    return gpu >= MG_JOURNAL_HOST && gpu < MG_MAX_GPUS;
}

/* Each of these returns false if the event makes no sense. */

static bool add_span(struct reader *self, const struct mg_event *event, const struct mg_event_span *span,
                     uint32_t label)
{
    if (!is_place(span->gpu) || !is_time(self->clock, span->start_ns) || !is_time(self->clock, span->end_ns))
        return false;
    bool is_copy = event->kind == MG_EVENT_COPY;
    uint64_t order = QUEUE_TRACKS | (uint64_t)span->gpu << 33 | (uint64_t)is_copy << 32 | span->queue;
    uint32_t track = mg_draft_track(self->timeline, self->group, order, span->gpu, "GPU %u %squeue %u",
                                    span->gpu, is_copy ? "copy " : "", span->queue);
    mg_draft_add_slice(self->timeline,
                       (struct mg_slice){time_of(self, span->start_ns), time_of(self, span->end_ns), track,
                                         label, !span->has_finished, .event = event});
    return true;
}

static bool read_code(struct reader *self, const struct mg_event *event)
{
    const struct mg_event_code *code = (const void *)event;
    if (code->number != self->code_count || !memchr(code->name, '\0', event->size - sizeof *code))
        return false;
    uint32_t number = mg_draft_label(self->timeline, MG_SLICE_KERNEL, code->name);
    *MG_PUSH(self->code_labels, self->code_count, self->code_capacity) = number;

    /* The samples give the shares, and the total is known. */
    struct mg_label *label = &self->timeline->labels[number];
    double sampled = 0;
    for (unsigned i = 0; i < MG_MIX_CLASSES; i++)
        sampled += (double)code->mix[i];
    double scale = code->is_sampled && sampled > 0 ? (double)code->instructions / sampled : 1;
    for (unsigned i = 0; i < MG_MIX_CLASSES; i++)
        label->mix[i] += (uint64_t)((double)code->mix[i] * scale);
    label->is_sampled |= code->is_sampled != 0;
    return true;
}

static bool read_kernel(struct reader *self, const struct mg_event *event)
{
    const struct mg_event_kernel *kernel = (const void *)event;
    return kernel->code < self->code_count &&
           add_span(self, event, &kernel->span, self->code_labels[kernel->code]);
}

static const char *name_copy(const struct mg_event_copy *copy)
{
    bool from_host = copy->from == MG_JOURNAL_HOST, to_host = copy->to == MG_JOURNAL_HOST;
    if (copy->is_fill)
        return to_host ? "fill on host" : "fill on GPU";
    if (from_host)
        return to_host ? "copy on host" : "copy host to GPU";
    if (to_host)
        return "copy GPU to host";
    return copy->from == copy->to ? "copy on GPU" : "copy GPU to GPU";
}

static bool read_copy(struct reader *self, const struct mg_event *event)
{
    const struct mg_event_copy *copy = (const void *)event;
    return is_place(copy->from) && is_place(copy->to) &&
           add_span(self, event, &copy->span, mg_draft_label(self->timeline, MG_SLICE_COPY, name_copy(copy)));
}

static bool read_transfer(struct reader *self, const struct mg_event *event)
{
    static const char *const names[MG_TRANSFER_KINDS] = {"RDMA send", "RDMA write", "RDMA read",
                                                         "RDMA atomic"};
    const struct mg_event_transfer *transfer = (const void *)event;
    if (transfer->kind >= MG_TRANSFER_KINDS || !is_time(self->clock, transfer->start_ns) ||
        !is_time(self->clock, transfer->end_ns))
        return false;
    uint64_t order = NIC_TRACKS | (uint64_t)transfer->nic << 32 | transfer->peer_node;
    mg_draft_add_slice(self->timeline,
                       (struct mg_slice){
                           .start = time_of(self, transfer->start_ns),
                           .end = time_of(self, transfer->end_ns),
                           .track = mg_draft_track(self->timeline, self->group, order, MG_JOURNAL_HOST,
                                                   "NIC %u to node %u", transfer->nic, transfer->peer_node),
                           .label = mg_draft_label(self->timeline, MG_SLICE_COPY, names[transfer->kind]),
                           .event = event,
                       });
    return true;
}

static bool read_memory(struct reader *self, const struct mg_event *event)
{
    const struct mg_event_memory *memory = (const void *)event;
    if (!is_place(memory->gpu) || !is_time(self->clock, memory->time_ns))
        return false;
    int64_t *held = &self->held[memory->gpu + 1];
    if (memory->bytes < -*held || memory->bytes > MOST_BYTES - *held)
        return false;
    *held += memory->bytes;
    mg_draft_change_memory(self->timeline, (int32_t)self->header->node, memory->gpu,
                           (struct mg_reading){time_of(self, memory->time_ns), memory->bytes});
    return true;
}

static struct thread *find_thread(struct reader *self, int32_t id)
{
    for (size_t i = 0; i < self->thread_count; i++)
        if (self->threads[i].id == id)
            return &self->threads[i];
    struct thread *thread = MG_PUSH(self->threads, self->thread_count, self->thread_capacity);
    thread->id = id;
    return thread;
}

static bool read_call(struct reader *self, const struct mg_event *event)
{
    const struct mg_event_call *call = (const void *)event;
    if (call->call.operation >= MG_CALL_OPERATIONS)
        return false;
    struct thread *thread = find_thread(self, call->thread);
    *MG_PUSH(thread->calls, thread->call_count, thread->call_capacity) = call->call;
    return true;
}

/* ncclAllToAllv is followed by the transfers that it is made of. */
static const char *name_batch(const struct thread *thread)
{
    enum mg_operation first = thread->calls[0].operation;
    return thread->call_count == 1 || first == MG_CALL_ALL_TO_ALL_V ? mg_call_function(first)
                                                                    : "ncclGroupEnd";
}

static json_t *describe_batch(const struct thread *thread, const struct mg_event_batch *batch)
{
    MG_AUTO_FREE char *text = NULL;
    for (size_t i = 0; i < mg_min(thread->call_count, MOST_CALLS_SHOWN); i++) {
        MG_AUTO_FREE char *call = mg_call_text(&thread->calls[i]);
        mg_text_append(&text, "%s%s", i ? "; " : "", call);
    }
    if (thread->call_count > MOST_CALLS_SHOWN)
        mg_text_append(&text, "; and %zu more", thread->call_count - MOST_CALLS_SHOWN);
    return json_pack("{s:s, s:o*}", "calls", text, "refused", batch->is_refused ? json_true() : NULL);
}

static bool read_batch(struct reader *self, const struct mg_event *event)
{
    const struct mg_event_batch *batch = (const void *)event;
    struct mg_timeline *timeline = self->timeline;
    struct mg_timeline_draft *draft = timeline->draft;
    struct thread *thread = find_thread(self, batch->thread);
    if (!thread->call_count || !is_time(self->clock, batch->start_ns) || !is_time(self->clock, batch->end_ns))
        return false;
    struct mg_slice slice = {
        .start = time_of(self, batch->start_ns),
        .end = time_of(self, batch->end_ns),
        .track = mg_draft_track(timeline, self->group, THREAD_TRACKS | (uint32_t)thread->id, MG_JOURNAL_HOST,
                                "RCCL on thread %d", thread->id),
        .label = mg_draft_label(timeline, MG_SLICE_CALL, name_batch(thread)),
        .is_unfinished = !batch->end_ns,
        .details = describe_batch(thread, batch),
    };
    for (size_t i = 0; i < thread->call_count && !batch->is_refused; i++)
        *MG_PUSH(draft->calls, draft->call_count, draft->call_capacity) =
            (struct mg_batched_call){thread->calls[i], draft->batch_count};
    *MG_PUSH(draft->batches, draft->batch_count, draft->batch_capacity) =
        (struct mg_batch){mg_draft_add_slice(timeline, slice), .rank = self->header->rank};
    thread->batch = draft->batch_count;
    thread->call_count = 0;
    return true;
}

static bool read_packets(struct reader *self, const struct mg_event *event)
{
    const struct mg_event_packets *packets = (const void *)event;
    size_t batch = find_thread(self, packets->thread)->batch;
    if (batch)
        *MG_PUSH(self->packets, self->packet_count, self->packet_capacity) =
            (struct packets){packets, batch - 1};
    return batch;
}

static bool keep_counts(struct reader *self, const struct mg_event *event)
{
    struct mg_counting_event kept = {event, .group = self->group};
    const struct mg_event_series *series = (const void *)event;
    if (event->kind == MG_EVENT_SERIES && series->shape.code >= self->code_count)
        return false;
    if (event->kind == MG_EVENT_SERIES)
        kept.label = self->code_labels[series->shape.code];
    else if (event->kind == MG_EVENT_ORDER)
        kept.time = mg_draft_time(self->clock, ((const struct mg_event_order *)event)->time_ns);
    struct mg_timeline *timeline = self->timeline;
    *MG_PUSH(timeline->counting_events, timeline->counting_event_count,
             timeline->draft->counting_event_capacity) = kept;
    return true;
}

static bool read_events(struct reader *self, struct mg_mapped_file file)
{
    static const struct {
        size_t size;
        bool (*read)(struct reader *self, const struct mg_event *event);
    } forms[MG_EVENT_KINDS] = {
        [MG_EVENT_PADDING] = {sizeof(struct mg_event), NULL},
        [MG_EVENT_CODE] = {sizeof(struct mg_event_code), read_code},
        [MG_EVENT_KERNEL] = {sizeof(struct mg_event_kernel), read_kernel},
        [MG_EVENT_COPY] = {sizeof(struct mg_event_copy), read_copy},
        [MG_EVENT_MEMORY] = {sizeof(struct mg_event_memory), read_memory},
        [MG_EVENT_CALL] = {sizeof(struct mg_event_call), read_call},
        [MG_EVENT_BATCH] = {sizeof(struct mg_event_batch), read_batch},
        [MG_EVENT_PACKETS] = {sizeof(struct mg_event_packets), read_packets},
        [MG_EVENT_TRANSFER] = {sizeof(struct mg_event_transfer), read_transfer},
        [MG_EVENT_SERIES] = {sizeof(struct mg_event_series), keep_counts},
        [MG_EVENT_INSTRUCTION] = {sizeof(struct mg_event_instruction), keep_counts},
        [MG_EVENT_LAUNCH] = {offsetof(struct mg_event_launch, demands), keep_counts},
        [MG_EVENT_ORDER] = {sizeof(struct mg_event_order), keep_counts},
    };
    size_t offset = sizeof *self->header;
    while (file.size - offset >= sizeof(struct mg_event)) {
        const struct mg_event *event = (const void *)(file.bytes + offset);
        uint32_t kind = __atomic_load_n(&event->kind, __ATOMIC_ACQUIRE);
        if (kind == MG_EVENT_NONE)
            return true;
        if (kind >= MG_EVENT_KINDS || event->size < forms[kind].size || event->size % sizeof(uint64_t) ||
            event->size > file.size - offset || (forms[kind].read && !forms[kind].read(self, event)))
            return false;
        offset += event->size;
    }
    return offset == file.size && file.size % MG_JOURNAL_BLOCK_SIZE == 0;
}

struct launch {
    uint32_t queue, slice;
    uint64_t packet;
};

static int compare_launches(const void *left, const void *right)
{
    const struct launch *a = left, *b = right;
    return MG_ORDER(a->queue, b->queue) ?: MG_ORDER(a->packet, b->packet) ?: MG_ORDER(a->slice, b->slice);
}

static size_t find_launch(const struct launch *launches, size_t count, struct launch wanted)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (compare_launches(&launches[middle], &wanted) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static void give_kernels_to_batches(struct reader *self)
{
    struct mg_timeline *timeline = self->timeline;
    MG_AUTO_FREE struct launch *launches = NULL;
    size_t count = 0, capacity = 0;
    for (size_t i = self->first_slice; self->packet_count && i < timeline->slice_count; i++) {
        const struct mg_slice *slice = &timeline->slices[i];
        const struct mg_label *label = &timeline->labels[slice->label];
        const struct mg_event_kernel *kernel = (const void *)slice->event;
        if (label->kind == MG_SLICE_KERNEL && mg_call_is_rccl_kernel(json_string_value(label->text)))
            *MG_PUSH(launches, count, capacity) = (struct launch){kernel->span.queue, i, kernel->packet};
    }
    if (!count)
        return;
    qsort(launches, count, sizeof *launches, compare_launches);

    for (size_t i = 0; i < self->packet_count; i++) {
        const struct mg_event_packets *packets = self->packets[i].event;
        struct mg_batch *batch = &timeline->draft->batches[self->packets[i].batch];
        const struct mg_slice *call = &timeline->slices[batch->slice];
        uint64_t next =
            packets->first; /* A queue's id can be used again, and its packets' numbers with it. */
        for (size_t at = find_launch(launches, count, (struct launch){packets->queue, 0, next});
             at < count && launches[at].queue == packets->queue && launches[at].packet < packets->end; at++) {
            struct mg_slice *kernel = &timeline->slices[launches[at].slice];
            if (launches[at].packet < next || kernel->start < call->start || kernel->launcher)
                continue;
            next = launches[at].packet + 1;
            kernel->launcher = json_object_get(call->details, "calls");
            *MG_PUSH(batch->kernels, batch->kernel_count, batch->kernel_capacity) = launches[at].slice;
            mg_draft_add_arrow(timeline, batch->slice, launches[at].slice, "launch");
        }
    }
}

static void end_process(struct reader *self)
{
    struct mg_timeline *timeline = self->timeline;
    const struct mg_journal_header *header = self->header;
    time_of(self, header->alive_ns);
    for (size_t i = self->first_slice; i < timeline->slice_count; i++) {
        struct mg_slice *slice = &timeline->slices[i];
        if (slice->is_unfinished && !slice->event)
            slice->end = mg_max(slice->end, self->end);
    }
    for (int32_t gpu = MG_JOURNAL_HOST; gpu < MG_MAX_GPUS; gpu++)
        if (self->held[gpu + 1] > 0)
            mg_draft_change_memory(timeline, (int32_t)header->node, gpu,
                                   (struct mg_reading){self->end + 1, -self->held[gpu + 1]});

    MG_AUTO_FREE char *program = mg_text_format("%.*s", (int)sizeof header->program, header->program);
    struct mg_slice life = {
        .start = mg_draft_time(self->clock, header->start_ns),
        .end = self->end + 1,
        .track = mg_draft_track(timeline, self->group, 0, MG_JOURNAL_HOST, "process"),
        .label = mg_draft_label(timeline, MG_SLICE_PROCESS, program),
        .details = json_pack("{s:i}", "pid", header->pid),
    };
    struct mg_timeline_draft *draft = timeline->draft;
    *MG_PUSH(draft->lives, draft->life_count, draft->life_capacity) = mg_draft_add_slice(timeline, life);
}

/* NULL, after a warning, if the file is not a journal that can be read. */
static const struct mg_journal_header *check_header(struct mg_timeline *timeline, const char *name,
                                                    struct mg_mapped_file file, struct mg_record_clock clock)
{
    const struct mg_journal_header *header = (const void *)file.bytes;
    if (file.size < sizeof *header || memcmp(header->magic, MG_JOURNAL_MAGIC, sizeof header->magic) != 0 ||
        (header->version == MG_JOURNAL_VERSION &&
         (header->node > INT32_MAX || !is_time(clock, header->start_ns) ||
          !is_time(clock, header->alive_ns))))
        mg_draft_warn(timeline, "%s is empty or damaged, so a process is missing", name);
    else if (header->version != MG_JOURNAL_VERSION)
        mg_draft_warn(timeline, "%s has version %u and this morgana reads %u, so a process is missing", name,
                      header->version, MG_JOURNAL_VERSION);
    else
        return header;
    return NULL;
}

void mg_draft_read_journal(struct mg_timeline *timeline, const char *path, struct mg_record_clock clock)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        mg_draft_warn(timeline, "cannot read %s: %m", path);
        return;
    }
    struct mg_mapped_file file = mg_mapped_file_map(descriptor);
    close(descriptor);
    struct mg_timeline_draft *draft = timeline->draft;
    *MG_PUSH(draft->journals, draft->journal_count, draft->journal_capacity) = file;
    const struct mg_journal_header *header = check_header(timeline, basename(path), file, clock);
    if (!header)
        return;

    struct reader reader = {timeline, header, clock, mg_draft_add_process(timeline, header),
                            .first_slice = timeline->slice_count};
    timeline->groups[reader.group].directory = mg_path_parent(path);
    if (!read_events(&reader, file))
        mg_draft_warn(timeline, "%s is damaged, so the later events of process %d are missing",
                      basename(path), header->pid);
    else if (header->is_cut_short)
        mg_draft_warn(timeline, "process %d had no room for its later events", header->pid);
    give_kernels_to_batches(&reader);
    end_process(&reader);

    for (size_t i = 0; i < reader.thread_count; i++)
        free(reader.threads[i].calls);
    free(reader.threads);
    free(reader.packets);
    free(reader.code_labels);
}
