/* KFD's queues, as the driver's other parts see them. */
#pragma once

#include "driver/backing.h"
#include "driver/debug_abi.h"
#include "gpu/debug.h"

#define MG_MAX_QUEUES 1024U

/* A process's doorbells for one GPU. */
#define MG_DOORBELL_BYTES 8192U

struct mg_user_queue {
    struct mg_device *device;
    struct mg_queue *running;
    uint32_t doorbell;
    bool has_gws;
    bool is_suspended;                  /* By a debugger. */
    struct mg_debug_area save_area;     /* Its address is 0 for SDMA. */
    struct kfd_queue_snapshot snapshot; /* As a debugger gets it. */
};

/* Takes a reference to them. Returns 0 or an errno. Needs the process's lock. */
int mg_queues_hold_doorbells(struct mg_device *device, struct mg_backing **doorbells);

/* Tells the runtime why a queue stopped. For workers. */
void mg_queues_raise(struct mg_device *device, uint32_t queue_id, uint64_t exceptions);

/* Fills in the queues and running kernels of a struct mg_process. */
void mg_queues_describe(void *process, struct mg_process_status *status);
