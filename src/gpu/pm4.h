/* PM4 commands, the compute command processor's own language. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gpu/worker.h"

/* The part of an indirect buffer that has yet to run. It is empty between buffers. */
struct mg_pm4_stream {
    uint64_t address, end;
};

/* Runs the buffer that an INDIRECT_BUFFER command names. Returns false if it has to wait, and must then be
 * called again with the same arguments. */
bool mg_pm4_run_indirect(struct mg_worker *worker, struct mg_pm4_stream *stream, const uint32_t command[4]);
