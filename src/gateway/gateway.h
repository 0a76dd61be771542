/* Carries the NICs' packets between real hosts, over TCP. It runs on threads of each host's node daemon.
 *
 * To the processes of its host it stands for every process elsewhere (nic/fabric.h). It learns where the
 * other gateways are from that of the head, which is the host of rank 0. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "gateway/key.h"

struct mg_gateway {
    char *fabric; /* The directory. */
    uint32_t node;
    char *head;
    uint16_t head_port, port;
    struct mg_key key;
    int local_listener, network_listener;
};

/* Reads the key and opens the sockets. `job` is the same on all hosts, and differs from job to job. Call
 * mg_gateway_close even after a failure. */
bool mg_gateway_open(struct mg_gateway *gateway, const char *node_directory, uint32_t node, const char *job,
                     const char *head, uint16_t head_port, struct mg_error *error);
void mg_gateway_close(struct mg_gateway *gateway);

/* Starts its threads, for which `gateway` must last. */
void mg_gateway_start(const struct mg_gateway *gateway);

/* Waits a little for what processes sent just before they ended to leave the host. */
void mg_gateway_drain(void);
