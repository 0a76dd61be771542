/* The operations of DBG_TRAP, in the process that is debugged. */
#include "driver/debugging.h"

#include <errno.h>
#include <unistd.h>

#include "base/untraced.h"
#include "driver/debug_link.h"
#include "driver/ioctls.h"
#include "driver/mappings.h"

void mg_debugging_init(struct mg_debugging *debugging)
{
    debugging->listener = debugging->connection = debugging->notifier = mg_kept_file_of(-1);
    pthread_cond_init(&debugging->changed, NULL);
}

/* These two need the shared lock. */
static bool notify(const struct mg_debugging *debugging, uint64_t exceptions)
{
    if (!(debugging->wanted & exceptions))
        return false;
    /* A full pipe is as good, and a debugger that has gone is noticed on its connection. */
    ssize_t ignored MG_UNUSED = write(mg_kept_file_number(&debugging->notifier), ".", 1);
    return true;
}

static bool raise_exceptions(const struct mg_debugging *debugging, uint64_t *pending, uint64_t exceptions)
{
    if (debugging->notifier.number >= 0)
        *pending |= exceptions;
    return notify(debugging, exceptions);
}

bool mg_debugging_take_queue_exception(struct mg_process *process, uint32_t queue_id, uint64_t exceptions)
{
    pthread_mutex_lock(&process->shared_lock);
    struct mg_user_queue *queue = mg_table_get(&process->queues, queue_id);
    bool is_taken = queue && raise_exceptions(&process->debugging, &queue->snapshot.exceptions, exceptions);
    pthread_mutex_unlock(&process->shared_lock);
    return is_taken;
}

bool mg_debugging_take_fault(struct mg_device *device, union kfd_event_payload fault)
{
    struct mg_process *process = device->process;
    pthread_mutex_lock(&process->shared_lock);
    device->last_fault = fault;
    bool is_taken =
        raise_exceptions(&process->debugging, &device->exceptions, KFD_EXCEPTION_DEVICE_MEMORY_VIOLATION);
    pthread_mutex_unlock(&process->shared_lock);
    return is_taken;
}

void mg_debugging_announce_runtime(struct mg_process *process)
{
    struct mg_debugging *debugging = &process->debugging;
    pthread_mutex_lock(&process->shared_lock);
    debugging->awaits_debugger = raise_exceptions(debugging, &debugging->exceptions, KFD_EXCEPTION_RUNTIME);
    pthread_mutex_unlock(&process->shared_lock);
    while (debugging->awaits_debugger)
        pthread_cond_wait(&debugging->changed, &process->lock);
}

static struct kfd_runtime_info describe_runtime(const struct mg_process *process)
{
    return (struct kfd_runtime_info){process->r_debug, process->r_debug != 0, .sets_up_ttmps = true};
}

int mg_debugging_enable(struct mg_process *process, struct mg_debug_message *message, int notifier)
{
    struct mg_debugging *debugging = &process->debugging;
    if (debugging->is_enabled || notifier < 0)
        return debugging->is_enabled ? EALREADY : EBADF;
    debugging->is_enabled = true;
    pthread_mutex_lock(&process->shared_lock);
    debugging->notifier = mg_kept_file_of(notifier);
    debugging->wanted = message->trap.enable.exceptions;
    pthread_mutex_unlock(&process->shared_lock);
    for (unsigned i = 0; i < process->config->gpu_count; i++)
        mg_mappings_fill_outlines(&process->devices[i]);
    message->runtime = describe_runtime(process);
    return 0;
}

static void resume(struct mg_process *process, struct mg_user_queue *queue)
{
    mg_debug_resume_queue(queue->running);
    queue->is_suspended = false;
    pthread_cond_broadcast(&process->debugging.changed);
}

