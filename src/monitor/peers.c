/* Accepts connections, and reads their messages. */
#include "monitor/peers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/socket.h"
#include "node/protocol.h"
#include "json/json.h"

/* From one peer at a time, so that the others get their turns. */
#define MOST_MESSAGES 256

static bool watch(const struct mg_peers *peers, int descriptor, void *owner)
{
    return epoll_ctl(peers->events, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){EPOLLIN, {.ptr = owner}}) == 0;
}

bool mg_peers_listen(struct mg_peers *peers, const char *directory, const char *name, struct mg_error *error)
{
    return ((peers->events = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
            (peers->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) >= 0 &&
            (peers->listener = mg_socket_open(directory, name, true)) >= 0 &&
            fcntl(peers->listener, F_SETFL, O_NONBLOCK) == 0 && watch(peers, peers->timer, &peers->timer) &&
            watch(peers, peers->listener, &peers->listener)) ||
           mg_error_set(error, "cannot listen at %s/%s: %m", directory, name);
}

void mg_peers_set_timer(struct mg_peers *peers, unsigned milliseconds)
{
    struct timespec delay = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    timerfd_settime(peers->timer, 0, &(struct itimerspec){.it_value = delay}, NULL);
}

static void accept_peers(struct mg_peers *peers)
{
    for (int socket; (socket = accept4(peers->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        struct ucred credentials = {0};
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials});
        struct mg_peer *peer = mg_alloc(sizeof *peer);
        *peer = (struct mg_peer){socket, .pid = credentials.pid};
        peers->items = (struct mg_peer **)mg_alloc_grow((void *)peers->items, &peers->capacity,
                                                        peers->count + 1, sizeof(void *));
        peers->items[peers->count++] = peer;
        if (!watch(peers, socket, peer))
            mg_peers_close(peers, peer);
    }
}

static bool has_call(enum mg_link_kind kind)
{
    return kind == MG_LINK_CALL || kind == MG_LINK_CURRENT_CALL || kind == MG_LINK_JOINING;
}

/* A program that writes where it should not can spoil a message before it is sent. */
static bool is_sound(const struct mg_link_message *message)
{
    enum mg_link_kind kind = message->header.kind;
    if (message->header.version != MG_LINK_VERSION)
        return kind == MG_LINK_TAKE_FINDINGS;
    if (kind == MG_LINK_FINDING)
        return message->finding.kind < MG_FINDING_KINDS &&
               message->finding.site_count <= MG_FINDING_MAX_SITES;
    return !has_call(kind) || message->call.call.operation < MG_CALL_OPERATIONS;
}

static void read_peer(struct mg_peers *peers, struct mg_peer *peer, mg_peer_receiver *receiver, void *context)
{
    for (unsigned i = 0; i < MOST_MESSAGES && peer->socket >= 0; i++) {
        struct {
            struct mg_link_message message;
            char terminator;
        } buffer = {0};
        ssize_t length = recv(peer->socket, &buffer.message, sizeof buffer.message, 0);
        if (length < 0 && errno == EAGAIN)
            return;
        if (length < 0 && errno == ECONNRESET) /* It left a question unread. What it sent is still there. */
            continue;
        if (has_call(buffer.message.header.kind))
            buffer.message.call.pid = peer->pid;
        if (length <= 0 || !is_sound(&buffer.message))
            mg_peers_close(peers, peer);
        else
            receiver(context, peer, &buffer.message);
    }
}

bool mg_peers_receive(struct mg_peers *peers, int milliseconds, mg_peer_receiver *receiver, void *context)
{
    struct epoll_event events[64];
    int count = epoll_wait(peers->events, events, MG_COUNT(events), milliseconds);
    for (int i = 0; i < count; i++) {
        uint64_t expirations;
        if (events[i].data.ptr == &peers->timer)
            peers->timer_has_fired |= read(peers->timer, &expirations, sizeof expirations) > 0;
        else if (events[i].data.ptr == &peers->listener)
            accept_peers(peers);
        else
            read_peer(peers, events[i].data.ptr, receiver, context);
    }
    return count > 0;
}

void mg_peers_ask(const struct mg_peer *peer, enum mg_link_kind question)
{
    struct mg_link_header header = {MG_LINK_VERSION, .kind = question};
    send(peer->socket, &header, sizeof header, MSG_NOSIGNAL);
}

void mg_peers_close(struct mg_peers *peers, struct mg_peer *peer)
{
    epoll_ctl(peers->events, EPOLL_CTL_DEL, peer->socket, NULL);
    close(peer->socket);
    peer->socket = -1;
    peer->is_process = peer->wants_waves = false;
}

void mg_peers_answer(struct mg_peers *peers, struct mg_peer *peer, const json_t *answer)
{
    int file = memfd_create("morgana-answer", MFD_CLOEXEC);
    if (json_dumpfd(answer, file, MG_JSON_DIGITS) == 0 && lseek(file, 0, SEEK_SET) == 0)
        mg_protocol_send(peer->socket, "", 1, file, 0);
    close(file);
    mg_peers_close(peers, peer);
}

void mg_peers_sweep(struct mg_peers *peers)
{
    size_t kept = 0;
    for (size_t i = 0; i < peers->count; i++) {
        struct mg_peer *peer = peers->items[i];
        if (peer->socket >= 0) {
            peers->items[kept++] = peer;
        } else {
            free(peer->pollers.items);
            free(peer->next_pollers.items);
            free(peer->snapshot);
            free(peer);
        }
    }
    peers->count = kept;
}
