/* Stands in front of RCCL's public functions, and tells rccl/calls.h of each. It changes no call.
 *
 * RCCL's profiler interface would not do: it leaves out the reduction operator, and calls that never launch.
 */
#include "base/alloc.h"
#include "base/hash.h"
#include "base/thread.h"
#include "finding/caller.h"
#include "gpu/gpu.h"
#include "journal/journal.h"
#include "preload/library.h"
#include "preload/next.h"
#include "rccl/calls.h"

#define NEXT(function) MG_LIBRARY_NEXT(function, "librccl")
#define CALLER mg_caller_find(__builtin_return_address(0))
#define NONE MG_CALL_NO_VALUE

enum {
    SUCCESS = 0,
    INVALID_ARGUMENT = 4,
    INVALID_USAGE = 5,
    IN_PROGRESS = 7,
};

struct unique_id {
    uint64_t words[16];
};

int ncclCommCount(void *communicator, int *count);
int ncclCommUserRank(void *communicator, int *rank);

static MG_THREAD_LOCAL struct {
    unsigned depth; /* Of calls in RCCL, which makes some of them out of others. */
    unsigned open_groups;
    struct mg_queue_marks *before; /* The queues as the batch found them. */
} thread;

static void settle(int result)
{
    struct mg_queue_marks after;
    mg_gpu_mark_queues(&after);
    for (const struct mg_queue_mark *queue = after.queues; queue < after.queues + after.count; queue++) {
        uint64_t first = 0;
        for (unsigned i = 0; i < thread.before->count; i++)
            if (thread.before->queues[i].id == queue->id)
                first = thread.before->queues[i].packets;
        if (queue->packets > first) {
            mg_calls_note_packets(queue->id, first, queue->packets);
            mg_journal_note_packets(queue->id, first, queue->packets);
        }
    }
    free(thread.before);
    /* A call that fails in any other way, as when a peer has gone, was still made. */
    bool accepted = result != INVALID_ARGUMENT && result != INVALID_USAGE;
    mg_calls_settle(accepted);
    mg_journal_end_batch(accepted);
}

static void add(const void *handle, struct mg_call *call, const void *caller)
{
    if (!thread.depth && (call->operation == MG_CALL_JOIN || mg_calls_identify(handle, call))) {
        mg_calls_add(handle, call, caller);
        mg_journal_note_call(call);
    }
}

/* These two bracket every call into RCCL. A call that fails in a group makes the whole group fail. */
static void enter_rccl(void)
{
    if (!thread.depth++ && !thread.open_groups) {
        mg_calls_submit();
        mg_journal_begin_batch();
        mg_gpu_mark_queues(thread.before = mg_alloc(sizeof *thread.before));
    }
}

static int leave(int result)
{
    if (!--thread.depth && !thread.open_groups)
        settle(result);
    return result;
}

static void enter(const void *handle, struct mg_call *call, const void *caller)
{
    add(handle, call, caller);
    enter_rccl();
}

static void enter_operation(const void *handle, enum mg_operation operation, int64_t count, int type,
                            int reduction, int root, const void *caller)
{
    struct mg_call call = {.operation = operation,
                           .type = type,
                           .reduction = reduction < MG_CALL_OWN_REDUCTION ? reduction : MG_CALL_OWN_REDUCTION,
                           .root = root,
                           .count = count};
    enter(handle, &call, caller);
}

MG_EXPORT int ncclGroupStart(void)
{
    thread.open_groups += !thread.depth;
    return NEXT(ncclGroupStart)();
}

MG_EXPORT int ncclGroupEnd(void)
{
    thread.open_groups -= !thread.depth && thread.open_groups;
    enter_rccl();
    return leave(NEXT(ncclGroupEnd)());
}

/* It ends a group without running it. */
MG_EXPORT int ncclGroupSimulateEnd(void *information)
{
    thread.open_groups -= !thread.depth && thread.open_groups;
    if (!thread.depth && !thread.open_groups) {
        mg_calls_settle(false);
        mg_journal_end_batch(false);
    }
    return NEXT(ncclGroupSimulateEnd)(information);
}

/* Communicators */

static struct mg_call enter_join(const struct unique_id *id, int size, int rank, const void *caller)
{
    struct mg_call call = {0, (uint32_t)rank, (uint32_t)size, MG_CALL_JOIN, NONE, NONE, NONE, NONE, 0};
    for (size_t i = 0; id && i < MG_COUNT(id->words); i++)
        call.communicator = mg_hash_mix(call.communicator, id->words[i]);
    enter(NULL, &call, caller);
    return call;
}

