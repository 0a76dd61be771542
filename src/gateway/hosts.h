/* Where each node's gateway is. Each tells the head, and the head tells them all. */
#pragma once

#include "gateway/gateway.h"
#include "gateway/handshake.h"

/* Registers with the head, and then learns of the others for as long as the head runs. */
void mg_gateway_hosts_follow(const struct mg_gateway *gateway);

/* The head's side of that, on a socket that it takes over. */
void mg_gateway_hosts_serve(int socket, const struct mg_greeting *greeting);

/* Waits a while for a host that has not registered yet. */
bool mg_gateway_hosts_find(uint32_t node, struct sockaddr_in *address, struct mg_error *error);
