/* What the ranks' queues and waves are doing, in words and as JSON. */
#pragma once

#include "monitor/collectives.h"
#include "monitor/peer.h"

/* Adds lines to `text`, each after a newline, and returns the process's description. */
json_t *mg_snapshot_show(const struct mg_peer *process, struct mg_collectives *collectives,
                         struct mg_symbols *symbols, char **text);
