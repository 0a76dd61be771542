/* Taking packets from an AQL ring: they launch in order, may overlap, and retire in order. */
#include "gpu/aql.h"

#include <string.h>

#include "base/clock.h"
#include "check/late_writes.h"
#include "check/pools.h"
#include "gpu/access.h"
#include "gpu/amd_queue.h"
#include "gpu/aql_dispatch.h"
#include "gpu/counting.h"
#include "gpu/device.h"
#include "gpu/hsa_signal.h"
#include "gpu/packet.h"
#include "gpu/pm4.h"
#include "gpu/queue.h"
#include "gpu/ring.h"

enum {
    PACKET_COST = 100, /* Of the worker's budget. */
    ACQUIRE_SHIFT = 9,
    RELEASE_SHIFT = 11,
};

static uint64_t slot_address(const struct mg_queue *queue, uint64_t index)
{
    return queue->settings.ring + (index * MG_AQL_PACKET_SIZE & (queue->settings.ring_size - 1));
}

/* A kernel may read its own packet, so the slot is given back only now. */
static bool retire_next(struct mg_worker *worker)
{
    struct mg_queue *queue = worker->queue;
    struct mg_aql *aql = &queue->aql;
    const struct mg_aql_flight *flight = &aql->flights[aql->retired % MG_AQL_MAX_IN_FLIGHT];
    if (aql->retired == aql->launched || !flight->end_ticks)
        return false;

    queue->packet_address = slot_address(queue, aql->retired);
    uint32_t start = mg_access_load(worker, queue->packet_address, 4);
    mg_access_store(worker, queue->packet_address, 4, (start & ~0xffffU) | MG_AQL_INVALID);
    mg_access_store(worker, queue->read_pointer, 8, ++aql->retired);

    if (MG_UNLIKELY(mg_late_writes_are_awaited()))
        mg_late_writes_release(mg_ring_oldest_time());
    if (queue->gpu->caches)
        mg_weak_release(queue->gpu->caches, flight->release);
    if (queue->race)
        mg_race_retire(queue->race, flight->race_launch, flight->release);
    if (flight->completion_signal) {
        if (MG_UNLIKELY(mg_pools_are_used()) && queue->race)
            mg_pools_note_signal(mg_ring_origin(queue, aql->retired - 1), mg_race_known_to(queue->race));
        if (mg_access_load(worker, mg_amd_queue_address(queue, MG_AMD_QUEUE_PROPERTIES), 4) &
            MG_AMD_QUEUE_PROFILING)
            mg_signal_stamp(worker, flight->completion_signal, flight->start_ticks, flight->end_ticks);
        mg_signal_decrement(worker, flight->completion_signal);
    }
    return true;
}

/* Each signal need only have been seen at zero once. A null one satisfies AND but never OR. */
static bool pass_barrier(struct mg_worker *worker, const union mg_aql_packet *packet, bool needs_all)
{
    unsigned *seen = &worker->queue->aql.signals_seen;
    for (unsigned i = 0; i < MG_AQL_BARRIER_SIGNALS; i++) {
        uint64_t signal = packet->barrier.signals[i];
        if (!(*seen & 1U << i) && (signal ? mg_signal_poll(worker, signal) == 0 : needs_all)) {
            *seen |= 1U << i;
            mg_signal_end_wait(worker, signal);
        }
    }
    return needs_all ? *seen == (1U << MG_AQL_BARRIER_SIGNALS) - 1 : *seen != 0;
}

static bool pass_dependency(struct mg_worker *worker, uint64_t signal)
{
    struct mg_aql *aql = &worker->queue->aql;
    if (!aql->start_ticks)
        aql->start_ticks = mg_clock_gpu_ticks();
    return pass_barrier(worker, &(union mg_aql_packet){.barrier.signals = {signal}}, true);
}

static bool pass_barrier_value(struct mg_worker *worker, const union mg_aql_packet *packet)
{
    if (!packet->barrier_value.signal)
        return true;
    int64_t value = mg_signal_poll(worker, packet->barrier_value.signal) & packet->barrier_value.mask;
    switch (packet->barrier_value.condition) {
    case MG_AQL_EQUAL:
        return value == packet->barrier_value.value;
    case MG_AQL_NOT_EQUAL:
        return value != packet->barrier_value.value;
    case MG_AQL_LESS:
        return value < packet->barrier_value.value;
    case MG_AQL_GREATER_EQUAL:
        return value >= packet->barrier_value.value;
    default:
        mg_worker_raise(worker, MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED,
                        "a barrier-value packet with the unknown condition %u",
                        packet->barrier_value.condition);
    }
}

/* Returns whether the packet, which is not a kernel dispatch, has done all that it asks. */
static bool execute(struct mg_worker *worker, const union mg_aql_packet *packet)
{
    unsigned type = packet->header & 0xff;
    unsigned format = packet->setup & 0xff;
    if (type == MG_AQL_BARRIER_AND || type == MG_AQL_BARRIER_OR)
        return pass_barrier(worker, packet, type == MG_AQL_BARRIER_AND);
    if (type != MG_AQL_VENDOR)
        mg_worker_raise(worker, MG_EXCEPTION_PACKET_UNSUPPORTED, "a GPU cannot run an AQL packet of type %u",
                        type);
    if (format == MG_AQL_VENDOR_BARRIER_VALUE) {
        bool has_passed = pass_barrier_value(worker, packet);
        if (has_passed)
            mg_signal_end_wait(worker, packet->barrier_value.signal);
        return has_passed;
    }
    if (format == MG_AQL_VENDOR_PM4)
        return mg_pm4_run_indirect(worker, packet->body);
    mg_worker_raise(worker, MG_EXCEPTION_VENDOR_PACKET_UNSUPPORTED,
                    "the vendor AQL packet of format %u is not implemented", format);
}

