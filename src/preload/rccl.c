/* Hooks RCCL's collectives and transfers. It changes no call.
 *
 * RCCL offers two other ways in, and neither would do. Its dispatch table is given out only by builds that
 * have rocprofiler-register, which Debian's lacks, and leaves out ncclCommInitRankScalable. Its profiler
 * plugins are not told the reduction operator, and a process can have only one. */
#include "preload/rccl_hooks.h"

static void enter(void *handle, void *stream, enum mg_operation operation, int64_t count, int type,
                  int reduction, int root, const void *caller)
{
    struct mg_call call = {.operation = operation,
                           .type = type,
                           .reduction = reduction < MG_CALL_OWN_REDUCTION ? reduction : MG_CALL_OWN_REDUCTION,
                           .root = root,
                           .count = count};
    mg_rccl_add(handle, stream, &call, caller);
    mg_rccl_enter();
}

/* The counts of ncclAllToAllv are compared pair by pair, as those of the transfers that it is made of. */
static void enter_exchange(void *handle, void *stream, const size_t *send_counts,
                           const size_t *receive_counts, int type, const void *caller)
{
    struct mg_call call = mg_rccl_bare_call(MG_CALL_ALL_TO_ALL_V);
    call.type = type;
    mg_rccl_add(handle, stream, &call, caller);
    for (uint32_t peer = 0; send_counts && receive_counts && peer < call.size; peer++) {
        struct mg_call transfer = {.operation = MG_CALL_SEND,
                                   .type = type,
                                   .reduction = NONE,
                                   .root = (int32_t)peer,
                                   .count = (int64_t)send_counts[peer]};
        mg_rccl_add(handle, stream, &transfer, caller);
        transfer.operation = MG_CALL_RECEIVE;
        transfer.count = (int64_t)receive_counts[peer];
        mg_rccl_add(handle, stream, &transfer, caller);
    }
    mg_rccl_enter();
}

MG_EXPORT int ncclAllGather(const void *from, void *to, size_t count, int type, void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_ALL_GATHER, (int64_t)count, type, NONE, NONE, CALLER);
    return mg_rccl_leave(NEXT(ncclAllGather)(from, to, count, type, handle, stream));
}

MG_EXPORT int ncclAllReduce(const void *from, void *to, size_t count, int type, int reduction, void *handle,
                            void *stream)
{
    enter(handle, stream, MG_CALL_ALL_REDUCE, (int64_t)count, type, reduction, NONE, CALLER);
    return mg_rccl_leave(NEXT(ncclAllReduce)(from, to, count, type, reduction, handle, stream));
}

MG_EXPORT int ncclAllReduceWithBias(const void *from, void *to, size_t count, int type, int reduction,
                                    void *handle, void *stream, const void *bias)
{
    enter(handle, stream, MG_CALL_ALL_REDUCE, (int64_t)count, type, reduction, NONE, CALLER);
    return mg_rccl_leave(NEXT(ncclAllReduceWithBias)(from, to, count, type, reduction, handle, stream, bias));
}

MG_EXPORT int ncclAllToAll(const void *from, void *to, size_t count, int type, void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_ALL_TO_ALL, (int64_t)count, type, NONE, NONE, CALLER);
    return mg_rccl_leave(NEXT(ncclAllToAll)(from, to, count, type, handle, stream));
}

/* RCCL 2.28 changed the spelling of ncclAllToAll and ncclAllToAllv, and keeps the old names too. */
MG_EXPORT int ncclAlltoAll(const void *from, void *to, size_t count, int type, void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_ALL_TO_ALL, (int64_t)count, type, NONE, NONE, CALLER);
    return mg_rccl_leave(NEXT(ncclAlltoAll)(from, to, count, type, handle, stream));
}

MG_EXPORT int ncclAlltoAllv(const void *from, const size_t *send_counts, const size_t *send_offsets, void *to,
                            const size_t *receive_counts, const size_t *receive_offsets, int type,
                            void *handle, void *stream)
{
    enter_exchange(handle, stream, send_counts, receive_counts, type, CALLER);
    return mg_rccl_leave(NEXT(ncclAlltoAllv)(from, send_counts, send_offsets, to, receive_counts,
                                             receive_offsets, type, handle, stream));
}

