/* One morgana's membership of a live run. The first member brings up the nodes, and they end with the last.
 */
#pragma once

#include <sys/types.h>

#include "launch/job.h"
#include "launch/registry.h"
#include "monitor/task.h"

struct mg_session {
    struct mg_registry registry;
    char *directory;
    json_t *description;
    int membership;                   /* A shared lock on the run's description. */
    int lifeline;                     /* A FIFO. The daemons end when no member has it open. */
    int master_claim, launcher_claim; /* Sockets that keep the ports for this run, or -1. */
    uint32_t daemon_count;
    int daemon_stderr[MG_MAX_NODES]; /* FIFOs. Each hangs up when its daemon ends. */
    pid_t daemons[MG_MAX_NODES];     /* 0 where another member started it. */
    char *rank_list;                 /* The path of this member's list of ranks, once it has one. */
};

/* Makes the job's run, or joins it. Call mg_session_leave even after a failure. */
bool mg_session_join(struct mg_session *session, const struct mg_job *job, const char *id,
                     struct mg_error *error);
void mg_session_leave(struct mg_session *session);

/* Where the monitors of a launcher's tasks meet. Zeros if the job is no task. */
struct mg_task_place mg_session_place_task(const struct mg_session *session, const struct mg_job *job);

/* Passes on what a daemon has said, and returns whether it is alive. */
bool mg_session_check_daemon(const struct mg_session *session, uint32_t node);

/* Tells `morgana ps` of this member's ranks. One whose pid is 0 is not running. */
void mg_session_publish_ranks(struct mg_session *session, const struct mg_job *job, const pid_t *pids);

/* The ranks of all members of a run. The caller owns the array. */
json_t *mg_session_read_ranks(const char *run_directory);