void mg_debugging_disable(struct mg_process *process)
{
    struct mg_debugging *debugging = &process->debugging;
    if (!debugging->is_enabled)
        return;
    for (uint32_t id = 0; id < process->queues.end; id++) {
        struct mg_user_queue *queue = mg_table_get(&process->queues, id);
        if (queue && queue->is_suspended)
            resume(process, queue);
    }
    mg_debug_detach();
    pthread_mutex_lock(&process->shared_lock);
    mg_kept_file_close(&debugging->notifier);
    debugging->notifier = mg_kept_file_of(-1);
    debugging->wanted = debugging->exceptions = 0;
    for (uint32_t id = 0; id < process->queues.end; id++) {
        struct mg_user_queue *queue = mg_table_get(&process->queues, id);
        if (queue)
            queue->snapshot.exceptions = 0;
    }
    for (unsigned i = 0; i < process->config->gpu_count; i++)
        process->devices[i].exceptions = 0;
    pthread_mutex_unlock(&process->shared_lock);
    debugging->is_enabled = debugging->awaits_debugger = false;
    mg_untraced_is_wanted = false;
    pthread_cond_broadcast(&debugging->changed);
}

static int send_to_runtime(struct mg_process *process, const struct kfd_debug_trap *trap)
{
    uint64_t exceptions = trap->event.exceptions;
    struct mg_device *device = mg_process_find_device(process, trap->event.gpu_id);
    if (exceptions & ~KFD_EXCEPTION_RUNTIME && !device)
        return ENODEV;
    if (exceptions & KFD_EXCEPTION_RUNTIME) {
        process->debugging.awaits_debugger = false;
        pthread_cond_broadcast(&process->debugging.changed);
    }
    /* ROCr ends a process only for the device's fault, which is not raised again if a wave is resumed. */
    if (exceptions & (KFD_EXCEPTION_DEVICE_MEMORY_VIOLATION | MG_EXCEPTION_WAVE_MEMORY_VIOLATION))
        mg_events_broadcast(&process->events, KFD_EVENT_MEMORY, device->last_fault);
    exceptions &= ~(KFD_EXCEPTION_RUNTIME | KFD_EXCEPTION_DEVICE_MEMORY_VIOLATION);
    if (exceptions)
        mg_queues_raise(device, trap->event.queue_id, exceptions);
    return 0;
}

/* Finds the first queue, device or else the process that has an exception that the debugger wants. */
static uint64_t *find_pending(struct mg_process *process, uint32_t *gpu_id, uint32_t *queue_id)
{
    uint64_t wanted = process->debugging.wanted;
    *gpu_id = *queue_id = 0;
    for (uint32_t id = 0; id < process->queues.end; id++) {
        struct mg_user_queue *queue = mg_table_get(&process->queues, id);
        if (queue && queue->snapshot.exceptions & wanted) {
            *gpu_id = queue->snapshot.gpu_id;
            *queue_id = id;
            return &queue->snapshot.exceptions;
        }
    }
    for (struct mg_device *device = process->devices; device < process->devices + process->config->gpu_count;
         device++) {
        if (device->exceptions & wanted) {
            *gpu_id = device->id;
            return &device->exceptions;
        }
    }
    return process->debugging.exceptions & wanted ? &process->debugging.exceptions : NULL;
}

static int query_event(struct mg_process *process, struct kfd_debug_trap *trap)
{
    pthread_mutex_lock(&process->shared_lock);
    uint64_t cleared = trap->event.exceptions;
    uint64_t *pending = find_pending(process, &trap->event.gpu_id, &trap->event.queue_id);
    trap->event.exceptions = pending ? *pending : 0;
    if (pending)
        *pending &= ~cleared;
    pthread_mutex_unlock(&process->shared_lock);
    return pending ? 0 : EAGAIN;
}

