/* Whether a job makes progress, on its GPUs or on its hosts. Private to this module. */
#pragma once

#include "monitor/hosts.h"
#include "monitor/monitor.h"
#include "monitor/peers.h"

#define MG_HEARTBEAT_MS 500

struct mg_progress {
    struct mg_hosts *hosts;
    uint32_t arrivals; /* Processes that have opened a GPU, including those that have ended. */
    uint64_t findings; /* A kernel stands still while one is shown, so each counts as progress. */
    uint64_t hash;     /* Of that count, and of every process's. */
    uint64_t moves;    /* Heartbeats at which the GPUs had moved, or nothing was waiting. */

    /* Time is counted in heartbeats, since a clock would go on while the job or the machine is stopped. */
    uint64_t waiting_heartbeats; /* Since the last move. */
    uint64_t quiet_heartbeats;   /* Since the last move, or the last work on a host. */
    bool has_sleeper;            /* A host is in the state MG_HOST_SLEEPING. */
};

/* Judges the last round of heartbeats, and asks for the next. Returns whether this was a move. */
bool mg_progress_update(struct mg_progress *progress, const struct mg_peers *peers,
                        const struct mg_monitor_options *options);

static inline uint64_t mg_progress_seconds(uint64_t heartbeats)
{
    return heartbeats * MG_HEARTBEAT_MS / 1000;
}
