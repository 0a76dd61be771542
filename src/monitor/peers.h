/* The monitor's socket and its connections. Private to this module. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "monitor/peer.h"

#define MG_MONITOR_SOCKET_PREFIX "monitor-"

struct mg_peers {
    int events; /* An epoll descriptor of the listener, the timer and each peer. */
    int listener, timer;
    bool timer_has_fired;
    struct mg_peer **items;
    size_t count, capacity;
};

typedef void mg_peer_receiver(void *context, struct mg_peer *peer, const struct mg_link_message *message);

bool mg_peers_listen(struct mg_peers *peers, const char *directory, const char *name, struct mg_error *error);

/* With 0 the timer stops. */
void mg_peers_set_timer(struct mg_peers *peers, unsigned milliseconds);

/* Passes on what has come, or comes within the time, and returns whether there was anything. */
bool mg_peers_receive(struct mg_peers *peers, int milliseconds, mg_peer_receiver *receiver, void *context);

void mg_peers_ask(const struct mg_peer *peer, enum mg_link_kind question);
void mg_peers_close(struct mg_peers *peers, struct mg_peer *peer);

/* Sends it as a file, since it may be larger than a message, and closes the connection. */
void mg_peers_answer(struct mg_peers *peers, struct mg_peer *peer, const json_t *answer);

/* Frees the peers that have been closed. */
void mg_peers_sweep(struct mg_peers *peers);
