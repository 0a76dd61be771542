/* Starts the processes of a job: its ranks, or the launchers that start them. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "launch/record.h"
#include "launch/relay.h"
#include "launch/session.h"

/* What morgana was given and the supervisor has changed for itself. The workload gets it back. */
struct mg_inheritance {
    sigset_t signal_mask;
    struct rlimit open_files;
    pid_t process_group;
};

struct mg_workload {
    const struct mg_job *job;
    const struct mg_session *session;
    const struct mg_record *record;
    struct mg_inheritance inheritance;
    struct mg_relay *relay;
    int reports;          /* Where a launcher's ranks report, or -1. */
    uint32_t child_count; /* Without a launcher, the children are the ranks. */
    pid_t children[MG_MAX_RANKS];
};

/* Adds to `relay`, and fills in the members after it. Returns 0, or the exit status that goes with the error.
 */
int mg_workload_start(struct mg_workload *workload, struct mg_error *error);