/* Waves halt for the debugger only while it wants to hear of their traps. */
static int set_exceptions(struct mg_process *process, struct kfd_debug_trap *trap)
{
    pthread_mutex_lock(&process->shared_lock);
    uint64_t wanted = process->debugging.wanted = trap->event.exceptions;
    if (find_pending(process, &(uint32_t){0}, &(uint32_t){0}))
        notify(&process->debugging, wanted);
    pthread_mutex_unlock(&process->shared_lock);
    if (wanted & MG_EXCEPTION_WAVE_TRAP)
        mg_debug_attach();
    return 0;
}

static int query_exception(struct mg_process *process, struct mg_debug_message *message)
{
    if (message->trap.exception.code != KFD_EXCEPTION_CODE_RUNTIME)
        return mg_ioctl_refuse("the debugger's question about exception %u", message->trap.exception.code);
    pthread_mutex_lock(&process->shared_lock);
    bool is_pending = process->debugging.exceptions & KFD_EXCEPTION_RUNTIME;
    if (message->trap.exception.clears)
        process->debugging.exceptions &= ~KFD_EXCEPTION_RUNTIME;
    pthread_mutex_unlock(&process->shared_lock);
    message->runtime = describe_runtime(process);
    return is_pending ? 0 : ENODATA;
}

static int snapshot_queues(struct mg_process *process, struct mg_debug_message *message)
{
    uint32_t room = message->trap.snapshot.count, count = 0;
    pthread_mutex_lock(&process->shared_lock);
    for (uint32_t id = 0; id < process->queues.end; id++) {
        struct mg_user_queue *queue = mg_table_get(&process->queues, id);
        if (!queue)
            continue;
        message->queues[count] = queue->snapshot;
        if (count++ < room)
            queue->snapshot.exceptions &= ~message->trap.snapshot.cleared;
    }
    pthread_mutex_unlock(&process->shared_lock);
    message->trap.snapshot.count = count;
    return 0;
}

/* A queue that the debugger has not seen in a snapshot may only have the id of the one that it means. */
static int suspend_queues(struct mg_process *process, struct mg_debug_message *message)
{
    int suspended = 0;
    for (uint32_t *id = message->ids; id < message->ids + mg_min(message->trap.suspend.count, MG_MAX_QUEUES);
         id++) {
        struct mg_user_queue *queue = mg_table_get(&process->queues, *id);
        if (!queue || queue->snapshot.exceptions & KFD_EXCEPTION_QUEUE_NEW) {
            *id |= KFD_DEBUG_QUEUE_INVALID;
            continue;
        }
        queue->is_suspended =
            queue->is_suspended || mg_debug_suspend_queue(queue->running, &queue->save_area);
        *id |= queue->is_suspended ? 0 : KFD_DEBUG_QUEUE_ERROR;
        suspended += queue->is_suspended;
        pthread_mutex_lock(&process->shared_lock);
        queue->snapshot.exceptions &= ~message->trap.suspend.cleared;
        pthread_mutex_unlock(&process->shared_lock);
    }
    return -suspended;
}

static int resume_queues(struct mg_process *process, struct mg_debug_message *message)
{
    int resumed = 0;
    for (uint32_t *id = message->ids; id < message->ids + mg_min(message->trap.resume.count, MG_MAX_QUEUES);
         id++) {
        struct mg_user_queue *queue = mg_table_get(&process->queues, *id);
        if (queue && queue->is_suspended)
            resume(process, queue);
        *id |= queue ? 0 : KFD_DEBUG_QUEUE_INVALID;
        resumed += queue != NULL;
    }
    return -resumed;
}

/* Of the traps that a wave can start with, only that on a watchpoint is implemented. */
static int override_launches(struct kfd_debug_trap *trap)
{
    if (trap->override.requested & ~KFD_DEBUG_TRAP_ON_WATCHPOINT)
        return EACCES;
    bool watched = mg_debug.watches_new_waves;
    if (trap->override.requested)
        mg_debug.watches_new_waves = trap->override.enabled & KFD_DEBUG_TRAP_ON_WATCHPOINT;
    trap->override.enabled = watched ? KFD_DEBUG_TRAP_ON_WATCHPOINT : 0;
    trap->override.requested = KFD_DEBUG_TRAP_ON_WATCHPOINT;
    return 0;
}

