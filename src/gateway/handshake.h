/* How two gateways, or two monitors, prove to each other that they have the job's key. What follows is not
 * encrypted. */
#pragma once

#include <netinet/in.h>

#include "gateway/key.h"
#include "nic/channel.h"

struct mg_greeting {
    enum {
        MG_GREETING_REGISTER, /* `to.node` is the caller's own, and `port` its listener's. */
        MG_GREETING_CONNECT,
    } purpose;
    struct mg_fabric_address to;
    uint32_t port;
};

/* On all of the host's addresses. With port 0, Linux chooses. Returns a socket, or -1. */
int mg_handshake_listen(uint16_t port);

bool mg_handshake_resolve(const char *name, uint16_t port, struct sockaddr_in *host, struct mg_error *error);

/* Returns a connected socket, or -1. errno is then EACCES if the other end has answered, but is not trusted.
 */
int mg_handshake_call(const struct mg_key *key, struct sockaddr_in host, struct mg_greeting greeting,
                      struct mg_error *error);

bool mg_handshake_answer(const struct mg_key *key, int socket, struct mg_greeting *greeting);

/* Whole messages on such a socket. They give up after some seconds, with EAGAIN. */
bool mg_handshake_send(int socket, const void *message, size_t size);
bool mg_handshake_receive(int socket, void *message, size_t size);
