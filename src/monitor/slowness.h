/* Tells someone who waits at a terminal why the run is slow. Private to this module. */
#pragma once

#include "monitor/monitor.h"
#include "monitor/peers.h"

/* Counts of heartbeats. */
struct mg_slowness {
    unsigned heartbeats, checking, compiling;
};

/* Call it once for each heartbeat. */
void mg_slowness_update(struct mg_slowness *slowness, const struct mg_peers *peers,
                        const struct mg_monitor_options *options, bool has_moved);