static int set_launch_mode(uint32_t mode)
{
    if (mode > KFD_LAUNCH_HALTED)
        return mg_ioctl_refuse("the debugger's launch mode %u", mode);
    mg_debug.holds_launches = mode == KFD_LAUNCH_HALTED;
    return 0;
}

static int set_flags(const struct mg_process *process, struct kfd_debug_trap *trap)
{
    uint32_t flags = trap->flags;
    trap->flags = mg_debug.has_precise_memory ? KFD_DEBUG_PRECISE_MEMORY : 0;
    if (flags &
        ~(process->config->profile.capability & KFD_CAPABILITY_PRECISE_MEMORY ? KFD_DEBUG_PRECISE_MEMORY : 0))
        return EACCES;
    mg_debug.has_precise_memory = flags;
    return 0;
}

static int set_watch(struct mg_process *process, struct kfd_debug_trap *trap)
{
    static const unsigned kinds[] = {MG_WATCH_LOADS, MG_WATCH_STORES | MG_WATCH_ATOMICS, MG_WATCH_ATOMICS,
                                     MG_WATCH_LOADS | MG_WATCH_STORES | MG_WATCH_ATOMICS};
    struct mg_device *device = mg_process_find_device(process, trap->set_watch.gpu_id);
    if (!device || trap->set_watch.mode >= MG_COUNT(kinds))
        return device ? EINVAL : ENODEV;
    uint64_t size = 1ULL << __builtin_ctzll(trap->set_watch.mask | 1ULL << 32);
    int number = mg_debug_set_watchpoint(
        mg_process_gpu(device),
        (struct mg_watchpoint){trap->set_watch.address & -size, size, kinds[trap->set_watch.mode]});
    trap->set_watch.id = (uint32_t)number;
    return number < 0 ? ENOMEM : 0;
}

static int clear_watch(struct mg_process *process, const struct kfd_debug_trap *trap)
{
    struct mg_device *device = mg_process_find_device(process, trap->clear_watch.gpu_id);
    if (!device)
        return ENODEV;
    return mg_debug_clear_watchpoint(mg_process_gpu(device), trap->clear_watch.id) ? 0 : EINVAL;
}

int mg_debugging_answer(struct mg_process *process, struct mg_debug_message *message)
{
    struct kfd_debug_trap *trap = &message->trap;
    if (!process->debugging.is_enabled)
        return EINVAL;
    switch (trap->operation) {
    case KFD_DEBUG_DISABLE:
        mg_debugging_disable(process);
        return 0;
    case KFD_DEBUG_SEND_RUNTIME_EVENT:
        return send_to_runtime(process, trap);
    case KFD_DEBUG_SET_EXCEPTIONS:
        return set_exceptions(process, trap);
    case KFD_DEBUG_SET_LAUNCH_OVERRIDE:
        return override_launches(trap);
    case KFD_DEBUG_SET_LAUNCH_MODE:
        return set_launch_mode(trap->launch_mode);
    case KFD_DEBUG_SUSPEND_QUEUES:
        return suspend_queues(process, message);
    case KFD_DEBUG_RESUME_QUEUES:
        return resume_queues(process, message);
    case KFD_DEBUG_SET_WATCH:
        return set_watch(process, trap);
    case KFD_DEBUG_CLEAR_WATCH:
        return clear_watch(process, trap);
    case KFD_DEBUG_SET_FLAGS:
        return set_flags(process, trap);
    case KFD_DEBUG_QUERY_EVENT:
        return query_event(process, trap);
    case KFD_DEBUG_QUERY_EXCEPTION:
        return query_exception(process, message);
    case KFD_DEBUG_SNAPSHOT_QUEUES:
        return snapshot_queues(process, message);
    default:
        return EINVAL;
    }
}
