/* The supervisor: the process that owns a job's processes, from their start until the last has gone. */
#pragma once

#include "launch/tracing.h"
#include "launch/workload.h"
#include "sdk/sdk.h"

/* The supervisor sends this to its parent when all ranks exist, so that the terminal's signals reach each. */
#define MG_SIGNAL_STARTED SIGRTMIN

struct mg_assignment {
    const struct mg_job *job;
    const struct mg_sdk *sdk; /* Without a root, the job runs on the host. */
    const char *library;
    struct mg_record *record;
    const struct mg_tracing *tracing;
    struct mg_outcome *outcome;
    struct mg_inheritance inheritance;
    sigset_t signals; /* Blocked already. The terminal has sent the ranks one that has the value 1. */
    pid_t front_pid;  /* The process that the user started. */
    int front;        /* Hangs up if that is killed. */
};

/* Runs the job, and fills in its outcome. It changes this process's group and environment, so exit
 * afterwards. */
void mg_supervisor_run(const struct mg_assignment *assignment);

/* Sets the outcome, unless it has been set: the first cause counts. */
void mg_supervisor_conclude(struct mg_outcome *outcome, enum mg_ending ending, int status, const char *format,
                            ...) MG_PRINTF(4);
