/* Global wave sync: the barriers and semaphores that the ds_gws instructions share across a GPU. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "isa/opcodes.h"

#define MG_GWS_RESOURCES 64

/* Waiting waves form a line: each takes a ticket, and may go on once `released` has passed it. */
struct mg_gws_resource {
    int64_t counter;
    uint64_t tickets, released;
    _Atomic uint32_t signals; /* For the race checker. */
};

struct mg_gws {
    pthread_mutex_t lock;
    struct mg_gws_resource resources[MG_GWS_RESOURCES];
};

/* Performs an instruction, and returns the ticket that its wave must wait for. */
uint64_t mg_gws_execute(struct mg_gws *gws, enum mg_op op, uint32_t resource, uint32_t value);

bool mg_gws_is_released(struct mg_gws *gws, uint32_t resource, uint64_t ticket);
