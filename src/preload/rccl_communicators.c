/* Hooks the functions of RCCL that make, change and end communicators. It changes no call. */
#include <stdatomic.h>

#include "base/hash.h"
#include "base/macros.h"
#include "link/polls.h"
#include "preload/imports.h"
#include "preload/rccl_hooks.h"
#include "quirks/job_wait.h"
#include "quirks/sparse_table.h"

enum {
    SPLIT_NO_COLOR = -1,
    SHRINK_ABORT = 1,
};

struct unique_id {
    uint64_t words[16];
};

static uint64_t hash_of(const struct unique_id *id)
{
    uint64_t hash = 0;
    for (size_t i = 0; id && i < MG_COUNT(id->words); i++)
        hash = mg_hash_mix(hash, id->words[i]);
    return hash;
}

static struct mg_call enter(void *handle, enum mg_operation operation, const void *caller)
{
    struct mg_call call = mg_rccl_bare_call(operation);
    mg_rccl_add(handle, NULL, &call, caller);
    mg_rccl_enter();
    return call;
}

static struct mg_call join_call(uint64_t id, int size, int rank)
{
    struct mg_call call = mg_rccl_bare_call(MG_CALL_JOIN);
    call.communicator = id;
    call.rank = (uint32_t)rank;
    call.size = (uint32_t)size;
    return call;
}

static void apply_quirks(const void *rccl)
{
    static const struct mg_import imports[] = {
        {"memset", mg_sparse_table_memset}, {"memcpy", mg_sparse_table_memcpy},
        {"recv", mg_sparse_table_recv},     {"send", mg_sparse_table_send},
        {"usleep", mg_job_wait_usleep},
    };
    static atomic_flag done = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&done))
        mg_imports_replace(rccl, imports, MG_COUNT(imports));
}

static struct mg_call enter_join(const void *rccl, uint64_t id, int size, int rank, const void *caller)
{
    struct mg_call call = join_call(id, size, rank);
    apply_quirks(rccl);
    mg_rccl_announce_gpu(rccl, &call, MG_RCCL_CURRENT_DEVICE, caller);
    mg_rccl_add(NULL, NULL, &call, caller);
    mg_rccl_enter();
    return call;
}

static bool has_begun(int result)
{
    return result == MG_RCCL_SUCCESS || result == MG_RCCL_IN_PROGRESS;
}

static int leave_join(int result, void *const *handle, const struct mg_call *call, const void *caller)
{
    if (has_begun(result) && *handle)
        mg_calls_join(*handle, call, caller);
    return mg_rccl_leave(result);
}

MG_EXPORT int ncclCommInitRank(void **handle, int size, struct unique_id id, int rank)
{
    struct mg_call call = enter_join(NEXT(ncclCommInitRank), hash_of(&id), size, rank, CALLER);
    return leave_join(NEXT(ncclCommInitRank)(handle, size, id, rank), handle, &call, CALLER);
}

MG_EXPORT int ncclCommInitRankConfig(void **handle, int size, struct unique_id id, int rank, void *config)
{
    struct mg_call call = enter_join(NEXT(ncclCommInitRankConfig), hash_of(&id), size, rank, CALLER);
    return leave_join(NEXT(ncclCommInitRankConfig)(handle, size, id, rank, config), handle, &call, CALLER);
}

MG_EXPORT int ncclCommInitRankScalable(void **handle, int size, int rank, int id_count, struct unique_id *ids,
                                       void *config)
{
    struct mg_call call =
        enter_join(NEXT(ncclCommInitRankScalable), hash_of(id_count > 0 ? ids : NULL), size, rank, CALLER);
    return leave_join(NEXT(ncclCommInitRankScalable)(handle, size, rank, id_count, ids, config), handle,
                      &call, CALLER);
}

MG_EXPORT int ncclCommInitAll(void **handles, int count, const int *devices)
{
    static _Atomic uint64_t made;
    uint64_t id = mg_hash_mix((uint64_t)getpid(), ++made);
    apply_quirks(NEXT(ncclCommInitAll));
    for (int rank = 0; devices && rank < count; rank++) {
        struct mg_call join = join_call(id, count, rank);
        mg_rccl_announce_gpu(NEXT(ncclCommInitAll), &join, devices[rank], CALLER);
    }
    mg_rccl_enter();
    int result = mg_rccl_leave(NEXT(ncclCommInitAll)(handles, count, devices));
    struct mg_call call = {id, .size = (uint32_t)count};
    for (; result == MG_RCCL_SUCCESS && call.rank < call.size; call.rank++)
        mg_calls_join(handles[call.rank], &call, CALLER);
    return result;
}

