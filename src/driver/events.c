/* KFD's events. */
#include "driver/events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "driver/buffers.h"
#include "driver/ioctls.h"
#include "quirks/event_wait.h"

#define FIRST_OTHER_ID 0x40000000U
#define UNSIGNALLED UINT64_MAX
#define PAGE_BYTES (KFD_SIGNAL_EVENTS * sizeof(uint64_t))

/* One event of one thread's wait. */
struct waiter {
    struct waiter *next, **link; /* `link` points to it while it is in its event's list. */
    pthread_cond_t *wake;
    struct event *event; /* NULL once that is destroyed. */
    bool activated;
};

struct event {
    enum kfd_event_type type;
    bool auto_reset, signalled;
    uint64_t age; /* Counts the times it was set, so that a waiter can tell that it missed one. */
    union kfd_event_payload payload;
    struct waiter *waiters;
};

void mg_events_init(struct mg_events *events)
{
    static struct event never_given_out; /* The id 0 means no event. */
    pthread_mutex_init(&events->lock, NULL);
    mg_table_add(&events->signals, &never_given_out);
}

static struct event *find_event(const struct mg_events *events, uint32_t id)
{
    if (id >= FIRST_OTHER_ID)
        return mg_table_get(&events->others, id - FIRST_OTHER_ID);
    return id ? mg_table_get(&events->signals, id) : NULL;
}

static _Atomic uint64_t *slot(const struct mg_events *events, uint32_t id)
{
    return (_Atomic uint64_t *)(void *)events->page->host + id;
}

static void set_event(struct event *event)
{
    event->age++;
    bool taken = false;
    for (struct waiter *waiter = event->waiters; waiter; waiter = waiter->next) {
        taken |= !waiter->activated;
        waiter->activated = true;
        pthread_cond_signal(waiter->wake);
    }
    event->signalled = !event->auto_reset || !taken;
}

void mg_events_interrupt(struct mg_events *events, uint32_t partial_id, unsigned valid_bits)
{
    uint64_t step = 1ULL << mg_min(valid_bits, 32);
    pthread_mutex_lock(&events->lock);
    for (uint64_t id = partial_id % step; id < events->signals.end; id += step) {
        struct event *event = find_event(events, (uint32_t)id);
        if (event && atomic_exchange(slot(events, (uint32_t)id), UNSIGNALLED) != UNSIGNALLED)
            set_event(event);
    }
    pthread_mutex_unlock(&events->lock);
}

int mg_events_set(struct mg_events *events, uint32_t id)
{
    pthread_mutex_lock(&events->lock);
    struct event *event = find_event(events, id);
    bool valid = event && event->type == KFD_EVENT_SIGNAL;
    if (valid)
        set_event(event);
    pthread_mutex_unlock(&events->lock);
    return valid ? 0 : EINVAL;
}

void mg_events_broadcast(struct mg_events *events, enum kfd_event_type type, union kfd_event_payload payload)
{
    pthread_mutex_lock(&events->lock);
    for (uint32_t number = 0; number < events->others.end; number++) {
        struct event *event = mg_table_get(&events->others, number);
        if (event && event->type == type) {
            event->payload = payload;
            set_event(event);
        }
    }
    pthread_mutex_unlock(&events->lock);
}

/* The slots are in the program's buffer if it offers one before the first signal event, else in ours. */
static int prepare_page(struct mg_process *process, uint64_t handle)
{
    struct mg_events *events = &process->events;
    if (events->page)
        return handle ? EINVAL : 0;
    struct mg_backing *page = handle ? mg_buffers_hold(process, handle) : NULL;
    if (!handle && mg_backing_allocate(&process->devices[0], PAGE_BYTES, KFD_MEMORY_GTT, &page) != 0)
        return ENOMEM;
    if (page && page->block.size >= PAGE_BYTES) {
        memset(page->host, 0xff, PAGE_BYTES);
        events->page = page;
        return 0;
    }
    if (page)
        mg_backing_release(process, page);
    return EINVAL;
}

