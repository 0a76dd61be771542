/* How the processes of a run reach each other's NICs.
 *
 * The nodes on a host share a private directory. A process takes a slot of its node there, and listens on a
 * Unix socket named for the two. A LID says the node and a queue pair's number the slot, so the address that
 * a program gives to ibv_modify_qp names a socket. Nodes on other hosts are behind the gateway's. */
#pragma once

#include "base/error.h"
#include "nic/channel.h"
#include "nic/packet.h"
#include "nic/watch.h"

/* In a node's directory. */
#define MG_FABRIC_DIRECTORY "fabric"
#define MG_FABRIC_GATEWAY_SOCKET "gateway"

/* It carries one process's requests to another, and their responses back. */
struct mg_connection {
    LIST_ENTRY(mg_connection) among_all;
    struct mg_watch watch;
    struct mg_channel channel;
    struct mg_fabric_address peer;
    bool is_outgoing, has_ended;
};

/* For launchers: gives the node the same fabric as the others of the run. A node without one is alone. */
bool mg_fabric_add_node(const char *run_directory, const char *node_directory, struct mg_error *error);

/* Returns a socket to a process on this host, or -1 with errno set. */
int mg_fabric_dial(const char *fabric_directory, struct mg_fabric_address address);

/* Takes a slot for this process. Logs a failure and returns false. */
bool mg_fabric_join(void);
uint32_t mg_fabric_slot(void);

/* The connection to a process, or NULL with errno set. */
struct mg_connection *mg_fabric_connect(struct mg_fabric_address address);

struct mg_connection *mg_fabric_first_connection(void);
void mg_fabric_disconnect(struct mg_connection *connection);

/* A place for a packet with up to this much payload, or NULL if there is no room yet. */
struct mg_packet *mg_connection_reserve(const struct mg_connection *connection, uint32_t payload_size);
void mg_connection_send(struct mg_connection *connection, const struct mg_packet *packet);

/* The next packet, or NULL if none has come whole. */
const struct mg_packet *mg_connection_peek(struct mg_connection *connection);
void mg_connection_consume(struct mg_connection *connection, const struct mg_packet *packet);

void mg_fabric_forget(void);
