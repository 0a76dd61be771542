/* Hooks HIP's graphs, to follow the calls of RCCL from their capture to each replay. It changes no call. */
#include "preload/library.h"
#include "preload/rccl_hooks.h"
#include "rccl/graphs.h"

#define HIP(function) MG_LIBRARY_NEXT(function, MG_LIBRARY_HIP)

enum {
    STREAM_LEGACY = 1,
    STREAM_PER_THREAD = 2,
    CAPTURE_ACTIVE = 1,
};

int hipStreamGetCaptureInfo_v2(void *stream, int *status, uint64_t *id, void **graph, void *nodes,
                               size_t *node_count);

/* RCCL asks the same of every stream. The default stream cannot be captured, and to ask about it can fail. */
bool mg_rccl_is_capturing(void *stream, uint64_t *capture)
{
    int status;
    return (uintptr_t)stream > STREAM_LEGACY &&
           !HIP(hipStreamGetCaptureInfo_v2)(stream, &status, capture, NULL, NULL, NULL) &&
           status == CAPTURE_ACTIVE;
}

/* `captured` is `stream`, unless that stands for the thread's own. */
static int end_capture(int (*end)(void *stream, void **graph), void *stream, void *captured, void **graph)
{
    uint64_t capture;
    bool may_have_calls = mg_graphs_are_in_use() && mg_rccl_is_capturing(captured, &capture);
    int status = end(stream, graph);
    if (may_have_calls)
        mg_graphs_end_capture(capture, !status && graph ? *graph : NULL);
    return status;
}

MG_EXPORT int hipStreamEndCapture(void *stream, void **graph)
{
    return end_capture(HIP(hipStreamEndCapture), stream, stream, graph);
}

MG_EXPORT int hipStreamEndCapture_spt(void *stream, void **graph)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return end_capture(HIP(hipStreamEndCapture_spt), stream, stream ?: (void *)STREAM_PER_THREAD, graph);
}

static int inherit(int status, void *const *heir, const void *graph)
{
    if (!status) {
        mg_graphs_forget(*heir);
        mg_graphs_append(*heir, graph);
    }
    return status;
}

MG_EXPORT int hipGraphClone(void **clone, void *graph)
{
    return inherit(HIP(hipGraphClone)(clone, graph), clone, graph);
}

MG_EXPORT int hipGraphAddChildGraphNode(void **node, void *graph, void *dependencies, size_t count,
                                        void *child)
{
    int status = HIP(hipGraphAddChildGraphNode)(node, graph, dependencies, count, child);
    if (!status)
        mg_graphs_append(graph, child);
    return status;
}

MG_EXPORT int hipGraphInstantiate(void **executable, void *graph, void *bad_node, char *log, size_t log_size)
{
    return inherit(HIP(hipGraphInstantiate)(executable, graph, bad_node, log, log_size), executable, graph);
}

MG_EXPORT int hipGraphInstantiateWithFlags(void **executable, void *graph, uint64_t flags)
{
    return inherit(HIP(hipGraphInstantiateWithFlags)(executable, graph, flags), executable, graph);
}

MG_EXPORT int hipGraphInstantiateWithParams(void **executable, void *graph, void *parameters)
{
    return inherit(HIP(hipGraphInstantiateWithParams)(executable, graph, parameters), executable, graph);
}

MG_EXPORT int hipGraphExecUpdate(void *executable, void *graph, void *bad_node, void *result)
{
    return inherit(HIP(hipGraphExecUpdate)(executable, graph, bad_node, result), &executable, graph);
}

MG_EXPORT int hipGraphLaunch(void *executable, void *stream)
{
    return mg_rccl_replay(HIP(hipGraphLaunch), executable, stream);
}

MG_EXPORT int hipGraphLaunch_spt(void *executable, void *stream)
{
    return mg_rccl_replay(HIP(hipGraphLaunch_spt), executable, stream);
}

/* These forget first, since another thread may get the same handle as soon as it is free. */

MG_EXPORT int hipGraphDestroy(void *graph)
{
    mg_graphs_forget(graph);
    return HIP(hipGraphDestroy)(graph);
}

MG_EXPORT int hipGraphExecDestroy(void *executable)
{
    mg_graphs_forget(executable);
    return HIP(hipGraphExecDestroy)(executable);
}