int mg_kfd_create_event(const struct mg_ioctl_call *call)
{
    struct kfd_create_event *request = call->argument;
    struct mg_events *events = &call->process->events;
    bool has_slot = request->type == KFD_EVENT_SIGNAL || request->type == KFD_EVENT_DEBUG;
    int error = has_slot || request->page ? prepare_page(call->process, request->page) : 0;
    if (error)
        return error;

    struct event *event = mg_alloc(sizeof *event);
    *event = (struct event){.type = request->type, .auto_reset = request->auto_reset, .age = 1};
    pthread_mutex_lock(&events->lock);
    uint32_t id = has_slot ? mg_table_add(&events->signals, event)
                           : FIRST_OTHER_ID + mg_table_add(&events->others, event);
    if (has_slot && id >= KFD_SIGNAL_EVENTS) {
        mg_table_remove(&events->signals, id);
        free(event);
        error = ENOSPC;
    } else if (has_slot) {
        *slot(events, id) = UNSIGNALLED;
    }
    pthread_mutex_unlock(&events->lock);

    request->event_id = request->trigger_data = id;
    request->slot = has_slot ? id : 0;
    request->page = has_slot ? events->page->block.offset : 0;
    return error;
}

int mg_kfd_destroy_event(const struct mg_ioctl_call *call)
{
    struct mg_events *events = &call->process->events;
    uint32_t id = ((const struct kfd_id *)call->argument)->id;
    pthread_mutex_lock(&events->lock);
    struct event *event = find_event(events, id);
    if (event) {
        for (struct waiter *waiter = event->waiters; waiter; waiter = waiter->next) {
            waiter->event = NULL;
            pthread_cond_signal(waiter->wake);
        }
        mg_table_remove(id < FIRST_OTHER_ID ? &events->signals : &events->others, id % FIRST_OTHER_ID);
    }
    pthread_mutex_unlock(&events->lock);
    int error = event ? 0 : EINVAL;
    free(event);
    return error;
}

int mg_kfd_set_event(const struct mg_ioctl_call *call)
{
    return mg_events_set(&call->process->events, ((const struct kfd_id *)call->argument)->id);
}

int mg_kfd_reset_event(const struct mg_ioctl_call *call)
{
    struct mg_events *events = &call->process->events;
    pthread_mutex_lock(&events->lock);
    struct event *event = find_event(events, ((const struct kfd_id *)call->argument)->id);
    bool valid = event && event->type == KFD_EVENT_SIGNAL;
    if (valid)
        event->signalled = false;
    pthread_mutex_unlock(&events->lock);
    return valid ? 0 : EINVAL;
}

/* An age of 0 comes from a program that knows nothing of ages. */
static bool uses_age(const struct event *event, const struct kfd_awaited_event *awaited)
{
    return event->type == KFD_EVENT_SIGNAL && awaited->payload.age;
}

static void begin_waiting(struct waiter *waiter, struct event *event, const struct kfd_awaited_event *awaited)
{
    waiter->event = event;
    waiter->activated = event->signalled || (uses_age(event, awaited) && awaited->payload.age != event->age);
    event->signalled &= !event->auto_reset;
    waiter->next = event->waiters;
    waiter->link = &event->waiters;
    if (waiter->next)
        waiter->next->link = &waiter->next;
    event->waiters = waiter;
}

static void end_waiting(const struct waiter *waiter, struct kfd_awaited_event *awaited, bool complete)
{
    const struct event *event = waiter->event;
    if (!event)
        return;
    *waiter->link = waiter->next;
    if (waiter->next)
        waiter->next->link = waiter->link;
    if (!complete || !waiter->activated)
        return;
    if (uses_age(event, awaited))
        awaited->payload.age = event->age;
    else if (event->type == KFD_EVENT_MEMORY || event->type == KFD_EVENT_HARDWARE_EXCEPTION)
        awaited->payload = event->payload;
}

