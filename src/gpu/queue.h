/* The state of one queue, private to this module. */
#pragma once

#include <stdatomic.h>

#include "gpu/aql.h"
#include "gpu/gpu.h"
#include "gpu/pm4_dispatch.h"
#include "gpu/schedule.h"
#include "gpu/stream.h"
#include "gpu/tracing.h"

/* Where a workgroup runs, as s_getreg shows it. */
struct mg_compute_unit {
    uint32_t hw_id, xcc_id;
};

struct mg_queue {
    struct mg_gpu *gpu;
    enum mg_queue_type type;
    uint32_t id;
    uint64_t read_pointer, write_pointer;
    const uint64_t *doorbell;
    struct mg_race_queue *race; /* NULL without --check race. */

    /* These change only while the queue is paused. */
    struct mg_queue_settings settings;
    struct mg_compute_unit *compute_units; /* Those that the CU mask allows. */
    uint32_t compute_unit_count;

    /* Under the pool's lock. */
    struct mg_queue *next;
    unsigned visitors; /* Workers that are using the queue with the lock dropped. */
    unsigned pauses;
    bool processing;   /* A worker is processing its packets. */
    bool had_work;     /* It had unfinished packets when that worker began. */
    uint64_t progress; /* Turns in which it did more than wait. */
    struct mg_schedule schedule;

    atomic_bool stopped;            /* By an error, for good. */
    bool is_saved;                  /* Its waves are in its context-save area. */
    _Atomic uint64_t last_error_pc; /* Under a debugger. */

    /* The command processor's. */
    uint64_t last_doorbell;
    bool unfinished;         /* It has more to do, even if the doorbell does not change. */
    uint64_t packet_address; /* Of the current packet, for messages. */
    struct mg_awaited_word {
        uint64_t address; /* 0 unless that packet is waiting. */
        bool is_signal;
    } awaited;
    uint64_t launches;
    struct mg_stream stream;
    struct mg_aql aql;
    uint64_t bytes_done;               /* Of the current SDMA copy or fill. */
    struct mg_event_copy *traced_copy; /* NULL unless it is traced, or has only just ended. */
    uint32_t compute_registers[MG_PM4_COMPUTE_REGISTERS];
};

const char *mg_queue_type_name(enum mg_queue_type type);

/* Whether HIP has made all the queues that it will on the GPU, so that further streams share them. It needs
 * the pool's lock. */
bool mg_queue_is_hip_at_limit(const struct mg_gpu *gpu);

static inline uint64_t mg_queue_read_doorbell(const struct mg_queue *queue)
{
    return __atomic_load_n(queue->doorbell, __ATOMIC_ACQUIRE);
}
