/* The ports at which a run's ranks meet. */
#pragma once

#include <stdint.h>

#include "launch/registry.h"

/* Ports for MASTER_PORT lie below Linux's ephemeral range, so no outgoing connection takes one first. */
enum {
    MG_FIRST_PORT = 20000,
    MG_PORT_COUNT = 9000
};

/* Returns 0 if there is none. No other run chooses the port for as long as the socket `claim` stays open. */
uint32_t mg_ports_find_free(const struct mg_registry *registry, uint32_t other_than, int *claim);

/* Reads a MASTER_PORT that the user chose. */
bool mg_ports_read(const char *text, uint32_t *port, struct mg_error *error);