/* Only the rank that makes the id for a growth knows both it and the parent. */
MG_EXPORT int ncclCommGetUniqueId(void *parent, struct unique_id *id)
{
    int result = NEXT(ncclCommGetUniqueId)(parent, id);
    mg_children_recognise(parent);
    if (result == MG_RCCL_SUCCESS)
        mg_calls_announce_growth(parent, hash_of(id));
    return result;
}

/* The parent's ranks keep their numbers, and need not have the id. A new rank has no parent. */
MG_EXPORT int ncclCommGrow(void *parent, int size, const struct unique_id *id, int rank, void **handle,
                           void *config)
{
    struct mg_call old = {0};
    mg_children_recognise(parent);
    struct mg_call call =
        mg_calls_identify(parent, &old)
            ? enter_join(NEXT(ncclCommGrow), mg_calls_grow(parent), size, (int)old.rank, CALLER)
            : enter_join(NEXT(ncclCommGrow), hash_of(id), size, rank, CALLER);
    return leave_join(NEXT(ncclCommGrow)(parent, size, id, rank, handle, config), handle, &call, CALLER);
}

MG_EXPORT int ncclCommSplit(void *parent, int color, int key, void **handle, void *config)
{
    struct mg_call call = enter(parent, MG_CALL_SPLIT, CALLER);
    int result = NEXT(ncclCommSplit)(parent, color, key, handle, config);
    if (has_begun(result) && call.size && color != SPLIT_NO_COLOR)
        mg_children_expect(parent, handle,
                           mg_hash_mix(mg_hash_mix(call.communicator, call.number), (uint64_t)color), CALLER);
    return mg_rccl_leave(result);
}

MG_EXPORT int ncclCommShrink(void *parent, int *excluded, int count, void **handle, void *config, int flags)
{
    struct mg_call call = enter(parent, MG_CALL_SHRINK, CALLER);
    if (flags & SHRINK_ABORT)
        mg_calls_revoke(parent);
    int result = NEXT(ncclCommShrink)(parent, excluded, count, handle, config, flags);
    if (has_begun(result) && call.size) {
        uint64_t left_out = 0;
        for (int i = 0; i < count; i++)
            left_out += mg_hash_mix(0, (uint64_t)excluded[i]);
        mg_children_expect(parent, handle, mg_hash_mix(call.communicator, left_out), CALLER);
    }
    return mg_rccl_leave(result);
}

MG_EXPORT int ncclCommGetAsyncError(void *handle, int *state)
{
    int result = NEXT(ncclCommGetAsyncError)(handle, state);
    if (result != MG_RCCL_SUCCESS || mg_rccl_is_entered())
        return result;
    if (*state == MG_RCCL_IN_PROGRESS)
        mg_polls_note_failure();
    else
        mg_children_note_ready(handle);
    return result;
}

MG_EXPORT int ncclCommRevoke(void *handle, int flags)
{
    mg_children_recognise(handle);
    mg_calls_revoke(handle);
    return NEXT(ncclCommRevoke)(handle, flags);
}

MG_EXPORT int ncclCommDestroy(void *handle)
{
    mg_children_recognise(handle);
    mg_calls_leave(handle, false);
    return NEXT(ncclCommDestroy)(handle);
}

MG_EXPORT int ncclCommAbort(void *handle)
{
    mg_children_recognise(handle);
    mg_calls_leave(handle, true);
    return NEXT(ncclCommAbort)(handle);
}

/* These can wait for the other ranks. */

MG_EXPORT int ncclCommSuspend(void *handle, int flags)
{
    enter(handle, MG_CALL_SUSPEND, CALLER);
    return mg_rccl_leave(NEXT(ncclCommSuspend)(handle, flags));
}

MG_EXPORT int ncclCommResume(void *handle)
{
    enter(handle, MG_CALL_RESUME, CALLER);
    return mg_rccl_leave(NEXT(ncclCommResume)(handle));
}

MG_EXPORT int ncclCommWindowRegister(void *handle, void *buffer, size_t size, void **window, int flags)
{
    enter(handle, MG_CALL_REGISTER_WINDOW, CALLER);
    return mg_rccl_leave(NEXT(ncclCommWindowRegister)(handle, buffer, size, window, flags));
}

MG_EXPORT int ncclDevCommCreate(void *handle, const void *requirements, void *device_communicator)
{
    enter(handle, MG_CALL_CREATE_DEVICE_COMMUNICATOR, CALLER);
    return mg_rccl_leave(NEXT(ncclDevCommCreate)(handle, requirements, device_communicator));
}
