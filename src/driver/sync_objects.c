/* DRM's sync objects, binary and with timelines. ROCr waits on one for each change of a virtual mapping. */
#include "driver/sync_objects.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "driver/drm_abi.h"

#define MOST_HANDLES (1U << 19) /* Linux cannot allocate a longer array of pointers. */
#define NS_PER_SECOND 1000000000

/* Known to the program by its number plus one, and only through the file that made it. */
struct mg_sync_object {
    uint64_t file;
    bool has_fence;
    uint64_t last_point;
};

/* One of the objects that an ioctl lists. */
struct entry {
    struct mg_sync_object *object; /* NULL if it is destroyed during a wait. */
    uint64_t point;
    bool is_reached; /* It stays so, even if the object is reset before the waiter wakes. */
};

struct list {
    struct entry *entries;
    uint32_t count;
};

struct mg_sync_wait {
    struct mg_sync_wait *next;
    struct list list;
    pthread_cond_t wake;
};

#define AUTO_LIST __attribute__((cleanup(free_list)))

static void free_list(struct list *list)
{
    free(list->entries);
}

struct mg_sync_object *mg_sync_objects_find(const struct mg_ioctl_call *call, uint32_t handle)
{
    struct mg_sync_object *object = mg_table_get(&call->process->sync_objects, handle - 1ULL);
    return object && object->file == call->file.identity ? object : NULL;
}

static bool has_reached(const struct mg_sync_object *object, uint64_t point)
{
    return object->has_fence && point <= object->last_point;
}

/* `points` may be 0, for a list of zeros. */
static int read_list(const struct mg_ioctl_call *call, uint64_t handles, uint64_t points, uint32_t count,
                     struct list *list)
{
    if (count > MOST_HANDLES)
        return ENOMEM;
    *list = (struct list){mg_alloc(count * sizeof *list->entries), count};
    for (uint32_t i = 0; i < count; i++) {
        struct entry *entry = &list->entries[i];
        uint32_t handle;
        if (!mg_user_read(handles + i * sizeof handle, &handle, sizeof handle))
            return EFAULT;
        entry->object = mg_sync_objects_find(call, handle);
        if (!entry->object)
            return ENOENT;
        if (points && !mg_user_read(points + i * sizeof entry->point, &entry->point, sizeof entry->point))
            return EFAULT;
        entry->is_reached = has_reached(entry->object, entry->point);
    }
    return 0;
}

static uint32_t count_reached(const struct list *list)
{
    uint32_t reached = 0;
    for (uint32_t i = 0; i < list->count; i++)
        reached += list->entries[i].is_reached;
    return reached;
}

/* A point that comes out of order does not take the timeline back. */
static void add_point(struct mg_process *process, struct mg_sync_object *object, uint64_t point)
{
    object->has_fence = true;
    object->last_point = mg_max(object->last_point, point);
    for (struct mg_sync_wait *wait = process->sync_waits; wait; wait = wait->next) {
        for (struct entry *entry = wait->list.entries; entry < wait->list.entries + wait->list.count; entry++)
            entry->is_reached |= entry->object == object && has_reached(object, entry->point);
        pthread_cond_signal(&wait->wake);
    }
}

void mg_sync_objects_signal(struct mg_process *process, struct mg_sync_object *object, uint64_t point)
{
    if (!point)
        object->last_point = 0;
    add_point(process, object, point);
}

int mg_sync_objects_check_inputs(const struct mg_ioctl_call *call, uint64_t handles, uint32_t count)
{
    AUTO_LIST struct list list = {0};
    int error = count ? read_list(call, handles, 0, count, &list) : 0;
    return error ? error : count_reached(&list) < count ? EINVAL : 0;
}

int mg_drm_sync_create(const struct mg_ioctl_call *call)
{
    struct drm_sync_handle *request = call->argument;
    if (request->flags & ~DRM_SYNC_CREATE_SIGNALLED)
        return EINVAL;
    struct mg_sync_object *object = mg_alloc(sizeof *object);
    *object = (struct mg_sync_object){.file = call->file.identity, .has_fence = request->flags};
    request->handle = mg_table_add(&call->process->sync_objects, object) + 1;
    return 0;
}

int mg_drm_sync_destroy(const struct mg_ioctl_call *call)
{
    const struct drm_sync_handle *request = call->argument;
    struct mg_sync_object *object = mg_sync_objects_find(call, request->handle);
    if (request->flags || !object)
        return EINVAL;
    for (struct mg_sync_wait *wait = call->process->sync_waits; wait; wait = wait->next)
        for (struct entry *entry = wait->list.entries; entry < wait->list.entries + wait->list.count; entry++)
            if (entry->object == object)
                entry->object = NULL;
    mg_table_remove(&call->process->sync_objects, request->handle - 1);
    free(object);
    return 0;
}

