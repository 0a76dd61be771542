/* Keeps the process's communicators and its recent calls of RCCL. */
#include "rccl/calls.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "check/settings.h"
#include "inject/inject.h"
#include "link/link.h"

/* RCCL lets a host run only so far ahead of its GPU. */
#define REMEMBERED 4096

struct communicator {
    const void *handle;
    struct mg_call identity; /* Its number is that of the last collective. */
};

struct entry {
    struct mg_call call;
    const void *handle, *caller;
    uint64_t batch;
    bool is_with_rccl;
};

struct launch {
    uint64_t batch;
    uint32_t queue;
    uint64_t first, end;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct communicator *communicators;
    size_t communicator_count, communicator_capacity;
    struct entry entries[REMEMBERED];
    struct launch launches[REMEMBERED];
    uint64_t entry_count, launch_count, batch_count;
    uint64_t submitted, settled;
} calls;

/* The batch that this thread is making. */
static MG_THREAD_LOCAL struct {
    uint64_t number; /* 0 while it is empty. */
    struct entry *entries;
    size_t count, capacity;
    uint64_t first_remembered;
    bool is_submitted;
} batch;

static bool is_checked(void)
{
    return mg_check_enabled() & MG_CHECK_COLLECTIVES;
}

static void send_call(enum mg_link_kind kind, const struct mg_call *call, const void *caller)
{
    struct mg_link_call message = {*call, .thread = pthread_self()};
    if (caller)
        mg_site_locate_call(caller, &message.caller);
    mg_link_send(kind, &message, sizeof message);
}

static struct communicator *find(const void *handle)
{
    for (size_t i = calls.communicator_count; i-- > 0;)
        if (calls.communicators[i].handle == handle)
            return &calls.communicators[i];
    return NULL;
}

void mg_calls_join(const void *handle, const struct mg_call *call, const void *caller)
{
    pthread_mutex_lock(&lock);
    calls.communicators = mg_alloc_grow(calls.communicators, &calls.communicator_capacity,
                                        calls.communicator_count + 1, sizeof *calls.communicators);
    struct communicator *communicator = find(handle);
    if (!communicator)
        communicator = &calls.communicators[calls.communicator_count++];
    *communicator = (struct communicator){handle, *call};
    pthread_mutex_unlock(&lock);
    send_call(MG_LINK_JOINED, call, caller);
}

void mg_calls_leave(const void *handle, bool aborted)
{
    pthread_mutex_lock(&lock);
    struct communicator *found = find(handle), left;
    if (found) {
        left = *found;
        *found = calls.communicators[--calls.communicator_count];
    }
    pthread_mutex_unlock(&lock);
    if (found)
        send_call(aborted ? MG_LINK_ABORTED : MG_LINK_DESTROYED, &left.identity, NULL);
}

bool mg_calls_identify(const void *handle, struct mg_call *call)
{
    pthread_mutex_lock(&lock);
    const struct communicator *communicator = find(handle);
    if (communicator) {
        call->communicator = communicator->identity.communicator;
        call->rank = communicator->identity.rank;
        call->size = communicator->identity.size;
    }
    pthread_mutex_unlock(&lock);
    return communicator;
}

void mg_calls_add(const void *handle, struct mg_call *call, const void *caller)
{
    pthread_mutex_lock(&lock);
    struct communicator *communicator = mg_call_is_collective(call) ? find(handle) : NULL;
    if (communicator)
        call->number = ++communicator->identity.number;
    if (!batch.number)
        batch.number = ++calls.batch_count;
    pthread_mutex_unlock(&lock);
    batch.entries = mg_alloc_grow(batch.entries, &batch.capacity, batch.count + 1, sizeof *batch.entries);
    batch.entries[batch.count++] = (struct entry){*call, handle, caller, batch.number, true};
}

/* ncclAllToAllv counts once, and not also for the transfers that it is made of, which have its caller. */
static void inject_before_batch(void)
{
    const void *exchanger = NULL;
    for (const struct entry *entry = batch.entries; entry < batch.entries + batch.count; entry++) {
        if (entry->call.operation == MG_CALL_ALL_TO_ALL_V)
            exchanger = entry->caller;
        if (mg_call_is_transfer(&entry->call) ? entry->caller != exchanger
                                              : entry->call.operation < MG_CALL_SPLIT)
            mg_inject_before_collective();
    }
}

void mg_calls_submit(void)
{
    if (!batch.count)
        return;
    inject_before_batch();
    pthread_mutex_lock(&lock);
    batch.is_submitted = true;
    batch.first_remembered = calls.entry_count;
    for (size_t i = 0; i < batch.count; i++)
        calls.entries[calls.entry_count++ % REMEMBERED] = batch.entries[i];
    calls.submitted++;
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; is_checked() && i < batch.count; i++)
        if (batch.entries[i].call.operation != MG_CALL_JOIN)
            send_call(MG_LINK_CALL, &batch.entries[i].call, batch.entries[i].caller);
}

void mg_calls_note_packets(uint32_t queue, uint64_t first, uint64_t end)
{
    pthread_mutex_lock(&lock);
    if (batch.number)
        calls.launches[calls.launch_count++ % REMEMBERED] = (struct launch){batch.number, queue, first, end};
    pthread_mutex_unlock(&lock);
}

void mg_calls_settle(bool accepted)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < batch.count; i++) {
        struct entry *remembered = &calls.entries[(batch.first_remembered + i) % REMEMBERED];
        if (remembered->batch == batch.number)
            remembered->is_with_rccl = false;
        struct communicator *communicator = accepted ? NULL : find(batch.entries[i].handle);
        if (communicator && batch.entries[i].call.number)
            communicator->identity.number--;
    }
    calls.settled += batch.is_submitted;
    pthread_mutex_unlock(&lock);
    uint64_t thread = pthread_self();
    if (batch.is_submitted && is_checked())
        mg_link_send(accepted ? MG_LINK_ACCEPTED : MG_LINK_REFUSED, &thread, sizeof thread);
    free(batch.entries);
    batch = (__typeof__(batch)){0};
}

void mg_calls_take_heartbeat(struct mg_link_heartbeat *heartbeat)
{
    pthread_mutex_lock(&lock);
    heartbeat->progress += calls.submitted + calls.settled;
    heartbeat->is_in_rccl = calls.submitted != calls.settled;
    pthread_mutex_unlock(&lock);
}

/* Batch 0 stands for all that are with RCCL. */
static void send_batch(uint64_t number)
{
    pthread_mutex_lock(&lock);
    for (uint64_t i = calls.entry_count - mg_min(calls.entry_count, REMEMBERED); i < calls.entry_count; i++) {
        struct entry entry = calls.entries[i % REMEMBERED];
        if (number ? entry.batch != number : !entry.is_with_rccl)
            continue;
        pthread_mutex_unlock(&lock);
        send_call(MG_LINK_CURRENT_CALL, &entry.call, entry.caller);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
}

void mg_calls_send_unreturned(void)
{
    send_batch(0);
}

void mg_calls_send_launchers(uint32_t queue, uint64_t packet)
{
    uint64_t number = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < mg_min(calls.launch_count, REMEMBERED); i++) {
        const struct launch *launch = &calls.launches[i];
        if (launch->queue == queue && packet >= launch->first && packet < launch->end)
            number = mg_max(number, launch->batch);
    }
    pthread_mutex_unlock(&lock);
    if (number)
        send_batch(number);
}
