/* A process's connection to its node's memory accounting: the daemon's, or on an in-process node its own.
 * Thread-safe. */
#pragma once

#include "node/directory.h"
#include "node/protocol.h"
#include "node/status.h"

struct mg_client;

/* Returns NULL on failure. */
struct mg_client *mg_client_open(const char *directory, const struct mg_node_config *config,
                                 struct mg_error *error);
void mg_client_close(struct mg_client *client);

/* For the child of a fork: closes the inherited descriptors, and takes no lock and frees nothing. */
void mg_client_abandon(struct mg_client *client);

/* The arena's descriptor, or -1 if the program has closed it, which is logged once. */
int mg_client_arena(struct mg_client *client);

/* Makes a request, and returns 0 or an errno. `sent` may be -1. Unless `received` is NULL, the reply must
 * bring a descriptor, which is close-on-exec. */
int mg_client_call(struct mg_client *client, struct mg_message *message, int sent, int *received);

/* Lists the process as one that computes. From then on a thread calls `describe` whenever somebody asks
 * for the node's status, to fill in the queues and kernels. Returns 0 or an errno. */
int mg_client_announce(struct mg_client *client, void (*describe)(void *context, struct mg_process_status *),
                       void *context);