MG_EXPORT int ncclAllToAllv(const void *from, const size_t *send_counts, const size_t *send_offsets, void *to,
                            const size_t *receive_counts, const size_t *receive_offsets, int type,
                            void *handle, void *stream)
{
    enter_exchange(handle, stream, send_counts, receive_counts, type, CALLER);
    return mg_rccl_leave(NEXT(ncclAllToAllv)(from, send_counts, send_offsets, to, receive_counts,
                                             receive_offsets, type, handle, stream));
}

MG_EXPORT int ncclBcast(void *data, size_t count, int type, int root, void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_BROADCAST, (int64_t)count, type, NONE, root, CALLER);
    return mg_rccl_leave(NEXT(ncclBcast)(data, count, type, root, handle, stream));
}

MG_EXPORT int ncclBroadcast(const void *from, void *to, size_t count, int type, int root, void *handle,
                            void *stream)
{
    enter(handle, stream, MG_CALL_BROADCAST, (int64_t)count, type, NONE, root, CALLER);
    return mg_rccl_leave(NEXT(ncclBroadcast)(from, to, count, type, root, handle, stream));
}

MG_EXPORT int ncclGather(const void *from, void *to, size_t count, int type, int root, void *handle,
                         void *stream)
{
    enter(handle, stream, MG_CALL_GATHER, (int64_t)count, type, NONE, root, CALLER);
    return mg_rccl_leave(NEXT(ncclGather)(from, to, count, type, root, handle, stream));
}

MG_EXPORT int ncclReduce(const void *from, void *to, size_t count, int type, int reduction, int root,
                         void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_REDUCE, (int64_t)count, type, reduction, root, CALLER);
    return mg_rccl_leave(NEXT(ncclReduce)(from, to, count, type, reduction, root, handle, stream));
}

MG_EXPORT int ncclReduceScatter(const void *from, void *to, size_t count, int type, int reduction,
                                void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_REDUCE_SCATTER, (int64_t)count, type, reduction, NONE, CALLER);
    return mg_rccl_leave(NEXT(ncclReduceScatter)(from, to, count, type, reduction, handle, stream));
}

MG_EXPORT int ncclScatter(const void *from, void *to, size_t count, int type, int root, void *handle,
                          void *stream)
{
    enter(handle, stream, MG_CALL_SCATTER, (int64_t)count, type, NONE, root, CALLER);
    return mg_rccl_leave(NEXT(ncclScatter)(from, to, count, type, root, handle, stream));
}

MG_EXPORT int ncclSend(const void *from, size_t count, int type, int peer, void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_SEND, (int64_t)count, type, NONE, peer, CALLER);
    return mg_rccl_leave(NEXT(ncclSend)(from, count, type, peer, handle, stream));
}

MG_EXPORT int ncclRecv(void *to, size_t count, int type, int peer, void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_RECEIVE, (int64_t)count, type, NONE, peer, CALLER);
    return mg_rccl_leave(NEXT(ncclRecv)(to, count, type, peer, handle, stream));
}

/* One-sided transfers */

MG_EXPORT int ncclPutSignal(const void *from, size_t count, int type, int peer, void *window, size_t offset,
                            int signal, int context, unsigned flags, void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_PUT_SIGNAL, (int64_t)count, type, NONE, peer, CALLER);
    return mg_rccl_leave(
        NEXT(ncclPutSignal)(from, count, type, peer, window, offset, signal, context, flags, handle, stream));
}

MG_EXPORT int ncclSignal(int peer, int signal, int context, unsigned flags, void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_SIGNAL, NONE, NONE, NONE, peer, CALLER);
    return mg_rccl_leave(NEXT(ncclSignal)(peer, signal, context, flags, handle, stream));
}

MG_EXPORT int ncclWaitSignal(int count, void *signals, void *handle, void *stream)
{
    enter(handle, stream, MG_CALL_WAIT_SIGNAL, NONE, NONE, NONE, NONE, CALLER);
    return mg_rccl_leave(NEXT(ncclWaitSignal)(count, signals, handle, stream));
}