/* PM4 has fences of its own, which are taken to be of system scope. */
static enum mg_scope fence_scope(const union mg_aql_packet *packet, unsigned shift)
{
    static const enum mg_scope scopes[] = {MG_SCOPE_WAVE, MG_SCOPE_AGENT, MG_SCOPE_SYSTEM, MG_SCOPE_SYSTEM};
    bool is_pm4 = (packet->header & 0xff) == MG_AQL_VENDOR && (packet->setup & 0xff) == MG_AQL_VENDOR_PM4;
    return is_pm4 ? MG_SCOPE_SYSTEM : scopes[packet->header >> shift & 3];
}

/* A kernel's acquire comes before it, and a barrier's after its wait. */
static void acquire(const struct mg_queue *queue, const union mg_aql_packet *packet)
{
    if (queue->gpu->caches)
        mg_weak_acquire(queue->gpu->caches, fence_scope(packet, ACQUIRE_SHIFT));
    if (queue->race)
        mg_race_acquire(queue->race, fence_scope(packet, ACQUIRE_SHIFT));
}

static bool launch_next(struct mg_worker *worker)
{
    struct mg_queue *queue = worker->queue;
    struct mg_aql *aql = &queue->aql;
    uint64_t in_flight = aql->launched - aql->retired;
    if (aql->launched >= aql->submitted || queue->schedule.launching ||
        in_flight == mg_min(MG_AQL_MAX_IN_FLIGHT, queue->settings.ring_size / MG_AQL_PACKET_SIZE))
        return false;

    /* A producer writes the header last. */
    queue->packet_address = slot_address(queue, aql->launched);
    uint32_t header = mg_access_load(worker, queue->packet_address, 4);
    if ((header & 0xff) == MG_AQL_INVALID || ((header & MG_AQL_BARRIER_BIT) && in_flight))
        return false;
    union mg_aql_packet packet;
    mg_access_read(worker, queue->packet_address, &packet, sizeof packet);

    struct mg_aql_flight *flight = &aql->flights[aql->launched % MG_AQL_MAX_IN_FLIGHT];
    flight->completion_signal = packet.completion_signal;
    if (queue->race && !aql->start_ticks)
        mg_race_begin_packet(queue->race, aql->launched, header & MG_AQL_BARRIER_BIT);
    bool is_vendor_dispatch = (header & 0xff) == MG_AQL_VENDOR &&
                              (packet.setup & 0xff) == MG_AQL_VENDOR_DISPATCH &&
                              queue->gpu->features->has_clusters;
    uint8_t cluster_size[3] = {0};
    if (is_vendor_dispatch) {
        if (!pass_dependency(worker, packet.vendor_dispatch.awaited_signal))
            return false;
        memcpy(cluster_size, packet.vendor_dispatch.cluster_size, sizeof cluster_size);
        mg_aql_make_plain_dispatch(worker, &packet);
    }
    if ((header & 0xff) == MG_AQL_KERNEL_DISPATCH || is_vendor_dispatch) {
        acquire(queue, &packet);
        flight->start_ticks = mg_clock_gpu_ticks();
        if (!mg_aql_dispatch(worker, &packet.dispatch, cluster_size, &flight->end_ticks))
            return false;
    } else {
        if (!aql->start_ticks)
            aql->start_ticks = mg_clock_gpu_ticks();
        if (!execute(worker, &packet))
            return false;
        acquire(queue, &packet);
        flight->start_ticks = aql->start_ticks;
        flight->end_ticks = mg_clock_gpu_ticks();
    }
    flight->release = fence_scope(&packet, RELEASE_SHIFT);
    if (queue->race)
        flight->race_launch = mg_race_last_launch(queue->race);
    aql->launched++;
    aql->start_ticks = 0;
    aql->signals_seen = 0;
    queue->awaited.address = 0;
    worker->budget -= PACKET_COST;
    return true;
}

bool mg_aql_process(struct mg_worker *worker)
{
    struct mg_queue *queue = worker->queue;
    struct mg_aql *aql = &queue->aql;

    /* Several producers may ring out of order, so the write index says how far to go. */
    uint64_t doorbell = mg_queue_read_doorbell(queue);
    if (doorbell != queue->last_doorbell) {
        if (aql->submitted == 0)
            mg_scratch_connect(worker);
        if (aql->retired >= aql->submitted)
            mg_counting_note_order(queue, MG_ORDER_WAKE, 0);
        queue->last_doorbell = doorbell;
        aql->submitted = mg_access_load(worker, queue->write_pointer, 8);
        if (queue->race)
            mg_race_see_doorbell(queue->race, worker->tlb, queue->write_pointer);
    }

    bool advanced = false;
    int64_t budget = worker->budget;
    while (retire_next(worker) || (worker->budget > 0 && mg_scratch_settle(worker) && launch_next(worker)))
        advanced = true;
    queue->unfinished =
        aql->retired < mg_max(aql->submitted, aql->launched) || aql->scratch_state != MG_SCRATCH_SETTLED;
    return advanced || worker->budget < budget;
}
