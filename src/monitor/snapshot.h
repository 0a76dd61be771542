/* What the ranks' queues and waves are doing, in words and as JSON. */
#pragma once

#include "monitor/collectives.h"
#include "monitor/folding.h"
#include "monitor/peer.h"

/* Fills in `view`, whose text the caller frees, and returns the process's description. */
json_t *mg_snapshot_show(const struct mg_peer *process, struct mg_collectives *collectives,
                         struct mg_symbols *symbols, struct mg_process_view *view);
