/* A stream of dwords from a queue's ring and from the indirect buffers that it calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gpu/worker.h"

#define MG_STREAM_MAX_DEPTH 2

struct mg_stream {
    uint64_t read, write; /* Dwords of the ring since the queue was made. */
    unsigned depth;
    struct {
        uint64_t address, dwords; /* What is left. */
    } buffers[MG_STREAM_MAX_DEPTH];
};

/* These act on the stream of the worker's queue. */

/* How many dwords can be read from the ring, or from the current indirect buffer. */
uint64_t mg_stream_available(const struct mg_worker *worker);

/* Whether a packet of this length is all there. In a buffer it never will be, which ends the work. */
bool mg_stream_holds(struct mg_worker *worker, uint64_t dwords);

uint32_t mg_stream_peek(struct mg_worker *worker, uint64_t index);

/* Moves past a packet, and then into the buffer that it calls, unless that has no dwords. */
void mg_stream_advance(struct mg_worker *worker, uint64_t dwords, uint64_t buffer, uint64_t buffer_dwords);

static inline bool mg_stream_is_empty(const struct mg_stream *stream)
{
    return stream->depth == 0 && stream->read == stream->write;
}