int mg_drm_sync_reset(const struct mg_ioctl_call *call)
{
    const struct drm_sync_array *request = call->argument;
    AUTO_LIST struct list list = {0};
    int error = request->pad || !request->count ? EINVAL
                                                : read_list(call, request->handles, 0, request->count, &list);
    for (uint32_t i = 0; !error && i < list.count; i++)
        *list.entries[i].object = (struct mg_sync_object){.file = call->file.identity};
    return error;
}

int mg_drm_sync_signal(const struct mg_ioctl_call *call)
{
    const struct drm_sync_array *request = call->argument;
    AUTO_LIST struct list list = {0};
    int error = request->pad || !request->count ? EINVAL
                                                : read_list(call, request->handles, 0, request->count, &list);
    for (uint32_t i = 0; !error && i < list.count; i++)
        mg_sync_objects_signal(call->process, list.entries[i].object, 0);
    return error;
}

int mg_drm_sync_signal_points(const struct mg_ioctl_call *call)
{
    const struct drm_sync_points *request = call->argument;
    if (request->flags || !request->count)
        return EINVAL;
    AUTO_LIST struct list list = {0};
    int error = read_list(call, request->handles, request->points, request->count, &list);
    for (uint32_t i = 0; !error && i < list.count; i++)
        add_point(call->process, list.entries[i].object, list.entries[i].point);
    return error;
}

int mg_drm_sync_query(const struct mg_ioctl_call *call)
{
    const struct drm_sync_points *request = call->argument;
    if (request->flags & ~DRM_SYNC_QUERY_LAST_SUBMITTED || !request->count)
        return EINVAL;
    AUTO_LIST struct list list = {0};
    int error = read_list(call, request->handles, 0, request->count, &list);
    for (uint32_t i = 0; !error && i < list.count; i++) {
        uint64_t point = list.entries[i].object->last_point;
        error = mg_user_write(request->points + i * sizeof point, &point, sizeof point) ? 0 : EFAULT;
    }
    return error;
}

/* Returns false if the time ran out. Other ioctls run while it sleeps. */
static bool await_entries(struct mg_process *process, struct list list, uint32_t needed, int64_t until_ns)
{
    struct mg_sync_wait wait = {process->sync_waits, list, PTHREAD_COND_INITIALIZER};
    process->sync_waits = &wait;
    struct timespec until = {until_ns / NS_PER_SECOND, until_ns % NS_PER_SECOND};
    for (bool has_time = until_ns > 0; has_time && count_reached(&list) < needed;)
        has_time = pthread_cond_clockwait(&wait.wake, &process->lock, CLOCK_MONOTONIC, &until) == 0;
    struct mg_sync_wait **link = &process->sync_waits;
    while (*link != &wait)
        link = &(*link)->next;
    *link = wait.next;
    pthread_cond_destroy(&wait.wake);
    return count_reached(&list) >= needed;
}

static int wait_for(const struct mg_ioctl_call *call, uint64_t handles, uint64_t points,
                    struct drm_sync_wait_terms *terms)
{
    if (terms->flags &
        ~(DRM_SYNC_WAIT_ALL | DRM_SYNC_WAIT_FOR_SUBMIT | DRM_SYNC_WAIT_AVAILABLE | DRM_SYNC_WAIT_DEADLINE))
        return EINVAL;
    if (!terms->count)
        return 0;
    AUTO_LIST struct list list = {0};
    int error = read_list(call, handles, points, terms->count, &list);
    if (error)
        return error;
    if (!(terms->flags & (DRM_SYNC_WAIT_FOR_SUBMIT | DRM_SYNC_WAIT_AVAILABLE)) &&
        count_reached(&list) < list.count)
        return EINVAL;
    if (!await_entries(call->process, list, terms->flags & DRM_SYNC_WAIT_ALL ? list.count : 1,
                       terms->until_ns))
        return ETIME;
    for (uint32_t i = list.count; i-- > 0;)
        if (list.entries[i].is_reached)
            terms->first_signalled = i;
    return 0;
}

int mg_drm_sync_wait(const struct mg_ioctl_call *call)
{
    struct drm_sync_wait *request = call->argument;
    return request->terms.flags & DRM_SYNC_WAIT_AVAILABLE
               ? EINVAL
               : wait_for(call, request->handles, 0, &request->terms);
}

int mg_drm_sync_wait_for_points(const struct mg_ioctl_call *call)
{
    struct drm_sync_timeline_wait *request = call->argument;
    return wait_for(call, request->handles, request->points, &request->terms);
}
