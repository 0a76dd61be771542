/* Messages of any length on a socket between two monitors. Private to this module. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes that have yet to be sent, or that make no whole frame yet. It starts as zeros. */
struct mg_frames {
    char *bytes;
    size_t size, capacity;
};

void mg_frames_add(struct mg_frames *frames, uint32_t kind, const void *payload, size_t size);

/* Sends as much as the socket takes. Returns false if the connection has ended. */
bool mg_frames_send(struct mg_frames *frames, int socket, int flags);

/* Returns false for a frame that makes no sense. The payload is aligned. */
typedef bool mg_frame_receiver(void *context, uint32_t kind, const void *payload, size_t size);

/* Passes on what has come, without waiting. Returns false if the connection has ended or must end. */
bool mg_frames_receive(struct mg_frames *frames, int socket, mg_frame_receiver *receiver, void *context);

void mg_frames_clear(struct mg_frames *frames);
