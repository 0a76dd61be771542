/* KFD's queues, as the driver's other parts see them. */
#pragma once

#include "driver/backing.h"

/* A process's doorbells for one GPU. */
#define MG_DOORBELL_BYTES 8192U

/* Takes a reference to them. Returns 0 or an errno. Needs the process's lock. */
int mg_queues_hold_doorbells(struct mg_device *device, struct mg_backing **doorbells);

/* Tells the runtime why a queue stopped. For workers. */
void mg_queues_raise(struct mg_device *device, uint32_t queue_id, uint64_t exceptions);

/* Fills in the queues and running kernels of a struct mg_process. */
void mg_queues_describe(void *process, struct mg_process_status *status);