static enum kfd_wait_result judge(const struct kfd_wait_events *request, const struct waiter *waiters)
{
    uint32_t activated = 0;
    for (uint32_t i = 0; i < request->count; i++) {
        if (!waiters[i].event)
            return KFD_WAIT_FAILED;
        activated += waiters[i].activated;
    }
    return activated == request->count || (activated && !request->wait_for_all) ? KFD_WAIT_COMPLETE
                                                                                : KFD_WAIT_TIMEOUT;
}

static struct timespec time_after(uint64_t nanoseconds)
{
    uint64_t end_ns = mg_clock_ns() + nanoseconds;
    return (struct timespec){(time_t)(end_ns / 1000000000U), (long)(end_ns % 1000000000U)};
}

static void hold_if_spinning(struct mg_events *events, const struct kfd_wait_events *request,
                             const struct waiter *waiters, pthread_cond_t *wake)
{
    uint64_t state = 0;
    for (uint32_t i = 0; i < request->count; i++)
        state = mg_hash_mix(mg_hash_mix(state, (uintptr_t)waiters[i].event), waiters[i].event->age);
    uint64_t nanoseconds = mg_event_wait_hold_ns(state);
    struct timespec end = time_after(nanoseconds);
    if (nanoseconds)
        pthread_cond_clockwait(wake, &events->lock, CLOCK_MONOTONIC, &end);
}

static enum kfd_wait_result sleep_until_done(struct mg_events *events, const struct kfd_wait_events *request,
                                             const struct waiter *waiters, pthread_cond_t *wake)
{
    struct timespec end = time_after(request->timeout_ms * 1000000ULL);
    bool expired = request->timeout_ms == 0;
    if (!expired && judge(request, waiters) == KFD_WAIT_COMPLETE)
        hold_if_spinning(events, request, waiters, wake);
    enum kfd_wait_result result;
    while ((result = judge(request, waiters)) == KFD_WAIT_TIMEOUT && !expired) {
        if (request->timeout_ms == KFD_WAIT_FOREVER)
            pthread_cond_wait(wake, &events->lock);
        else
            expired = pthread_cond_clockwait(wake, &events->lock, CLOCK_MONOTONIC, &end) != 0;
    }
    return result;
}

int mg_kfd_wait_events(const struct mg_ioctl_call *call)
{
    struct kfd_wait_events *request = call->argument;
    struct mg_events *events = &call->process->events;
    request->result = KFD_WAIT_FAILED;
    MG_AUTO_FREE struct kfd_awaited_event *awaited = calloc(request->count + 1UL, sizeof *awaited);
    MG_AUTO_FREE struct waiter *waiters = calloc(request->count + 1UL, sizeof *waiters);
    if (!awaited || !waiters)
        return ENOMEM;
    size_t size = request->count * sizeof *awaited;
    if (!mg_user_read(request->events, awaited, size))
        return EFAULT;

    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&events->lock);
    uint32_t begun = 0;
    for (struct event *event; begun < request->count && (event = find_event(events, awaited[begun].event_id));
         begun++) {
        waiters[begun].wake = &wake;
        begin_waiting(&waiters[begun], event, &awaited[begun]);
    }
    if (begun == request->count)
        request->result = sleep_until_done(events, request, waiters, &wake);
    for (uint32_t i = 0; i < begun; i++)
        end_waiting(&waiters[i], &awaited[i], request->result == KFD_WAIT_COMPLETE);
    pthread_mutex_unlock(&events->lock);
    pthread_cond_destroy(&wake);

    if (begun < request->count)
        return EINVAL;
    if (request->result == KFD_WAIT_COMPLETE && !mg_user_write(request->events, awaited, size)) {
        request->result = KFD_WAIT_FAILED;
        return EFAULT;
    }
    return request->result == KFD_WAIT_FAILED ? EIO : 0;
}
