/* The engine behind an SDMA queue. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gpu/worker.h"

struct mg_sdma {
    uint64_t read, write;                    /* Byte counts since the queue was made. */
    uint64_t indirect_address, indirect_end; /* What is left of an indirect buffer. */
    uint64_t done; /* Bytes of the packet in hand that have been copied or filled. */
};

/* Runs packets until one has to wait or the worker's budget is spent. Returns whether anything happened. */
bool mg_sdma_process(struct mg_worker *worker);
