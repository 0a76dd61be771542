/* Moves bytes between a channel and a socket. */
#include "gateway/bridge.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "nic/fabric.h"
#include "nic/objects.h"

enum {
    LINGER_MS = 1000
};

/* Closing a socket with unread bytes would throw away those that are still to be sent. */
static void close_gently(int remote)
{
    char discarded[4096];
    shutdown(remote, SHUT_WR);
    while (poll(&(struct pollfd){.fd = remote, .events = POLLIN}, 1, LINGER_MS) > 0 &&
           recv(remote, discarded, sizeof discarded, MSG_DONTWAIT) > 0) {
    }
    close(remote);
}

void mg_bridge_carry(struct mg_channel *channel, int local, int remote)
{
    for (bool is_local_open = true;;) {
        size_t unread, room;
        mg_channel_set_asleep(channel, true);
        const void *outgoing = mg_channel_unread(channel, &unread);
        void *incoming = mg_channel_room(channel, &room);
        if (!is_local_open && !unread)
            break;
        ssize_t sent = unread ? send(remote, outgoing, unread, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
        /* What the other host sent before it went is still to be read. */
        if (sent < 0 && errno != EAGAIN)
            sent = (ssize_t)unread;
        if (sent > 0)
            mg_channel_consume(channel, (size_t)sent);
        ssize_t received = room ? recv(remote, incoming, room, MSG_DONTWAIT) : -1;
        if (received > 0)
            mg_channel_produce(channel, (size_t)received);
        else if (room && (!received || errno != EAGAIN))
            break;
        mg_channel_wake(channel, local);

        short wanted = (short)((unread ? POLLOUT : 0) | (room ? POLLIN : 0));
        struct pollfd files[] = {{is_local_open ? local : -1, POLLIN, 0}, {wanted ? remote : -1, wanted, 0}};
        if (sent <= 0 && received <= 0 && poll(files, MG_COUNT(files), -1) > 0 && files[0].revents)
            is_local_open = mg_channel_take_wakeup(local);
    }
    close_gently(remote);
}

void mg_bridge_refuse(struct mg_channel *channel, int local, const char *reason)
{
    struct mg_connection connection = {.channel = *channel};
    do {
        mg_channel_set_asleep(channel, true);
        const struct mg_packet *request;
        struct mg_packet *response;
        while ((request = mg_connection_peek(&connection)) &&
               (response = mg_connection_reserve(&connection, MG_REASON_SIZE))) {
            mg_packet_begin_response(response, request, MG_PACKET_DROPPED_FOR_GOOD, -1);
            snprintf(response->payload, MG_REASON_SIZE, "%s", reason);
            response->payload_size = (uint32_t)strlen(response->payload);
            mg_connection_send(&connection, response);
            mg_connection_consume(&connection, request);
        }
        mg_channel_wake(&connection.channel, local);
    } while (mg_channel_take_wakeup(local));
}