static int leave_join(int result, void *const *handle, const struct mg_call *call, const void *caller)
{
    if ((result == SUCCESS || result == IN_PROGRESS) && *handle)
        mg_calls_join(*handle, call, caller);
    return leave(result);
}

MG_EXPORT int ncclCommInitRank(void **handle, int size, struct unique_id id, int rank)
{
    struct mg_call call = enter_join(&id, size, rank, CALLER);
    return leave_join(NEXT(ncclCommInitRank)(handle, size, id, rank), handle, &call, CALLER);
}

MG_EXPORT int ncclCommInitRankConfig(void **handle, int size, struct unique_id id, int rank, void *config)
{
    struct mg_call call = enter_join(&id, size, rank, CALLER);
    return leave_join(NEXT(ncclCommInitRankConfig)(handle, size, id, rank, config), handle, &call, CALLER);
}

MG_EXPORT int ncclCommInitRankScalable(void **handle, int size, int rank, int id_count, struct unique_id *ids,
                                       void *config)
{
    struct mg_call call = enter_join(id_count > 0 ? ids : NULL, size, rank, CALLER);
    return leave_join(NEXT(ncclCommInitRankScalable)(handle, size, rank, id_count, ids, config), handle,
                      &call, CALLER);
}

MG_EXPORT int ncclCommInitAll(void **handles, int count, const int *devices)
{
    static _Atomic uint64_t made;
    thread.depth++;
    int result = NEXT(ncclCommInitAll)(handles, count, devices);
    thread.depth--;
    struct mg_call call = {mg_hash_mix((uint64_t)getpid(), ++made), .size = (uint32_t)count};
    for (; result == SUCCESS && call.rank < call.size; call.rank++)
        mg_calls_join(handles[call.rank], &call, CALLER);
    return result;
}

/* Only RCCL knows the ranks of a communicator that is made from another, and only once it is ready. */
static void join_derived(void *handle, uint64_t communicator, const void *caller)
{
    int rank, size;
    if (handle && NEXT(ncclCommUserRank)(handle, &rank) == SUCCESS &&
        NEXT(ncclCommCount)(handle, &size) == SUCCESS)
        mg_calls_join(handle, &(struct mg_call){communicator, (uint32_t)rank, .size = (uint32_t)size},
                      caller);
}

MG_EXPORT int ncclCommSplit(void *parent, int color, int key, void **handle, void *config)
{
    struct mg_call call = {0, 0, 0, MG_CALL_SPLIT, NONE, NONE, NONE, NONE, 0};
    enter(parent, &call, CALLER);
    int result = leave(NEXT(ncclCommSplit)(parent, color, key, handle, config));
    if (result == SUCCESS && call.number && !thread.open_groups)
        join_derived(*handle, mg_hash_mix(mg_hash_mix(call.communicator, call.number), (uint64_t)color),
                     CALLER);
    return result;
}

MG_EXPORT int ncclCommShrink(void *parent, int *excluded, int count, void **handle, void *config, int flags)
{
    struct mg_call call = {0};
    bool is_known = mg_calls_identify(parent, &call);
    int result = NEXT(ncclCommShrink)(parent, excluded, count, handle, config, flags);
    if (result == SUCCESS && is_known && !thread.open_groups) {
        uint64_t left_out = 0;
        for (int i = 0; i < count; i++)
            left_out += mg_hash_mix(0, (uint64_t)excluded[i]);
        join_derived(*handle, mg_hash_mix(call.communicator, left_out), CALLER);
    }
    return result;
}

MG_EXPORT int ncclCommDestroy(void *handle)
{
    mg_calls_leave(handle, false);
    return NEXT(ncclCommDestroy)(handle);
}

MG_EXPORT int ncclCommAbort(void *handle)
{
    mg_calls_leave(handle, true);
    return NEXT(ncclCommAbort)(handle);
}

/* Collectives and transfers */

MG_EXPORT int ncclAllGather(const void *from, void *to, size_t count, int type, void *handle, void *stream)
{
    enter_operation(handle, MG_CALL_ALL_GATHER, (int64_t)count, type, NONE, NONE, CALLER);
    return leave(NEXT(ncclAllGather)(from, to, count, type, handle, stream));
}

MG_EXPORT int ncclAllReduce(const void *from, void *to, size_t count, int type, int reduction, void *handle,
                            void *stream)
{
    enter_operation(handle, MG_CALL_ALL_REDUCE, (int64_t)count, type, reduction, NONE, CALLER);
    return leave(NEXT(ncclAllReduce)(from, to, count, type, reduction, handle, stream));
}

