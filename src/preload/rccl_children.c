/* Finds the handles of communicators that are split or shrunk from others.
 *
 * RCCL stores such a handle only when the communicator is ready, which without blocking is after the call has
 * returned. The program's variable may be gone by the next hooked call, so what is read from it then is never
 * used, only compared with the handles that the program passes. */
#include <pthread.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "preload/rccl_hooks.h"

int ncclCommCount(void *communicator, int *count);
int ncclCommUserRank(void *communicator, int *rank);

struct child {
    const void *parent, *caller;
    void *const *slot;
    void *handle; /* What the slot held when the parent was ready, or NULL. */
    uint64_t id;
    pthread_t maker;
    bool is_settled; /* The batch that asks for it has ended. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct child *children;
static _Atomic size_t child_count;
static size_t child_capacity;

static void *read_slot(const struct child *child)
{
    void *handle = NULL;
    struct iovec local = {(void *)&handle, sizeof handle}, remote = {(void *)child->slot, sizeof handle};
    process_vm_readv(gettid(), &local, 1, &remote, 1, 0);
    return handle;
}

/* Only RCCL knows the child's ranks. This drops the lock meanwhile, since RCCL calls its own hooked
 * functions. */
static void join(size_t index, void *handle)
{
    struct child child = children[index];
    children[index] = children[--child_count];
    pthread_mutex_unlock(&lock);
    int rank, size;
    if (NEXT(ncclCommUserRank)(handle, &rank) == MG_RCCL_SUCCESS &&
        NEXT(ncclCommCount)(handle, &size) == MG_RCCL_SUCCESS)
        mg_calls_join(handle, &(struct mg_call){child.id, (uint32_t)rank, .size = (uint32_t)size},
                      child.caller);
    pthread_mutex_lock(&lock);
}

void mg_children_expect(const void *parent, void *const *slot, uint64_t id, const void *caller)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < child_count; i++)
        if (children[i].slot == slot)
            children[i].slot = NULL;
    children = mg_alloc_grow(children, &child_capacity, child_count + 1, sizeof *children);
    children[child_count++] = (struct child){parent, caller, slot, .id = id, .maker = pthread_self()};
    pthread_mutex_unlock(&lock);
}

void mg_children_settle(bool accepted)
{
    if (!child_count)
        return;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < child_count;) {
        if (children[i].is_settled || children[i].maker != pthread_self()) {
            i++;
            continue;
        }
        children[i].is_settled = true;
        void *handle = read_slot(&children[i]);
        if (!accepted)
            children[i] = children[--child_count];
        else if (handle)
            join(i, handle);
        i = 0;
    }
    pthread_mutex_unlock(&lock);
}

void mg_children_note_ready(const void *parent)
{
    if (!child_count)
        return;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < child_count; i++)
        if (children[i].parent == parent && children[i].is_settled && !children[i].handle)
            children[i].handle = read_slot(&children[i]);
    pthread_mutex_unlock(&lock);
}

void mg_children_recognise(void *handle)
{
    if (!child_count || !handle || mg_calls_identify(handle, &(struct mg_call){0}))
        return;
    pthread_mutex_lock(&lock);
    size_t found = child_count;
    for (size_t i = 0; i < child_count; i++)
        if (children[i].handle == handle || (found == child_count && read_slot(&children[i]) == handle))
            found = i;
    if (found < child_count)
        join(found, handle);
    pthread_mutex_unlock(&lock);
}
