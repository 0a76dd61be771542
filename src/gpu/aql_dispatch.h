/* Launching a kernel from an AQL packet. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "gpu/packet.h"
#include "gpu/worker.h"

/* Launches the next packet of the worker's queue. Returns false if it must wait for scratch. */
bool mg_aql_dispatch(struct mg_worker *worker, const struct mg_aql_dispatch *packet,
                     const uint8_t cluster_size[3], _Atomic uint64_t *end_ticks);

/* Rewrites a vendor's dispatch packet as the plain one that launches the same. */
void mg_aql_make_plain_dispatch(struct mg_worker *worker, union mg_aql_packet *packet);