MG_EXPORT int ncclAllReduceWithBias(const void *from, void *to, size_t count, int type, int reduction,
                                    void *handle, void *stream, const void *bias)
{
    enter_operation(handle, MG_CALL_ALL_REDUCE, (int64_t)count, type, reduction, NONE, CALLER);
    return leave(NEXT(ncclAllReduceWithBias)(from, to, count, type, reduction, handle, stream, bias));
}

MG_EXPORT int ncclAllToAll(const void *from, void *to, size_t count, int type, void *handle, void *stream)
{
    enter_operation(handle, MG_CALL_ALL_TO_ALL, (int64_t)count, type, NONE, NONE, CALLER);
    return leave(NEXT(ncclAllToAll)(from, to, count, type, handle, stream));
}

/* Its counts are compared pair by pair, as those of the transfers that it is made of. */
MG_EXPORT int ncclAllToAllv(const void *from, const size_t *send_counts, const size_t *send_offsets, void *to,
                            const size_t *receive_counts, const size_t *receive_offsets, int type,
                            void *handle, void *stream)
{
    struct mg_call call = {0, 0, 0, MG_CALL_ALL_TO_ALL_V, type, NONE, NONE, NONE, 0};
    add(handle, &call, CALLER);
    for (uint32_t peer = 0; send_counts && receive_counts && peer < call.size; peer++) {
        struct mg_call transfer = {
            0, 0, 0, MG_CALL_SEND, type, NONE, (int32_t)peer, (int64_t)send_counts[peer], 0};
        add(handle, &transfer, CALLER);
        transfer.operation = MG_CALL_RECEIVE;
        transfer.count = (int64_t)receive_counts[peer];
        add(handle, &transfer, CALLER);
    }
    enter_rccl();
    return leave(NEXT(ncclAllToAllv)(from, send_counts, send_offsets, to, receive_counts, receive_offsets,
                                     type, handle, stream));
}

MG_EXPORT int ncclBcast(void *data, size_t count, int type, int root, void *handle, void *stream)
{
    enter_operation(handle, MG_CALL_BROADCAST, (int64_t)count, type, NONE, root, CALLER);
    return leave(NEXT(ncclBcast)(data, count, type, root, handle, stream));
}

MG_EXPORT int ncclBroadcast(const void *from, void *to, size_t count, int type, int root, void *handle,
                            void *stream)
{
    enter_operation(handle, MG_CALL_BROADCAST, (int64_t)count, type, NONE, root, CALLER);
    return leave(NEXT(ncclBroadcast)(from, to, count, type, root, handle, stream));
}

MG_EXPORT int ncclGather(const void *from, void *to, size_t count, int type, int root, void *handle,
                         void *stream)
{
    enter_operation(handle, MG_CALL_GATHER, (int64_t)count, type, NONE, root, CALLER);
    return leave(NEXT(ncclGather)(from, to, count, type, root, handle, stream));
}

MG_EXPORT int ncclReduce(const void *from, void *to, size_t count, int type, int reduction, int root,
                         void *handle, void *stream)
{
    enter_operation(handle, MG_CALL_REDUCE, (int64_t)count, type, reduction, root, CALLER);
    return leave(NEXT(ncclReduce)(from, to, count, type, reduction, root, handle, stream));
}

MG_EXPORT int ncclReduceScatter(const void *from, void *to, size_t count, int type, int reduction,
                                void *handle, void *stream)
{
    enter_operation(handle, MG_CALL_REDUCE_SCATTER, (int64_t)count, type, reduction, NONE, CALLER);
    return leave(NEXT(ncclReduceScatter)(from, to, count, type, reduction, handle, stream));
}

MG_EXPORT int ncclScatter(const void *from, void *to, size_t count, int type, int root, void *handle,
                          void *stream)
{
    enter_operation(handle, MG_CALL_SCATTER, (int64_t)count, type, NONE, root, CALLER);
    return leave(NEXT(ncclScatter)(from, to, count, type, root, handle, stream));
}

MG_EXPORT int ncclSend(const void *from, size_t count, int type, int peer, void *handle, void *stream)
{
    enter_operation(handle, MG_CALL_SEND, (int64_t)count, type, NONE, peer, CALLER);
    return leave(NEXT(ncclSend)(from, count, type, peer, handle, stream));
}

MG_EXPORT int ncclRecv(void *to, size_t count, int type, int peer, void *handle, void *stream)
{
    enter_operation(handle, MG_CALL_RECEIVE, (int64_t)count, type, NONE, peer, CALLER);
    return leave(NEXT(ncclRecv)(to, count, type, peer, handle, stream));
}
