/* Follows a thread through its groups and calls of RCCL, and finds the packets that each batch queues. */
#include "base/alloc.h"
#include "base/thread.h"
#include "gpu/gpu.h"
#include "gpu/ring.h"
#include "journal/journal.h"
#include "preload/library.h"
#include "preload/providers.h"
#include "preload/rccl_hooks.h"
#include "rccl/graphs.h"

typedef void packets_visitor(void *context, uint32_t queue, uint64_t first, uint64_t end);

static MG_THREAD_LOCAL struct {
    unsigned depth; /* Of calls in RCCL, which makes some of them out of others. */
    unsigned open_groups;
    struct mg_queue_marks *before; /* The queues as the batch found them. */
} thread;

/* Later functions are looked for beside the first. A caller says nothing of the library if it is ctypes, or
 * if RCCL has jumped from one hooked function to another. */
void *mg_rccl_find(const void *caller, const char *function)
{
    static _Atomic(void *) last_found;
    const void *neighbour = last_found;
    void *found = mg_library_find_next(neighbour ? neighbour : caller, function, MG_LIBRARY_RCCL);
    last_found = found;
    return found;
}

static void visit_new_packets(const struct mg_queue_marks *before, packets_visitor *visit, void *context)
{
    struct mg_queue_marks after;
    mg_gpu_mark_queues(&after);
    for (const struct mg_queue_mark *queue = after.queues; queue < after.queues + after.count; queue++) {
        uint64_t first = 0;
        for (unsigned i = 0; i < before->count; i++)
            if (before->queues[i].id == queue->id)
                first = before->queues[i].packets;
        if (queue->packets > first)
            visit(context, queue->id, first, queue->packets);
    }
}

static void note_packets(void *unused MG_UNUSED, uint32_t queue, uint64_t first, uint64_t end)
{
    mg_calls_note_packets(MG_CALLS_ALL_PARTS, queue, first, end);
    mg_journal_note_packets(queue, first, end);
}

static void settle(bool accepted)
{
    mg_calls_settle(accepted);
    mg_journal_end_batch(accepted);
    mg_children_settle(accepted);
}

static bool is_traced(const struct mg_host_call *made)
{
    return !made->is_captured && made->call.operation <= MG_CALL_JOIN;
}

void mg_rccl_add(void *handle, void *stream, struct mg_call *call, const void *caller)
{
    if (thread.depth)
        return;
    mg_children_recognise(handle);
    if (call->operation != MG_CALL_JOIN && !mg_calls_identify(handle, call))
        return;
    struct mg_host_call made = {*call, handle, .caller = caller};
    made.is_captured = mg_rccl_is_capturing(stream, &made.capture);
    mg_calls_add(&made);
    if (is_traced(&made))
        mg_journal_note_call(&made.call);
    *call = made.call;
}

void mg_rccl_enter(void)
{
    if (!thread.depth++ && !thread.open_groups) {
        mg_calls_submit();
        mg_journal_begin_batch();
        mg_gpu_mark_queues(thread.before = mg_alloc(sizeof *thread.before));
    }
}

int mg_rccl_leave(int result)
{
    if (--thread.depth || thread.open_groups)
        return result;
    visit_new_packets(thread.before, note_packets, NULL);
    free(thread.before);
    /* A bad call makes its whole group fail. One that fails otherwise, as when a peer has gone, was made. */
    settle(result != MG_RCCL_INVALID_ARGUMENT && result != MG_RCCL_INVALID_USAGE);
    return result;
}

bool mg_rccl_is_entered(void)
{
    return thread.depth;
}

MG_EXPORT int ncclGroupStart(void)
{
    thread.open_groups += !thread.depth;
    return NEXT(ncclGroupStart)();
}

MG_EXPORT int ncclGroupEnd(void)
{
    thread.open_groups -= !thread.depth && thread.open_groups;
    mg_rccl_enter();
    return mg_rccl_leave(NEXT(ncclGroupEnd)());
}

