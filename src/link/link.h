/* A process's link to the monitor of its run. Without a monitor, all of this does nothing. */
#pragma once

#include <stdatomic.h>

#include "link/messages.h"

/* How the process answers the monitor's questions, on the link's own thread. */
struct mg_link_answers {
    void (*take_heartbeat)(struct mg_link_heartbeat *heartbeat);
    void (*send_snapshot)(void);
    void (*print_statistics)(void);
};

/* Host threads that are waiting for a GPU. */
extern atomic_uint mg_link_host_waiters;

/* Connects, unless the process is connected already. */
void mg_link_open(const struct mg_link_answers *answers);

/* Adds to those answers. It prints no statistics. */
void mg_link_answer_for_nics(const struct mg_link_answers *answers);

bool mg_link_has_monitor(void);

void mg_link_send(enum mg_link_kind kind, const void *payload, size_t size);

/* Returns when the monitor has dealt with the finding, or false if there is no monitor. */
bool mg_link_deliver(const struct mg_finding *finding, bool *is_suppressed);
