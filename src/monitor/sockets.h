/* The TCP connections between ranks, as /proc shows them at one moment. */
#pragma once

#include "monitor/peers.h"

struct mg_sockets;

/* It reads nothing until it is asked. `peers` must not change meanwhile. */
struct mg_sockets *mg_sockets_create(const struct mg_peers *peers);
void mg_sockets_destroy(struct mg_sockets *sockets);

/* Whether a process's descriptor is connected to another of the peers. For a listener, whether it has
 * accepted connections that are still open, and all of them are. */
bool mg_sockets_leads_to_peers(struct mg_sockets *sockets, pid_t pid, int descriptor);
