/* morgana's place in a job that srun or mpirun started, one morgana to a task. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/error.h"

struct mg_outside_task {
    const char *launcher; /* "srun" or "mpirun" */
    char job[64];         /* The same for all tasks of one launch, and fit for a file name. */
    uint32_t rank, count;
    uint32_t local_rank, local_count;
    uint32_t host_rank, host_count;
    char head[256]; /* The host of task 0, or empty if the launcher does not say. */
    uint32_t port;  /* Follows from the job, so that all hosts agree on it. */
};

/* Reads the launcher's variables. `task->launcher` stays NULL if there are none, or no other task runs
 * morgana. */
bool mg_outside_find_task(struct mg_outside_task *task, struct mg_error *error);
