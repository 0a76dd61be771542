/* Exit statuses as a shell gives them, and the tree of processes below this one. */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

enum {
    MG_STATUS_TIMED_OUT = 124,
    MG_STATUS_NOT_EXECUTABLE = 126,
    MG_STATUS_NOT_FOUND = 127,
    MG_STATUS_SIGNALED = 128, /* Plus the signal's number. */
};

/* Says why exec failed with the errno `cause`, and returns the exit status for that. */
int mg_launch_explain_exec_failure(const char *command, int cause, struct mg_error *error);

/* The exit status for a status from waitpid. */
int mg_launch_exit_status(int wait_status);

/* Such as "SIGKILL". Release with free. */
char *mg_launch_signal_name(int signal);

/* Blocks SIGCHLD and the signals that morgana passes on, for sigwaitinfo or a signalfd to take. */
void mg_launch_block_signals(sigset_t *blocked, sigset_t *previous);

struct mg_spared {
    const pid_t *pids;
    size_t count;
    pid_t group; /* A process group, or 0. */
};

/* All living descendants but the spared. A subreaper's include those whose parents have ended. Release with
 * free. */
pid_t *mg_launch_list_descendants(const struct mg_spared *spared, size_t *count);

/* Signals them, and returns how many they are. Signal 0 only counts. */
size_t mg_launch_signal_descendants(int signal, const struct mg_spared *spared);
