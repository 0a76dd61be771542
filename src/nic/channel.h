/* Two rings of bytes in memory that two processes share. A Unix socket between them hands the memory over,
 * wakes one that sleeps, and shows when one has gone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MG_CHANNEL_RING_SIZE (2U << 20)

/* The process that a channel is meant to reach. */
struct mg_fabric_address {
    uint32_t node, slot;
};

struct mg_channel {
    char *memory; /* NULL until it is open. */
    struct mg_channel_side *ours, *theirs;
    char *out, *in;
    bool has_moved;
};

/* Each end calls one of these on the socket, which it keeps. They return false on failure. */
bool mg_channel_offer(struct mg_channel *channel, int socket, struct mg_fabric_address to);
bool mg_channel_accept(struct mg_channel *channel, int socket, struct mg_fabric_address *to);

void mg_channel_close(struct mg_channel *channel);

/* The room for writing and the bytes to be read, each of which is contiguous. */
void *mg_channel_room(const struct mg_channel *channel, size_t *size);
const void *mg_channel_unread(const struct mg_channel *channel, size_t *size);
void mg_channel_produce(struct mg_channel *channel, size_t size);
void mg_channel_consume(struct mg_channel *channel, size_t size);

/* Wakes the other end, if it sleeps and this end has produced or consumed since the last call. */
void mg_channel_wake(struct mg_channel *channel, int socket);

/* Before this end sleeps, it must say so and then look at the rings once more. */
void mg_channel_set_asleep(const struct mg_channel *channel, bool is_asleep);

/* For when the socket is ready. Returns false if the other end has gone. */
bool mg_channel_take_wakeup(int socket);
