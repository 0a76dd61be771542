/* Keeps the process's communicators and its recent calls of RCCL. */
#include "rccl/calls.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/thread.h"
#include "check/settings.h"
#include "inject/inject.h"
#include "link/link.h"
#include "rccl/graphs.h"

/* RCCL lets a host run only so far ahead of its GPU. */
#define REMEMBERED 4096

struct communicator {
    const void *handle;
    struct mg_call identity; /* Its number is that of the last collective. */
    uint64_t growths;
};

struct entry {
    struct mg_host_call made;
    uint64_t batch;
    bool is_with_rccl;
};

struct launch {
    uint64_t batch;
    uint32_t part, queue;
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
    size_t joining; /* Calls of MG_CALL_JOIN that RCCL has yet to return from. */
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
    *communicator = (struct communicator){handle, .identity = *call};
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

void mg_calls_revoke(const void *handle)
{
    struct mg_call identity = {0};
    if (mg_calls_identify(handle, &identity))
        send_call(MG_LINK_ABORTED, &identity, NULL);
}

static uint64_t next_grown_id(const void *handle, bool grows)
{
    uint64_t id = 0;
    pthread_mutex_lock(&lock);
    struct communicator *parent = find(handle);
    if (parent) {
        id = mg_hash_mix(mg_hash_mix(parent->identity.communicator, MG_CALL_JOIN), ~parent->growths);
        parent->growths += grows;
    }
    pthread_mutex_unlock(&lock);
    return id;
}

uint64_t mg_calls_grow(const void *handle)
{
    return next_grown_id(handle, true);
}

void mg_calls_announce_growth(const void *handle, uint64_t alias)
{
    send_call(MG_LINK_ALIASED, &(struct mg_call){next_grown_id(handle, false), .number = alias}, NULL);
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

void mg_calls_add(struct mg_host_call *made)
{
    pthread_mutex_lock(&lock);
    bool is_numbered = mg_call_is_collective(&made->call) && !made->is_captured;
    struct communicator *communicator = is_numbered ? find(made->handle) : NULL;
    if (communicator)
        made->call.number = ++communicator->identity.number;
    if (!batch.number)
        batch.number = ++calls.batch_count;
    pthread_mutex_unlock(&lock);
    batch.entries = mg_alloc_grow(batch.entries, &batch.capacity, batch.count + 1, sizeof *batch.entries);
    batch.entries[batch.count++] = (struct entry){*made, batch.number, true};
}

static bool is_compared(const struct mg_host_call *made)
{
    return !made->is_captured && (mg_call_is_collective(&made->call) || mg_call_is_transfer(&made->call));
}

/* ncclAllToAllv counts once, and not also for the transfers that it is made of, which have its caller. */
static void inject_before_batch(void)
{
    const void *exchanger = NULL;
    for (size_t i = 0; i < batch.count; i++) {
        const struct mg_host_call *made = &batch.entries[i].made;
        if (made->call.operation == MG_CALL_ALL_TO_ALL_V)
            exchanger = made->caller;
        if (is_compared(made) && made->call.operation != MG_CALL_SPLIT &&
            !(mg_call_is_transfer(&made->call) && made->caller == exchanger))
            mg_inject_before_collective();
    }
}

static size_t count_joins(void)
{
    size_t count = 0;
    for (size_t i = 0; batch.is_submitted && i < batch.count; i++)
        count += batch.entries[i].made.call.operation == MG_CALL_JOIN;
    return count;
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
    calls.joining += count_joins();
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; is_checked() && i < batch.count; i++)
        if (is_compared(&batch.entries[i].made))
            send_call(MG_LINK_CALL, &batch.entries[i].made.call, batch.entries[i].made.caller);
}

void mg_calls_note_packets(uint32_t part, uint32_t queue, uint64_t first, uint64_t end)
{
    pthread_mutex_lock(&lock);
    if (batch.number)
        calls.launches[calls.launch_count++ % REMEMBERED] =
            (struct launch){batch.number, part, queue, first, end};
    pthread_mutex_unlock(&lock);
}

void mg_calls_settle(bool accepted)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < batch.count; i++) {
        struct entry *remembered = &calls.entries[(batch.first_remembered + i) % REMEMBERED];
        if (remembered->batch == batch.number)
            remembered->is_with_rccl = false;
        struct communicator *communicator = accepted ? NULL : find(batch.entries[i].made.handle);
        if (communicator && batch.entries[i].made.call.number)
            communicator->identity.number--;
    }
    calls.settled += batch.is_submitted;
    calls.joining -= count_joins();
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; accepted && i < batch.count; i++)
        if (batch.entries[i].made.is_captured)
            mg_graphs_capture(&batch.entries[i].made, batch.number);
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
    heartbeat->makes_communicator = calls.joining;
    pthread_mutex_unlock(&lock);
}

/* Batch 0 stands for all that are with RCCL. */
static void send_batch(uint64_t number, uint32_t part)
{
    pthread_mutex_lock(&lock);
    for (uint64_t i = calls.entry_count - mg_min(calls.entry_count, REMEMBERED); i < calls.entry_count; i++) {
        struct entry entry = calls.entries[i % REMEMBERED];
        if ((number ? entry.batch != number : !entry.is_with_rccl) ||
            (part != MG_CALLS_ALL_PARTS && entry.made.part != part))
            continue;
        pthread_mutex_unlock(&lock);
        send_call(MG_LINK_CURRENT_CALL, &entry.made.call, entry.made.caller);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
}

void mg_calls_send_unreturned(void)
{
    send_batch(0, MG_CALLS_ALL_PARTS);
}

void mg_calls_send_launchers(uint32_t queue, uint64_t packet)
{
    struct launch last = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < mg_min(calls.launch_count, REMEMBERED); i++) {
        const struct launch *launch = &calls.launches[i];
        if (launch->queue == queue && packet >= launch->first && packet < launch->end &&
            launch->batch > last.batch)
            last = *launch;
    }
    pthread_mutex_unlock(&lock);
    if (last.batch)
        send_batch(last.batch, last.part);
}
