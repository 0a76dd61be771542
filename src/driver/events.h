/* KFD's events: what host threads sleep on until a GPU, or another thread, signals. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/table.h"
#include "driver/kfd_abi.h"

struct mg_backing;

struct mg_events {
    pthread_mutex_t lock;
    struct mg_table signals; /* Each has the slot of its number. */
    struct mg_table others;
    struct mg_backing *page; /* The slots, which a GPU writes before it interrupts. */
};

void mg_events_init(struct mg_events *events);

/* Sets the events whose slots are written and whose ids end in the given bits. */
void mg_events_interrupt(struct mg_events *events, uint32_t partial_id, unsigned valid_bits);

/* Returns 0, or EINVAL unless it is a signal event. */
int mg_events_set(struct mg_events *events, uint32_t id);

/* Sets every event of the type, with the payload. */
void mg_events_broadcast(struct mg_events *events, enum kfd_event_type type, union kfd_event_payload payload);
