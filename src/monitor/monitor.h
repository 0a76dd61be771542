/* The monitor: the part of a supervisor that hears from every process with a GPU. It shows their findings,
 * compares their collectives, and notices when the whole job hangs. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/error.h"
#include "monitor/findings.h"
#include "monitor/task.h"

struct mg_monitor;

struct mg_monitor_options {
    const char *directory;     /* The run's, for the socket. */
    const char *findings_path; /* NULL to keep none. */
    const struct mg_suppressions *suppressions;
    uint32_t world_size;
    uint32_t hang_seconds; /* After which a hang ends the run. 0 for never. */
    bool sees_all_ranks;   /* Not so under `morgana exec`, nor in a task until all others follow it. */
    struct mg_task_place task;
    bool is_at_terminal;
    bool waits_for_user;     /* A rank is under an interactive gdb, so nothing counts as a hang. */
    const char *slow_option; /* The one that keeps kernels from being compiled, or NULL. */

    void *context;
    void (*say)(void *context, const char *text);
    bool (*holds_up_output)(void *context); /* Its reader has stalled, so ranks may be blocked in `write`. */
    /* All processes of the workload. Release with free. */
    pid_t *(*list_processes)(void *context, size_t *count);
};

/* Returns NULL on failure. */
struct mg_monitor *mg_monitor_create(const struct mg_monitor_options *options, struct mg_error *error);

/* What processes need in MG_MONITOR_VARIABLE. */
const char *mg_monitor_address(const struct mg_monitor *monitor);

/* It is readable when there is something to pump. */
int mg_monitor_descriptor(const struct mg_monitor *monitor);
void mg_monitor_pump(struct mg_monitor *monitor);

/* 0, or the limit that a hang has reached. It has been reported, here or by the leader. */
uint32_t mg_monitor_given_up_after(const struct mg_monitor *monitor);

/* Whether it is the leader of tasks that its own ranks have shared a communicator with, and that still run.
 */
bool mg_monitor_is_needed(const struct mg_monitor *monitor);

/* The run's time is up: shows what its GPUs are running or waiting for, and has the processes print their
 * --stats. */
void mg_monitor_explain_timeout(struct mg_monitor *monitor);

/* The run is being stopped, so what waits from now on does not hang. */
void mg_monitor_stand_down(struct mg_monitor *monitor);

/* Call it when the processes have ended. */
struct mg_findings_count mg_monitor_conclude(struct mg_monitor *monitor);

/* Asks the monitors of a live run for a snapshot. Adds its lines to `text`, and returns its processes. */
json_t *mg_monitor_ask_for_waves(const char *run_directory, char **text);
