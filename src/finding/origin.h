/* What the host was doing when it queued each AQL packet. A kernel runs long after its launch has returned.
 */
#pragma once

#include "python/line.h"

struct mg_origin {
    const struct mg_python_line *line; /* Or NULL. */
    uint64_t blocks_time;              /* By the clock of check/blocks.h, or 0. */
    uint64_t queue;                    /* The address of its hsa_queue_t, or 0. */
};

/* `queue` is the address of the hsa_queue_t, whose ring holds `ring_packets`. */
void mg_origin_note(uint64_t queue, uint32_t ring_packets, uint64_t packet, struct mg_origin origin);

/* Zeros if none was noted. */
struct mg_origin mg_origin_find(uint64_t queue, uint32_t ring_packets, uint64_t packet);