/* It ends a group without running it. */
MG_EXPORT int ncclGroupSimulateEnd(void *information)
{
    thread.open_groups -= !thread.depth && thread.open_groups;
    if (!thread.depth && !thread.open_groups)
        settle(false);
    return NEXT(ncclGroupSimulateEnd)(information);
}

/* Replays */

struct replay {
    struct mg_host_call *calls;
    size_t call_count;
    struct kernel {
        uint32_t queue;
        uint64_t packet;
    } * kernels; /* RCCL's. */
    size_t kernel_count, kernel_capacity;
};

/* Leaves out the calls on communicators that have since been destroyed. */
static void add_replayed_calls(struct replay *replay)
{
    size_t kept = 0;
    for (size_t i = 0; i < replay->call_count; i++) {
        struct mg_call now;
        if (mg_calls_identify(replay->calls[i].handle, &now) &&
            now.communicator == replay->calls[i].call.communicator) {
            replay->calls[kept] = replay->calls[i];
            mg_calls_add(&replay->calls[kept++]);
        }
    }
    replay->call_count = kept;
}

static void add_kernel(void *context, uint32_t queue, uint64_t packet)
{
    struct replay *replay = context;
    replay->kernels = mg_alloc_grow(replay->kernels, &replay->kernel_capacity, replay->kernel_count + 1,
                                    sizeof *replay->kernels);
    replay->kernels[replay->kernel_count++] = (struct kernel){queue, packet};
}

static void add_kernels(void *replay, uint32_t queue, uint64_t first, uint64_t end)
{
    mg_ring_list_rccl_kernels(queue, first, end, add_kernel, replay);
}

static void note_part(const struct replay *replay, uint32_t part, const struct kernel *kernels, size_t count)
{
    for (size_t i = 0; mg_journal_is_open && i < replay->call_count; i++)
        if (is_traced(&replay->calls[i]) && (part == MG_CALLS_ALL_PARTS || replay->calls[i].part == part))
            mg_journal_note_call(&replay->calls[i].call);
    mg_journal_begin_batch();
    for (const struct kernel *kernel = kernels; kernel < kernels + count; kernel++) {
        mg_calls_note_packets(part, kernel->queue, kernel->packet, kernel->packet + 1);
        mg_journal_note_packets(kernel->queue, kernel->packet, kernel->packet + 1);
    }
    mg_journal_end_batch(true);
}

/* A captured batch is usually one kernel, and one queue keeps their order. Otherwise there is no telling
 * which kernel is whose, and each is taken to serve all the calls. */
static void pair_calls_with_kernels(const struct replay *replay)
{
    uint32_t parts = replay->calls[replay->call_count - 1].part + 1;
    if (replay->kernel_count != parts || replay->kernels[0].queue != replay->kernels[parts - 1].queue) {
        note_part(replay, MG_CALLS_ALL_PARTS, replay->kernels, replay->kernel_count);
        return;
    }
    for (uint32_t part = 0; part < parts; part++)
        note_part(replay, part, &replay->kernels[part], 1);
}

int mg_rccl_replay(int (*launch)(void *executable, void *stream), void *executable, void *stream)
{
    struct replay replay = {0};
    MG_AUTO_FREE struct mg_host_call *calls = replay.calls = mg_graphs_list(executable, &replay.call_count);
    add_replayed_calls(&replay);
    /* In an open group, the calls are submitted at its end. */
    if (!replay.call_count || thread.depth || thread.open_groups)
        return launch(executable, stream);

    struct mg_queue_marks before;
    mg_calls_submit();
    mg_gpu_mark_queues(&before);
    int status = launch(executable, stream);
    if (!status) {
        visit_new_packets(&before, add_kernels, &replay);
        pair_calls_with_kernels(&replay);
        free(replay.kernels);
    }
    mg_calls_settle(!status);
    return status;
}
