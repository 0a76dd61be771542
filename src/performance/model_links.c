/* The time of collectives and copies: a latency, and their bytes over the links that they can use. */
#include <math.h>

#include "base/macros.h"
#include "performance/model.h"

/* Fitted to an all-reduce on 8 MI300X. */
#define LINK_EFFICIENCY 0.705
#define BASE_LATENCY_NS 6500.0
#define STEP_LATENCY_NS 1100.0 /* For each further rank. */
#define PIPELINE_NS 50000.0    /* What it takes a long transfer to fill and drain RCCL's pipeline. */
#define HALF_PIPELINE_NS 30000.0

/* Assumed: a 400 Gb/s NIC for each GPU. Rates are in bytes for each nanosecond. */
#define NIC_RATE 50.0
#define NIC_EFFICIENCY 0.9
#define NIC_LATENCY_NS 5000.0

enum {
    MOST_LINKS = 7,
};

static unsigned size_of_type(int32_t type)
{
    static const uint8_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return (uint32_t)type < MG_COUNT(sizes) ? sizes[type] : 1;
}

/* What each rank sends or receives, as a multiple of the call's count. It gives rccl-tests' bus bandwidth. */
static double traffic_of(const struct mg_call *call)
{
    double ranks = call->size;
    switch (call->operation) {
    case MG_CALL_ALL_REDUCE:
        return 2 * (ranks - 1) / ranks;
    case MG_CALL_ALL_GATHER:
    case MG_CALL_REDUCE_SCATTER:
    case MG_CALL_ALL_TO_ALL:
    case MG_CALL_GATHER:
    case MG_CALL_SCATTER:
        return ranks - 1;
    default:
        return ranks > 1;
    }
}

struct mg_call_time mg_model_call(const struct mg_chip *chip, const struct mg_call *call, uint32_t nodes)
{
    uint32_t ranks = mg_call_is_transfer(call) ? 2 : mg_max(call->size, 1),
             local_ranks = mg_max(ranks / nodes, 1);
    uint64_t bytes = call->count > 0 ? (uint64_t)call->count * size_of_type(call->type) : 0;
    double links = local_ranks == 1 ? INFINITY
                   : chip->link_megabytes_per_second
                       ? chip->link_megabytes_per_second / 1e3 * (double)mg_min(local_ranks - 1, MOST_LINKS)
                       : MG_HOST_RATE;
    double nics = nodes > 1 ? NIC_RATE * local_ranks : INFINITY;
    double traffic = call->size ? (double)bytes * traffic_of(call) : 0;
    double transfer = traffic / fmin(links * LINK_EFFICIENCY, nics * NIC_EFFICIENCY);
    double latency =
        BASE_LATENCY_NS + STEP_LATENCY_NS * (ranks - 1) + (nodes > 1 ? 2 * nodes * NIC_LATENCY_NS : 0);
    return (struct mg_call_time){latency + transfer + PIPELINE_NS * transfer / (transfer + HALF_PIPELINE_NS),
                                 latency, traffic / fmin(links, nics), bytes};
}

double mg_model_copy(const struct mg_chip *chip, const struct mg_event_copy *copy)
{
    bool is_between_peers =
        copy->from != copy->to && copy->from != MG_JOURNAL_HOST && copy->to != MG_JOURNAL_HOST;
    double rate = is_between_peers ? mg_model_peer_rate(chip) : MG_HOST_RATE;
    return MG_LAUNCH_NS + (double)copy->bytes / rate;
}

double mg_model_peer_rate(const struct mg_chip *chip)
{
    return chip->link_megabytes_per_second ? chip->link_megabytes_per_second / 1e3 * LINK_EFFICIENCY
                                           : MG_HOST_RATE;
}
