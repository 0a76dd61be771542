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
    unsigned
        sleeper_heartbeats; /* Not 0 while a host is in the state MG_HOST_SLEEPING, and a little after. */

    struct mg_survey_request request; /* What the next round needs of other tasks. */
};

/* Judges the last round of heartbeats, and asks for the next. Returns whether this was a move. `others`
 * is what other tasks have seen, or zeros. */
bool mg_progress_update(struct mg_progress *progress, const struct mg_peers *peers,
                        const struct mg_monitor_options *options, const struct mg_survey *others);

/* In place of that, for a monitor whose leader judges. */
struct mg_survey mg_progress_survey(struct mg_progress *progress, const struct mg_peers *peers,
                                    const struct mg_monitor_options *options,
                                    struct mg_survey_request request);

void mg_survey_add(struct mg_survey *sum, const struct mg_survey *part);

static inline uint64_t mg_progress_seconds(uint64_t heartbeats)
{
    return heartbeats * MG_HEARTBEAT_MS / 1000;
}
