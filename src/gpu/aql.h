/* The command processor of an AQL queue. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "gpu/scratch.h"
#include "gpu/worker.h"

#define MG_AQL_MAX_IN_FLIGHT 64

/* A packet that has been launched, but whose completion has not been signalled. */
struct mg_aql_flight {
    uint64_t completion_signal;
    uint32_t race_launch; /* The last one up to this packet. */
    uint8_t release;      /* enum mg_scope */
    uint64_t start_ticks;
    _Atomic uint64_t end_ticks; /* 0 until it has ended. */
};

struct mg_aql {
    /* Packet indices, in rising order. Other queues' workers may read the first. */
    _Atomic uint64_t retired;
    uint64_t launched, submitted;
    struct mg_aql_flight flights[MG_AQL_MAX_IN_FLIGHT];

    /* Progress within the packet at `launched`. */
    uint64_t start_ticks;
    unsigned signals_seen;

    enum mg_scratch_state scratch_state;
};

/* Launches and retires what it can without waiting. Returns whether anything happened. */
bool mg_aql_process(struct mg_worker *worker);
