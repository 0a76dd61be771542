/* What the hooks on RCCL's functions share. */
#pragma once

#include "finding/caller.h"
#include "preload/next.h"
#include "rccl/calls.h"

#define CALLER mg_caller_find(__builtin_return_address(0))
#define NONE MG_CALL_NO_VALUE

/* RCCL's own function of this name, looked up once. */
#define NEXT(function)                                                    \
    ({                                                                    \
        static _Atomic(void *) found;                                     \
        if (!found)                                                       \
            found = mg_rccl_find(__builtin_return_address(0), #function); \
        (__typeof__(function) *)found;                                    \
    })

/* ncclResult_t */
enum {
    MG_RCCL_SUCCESS = 0,
    MG_RCCL_INVALID_ARGUMENT = 4,
    MG_RCCL_INVALID_USAGE = 5,
    MG_RCCL_IN_PROGRESS = 7,
};

static inline struct mg_call mg_rccl_bare_call(enum mg_operation operation)
{
    return (struct mg_call){
        .operation = operation, .type = NONE, .reduction = NONE, .root = NONE, .count = NONE};
}

/* rccl_batch.c */

void *mg_rccl_find(const void *caller, const char *function);

/* Adds a call to the thread's batch, and fills in its communicator, rank, size and number. They stay 0 for a
 * call that RCCL makes to itself, and on a communicator whose making was not seen. */
void mg_rccl_add(void *handle, void *stream, struct mg_call *call, const void *caller);

/* These two bracket every call into RCCL. The second returns `result`. */
void mg_rccl_enter(void);
int mg_rccl_leave(int result);

/* Whether the thread is inside a hooked call, so that the caller is RCCL itself. */
bool mg_rccl_is_entered(void);

/* Launches a graph, and counts the calls that were captured in it. */
int mg_rccl_replay(int (*launch)(void *executable, void *stream), void *executable, void *stream);

/* rccl_children.c: communicators that are split or shrunk from another. */

/* RCCL will store the child's handle in `slot`: at once, at the end of the group, or from its own thread. */
void mg_children_expect(const void *parent, void *const *slot, uint64_t id, const void *caller);

/* The thread's batch has ended. */
void mg_children_settle(bool accepted);

/* The program has learned that `parent` has finished its work, and may now move a child's handle. */
void mg_children_note_ready(const void *parent);

/* The program uses a handle. If it is a child's that has yet to be joined, this joins it. */
void mg_children_recognise(void *handle);

/* rccl_gpus.c */

#define MG_RCCL_CURRENT_DEVICE INT32_MIN

/* Before RCCL sees a rank's `call` to join. `rccl` is any of its functions, and `device` is HIP's number. */
void mg_rccl_announce_gpu(const void *rccl, const struct mg_call *call, int device, const void *caller);

/* rccl_graphs.c */

/* Whether `stream` is being captured into a graph, and if so under which id. */
bool mg_rccl_is_capturing(void *stream, uint64_t *capture);
