/* Exit statuses, and the process tree as /proc shows it. */
#include "launch/process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/threads.h"

int mg_launch_explain_exec_failure(const char *command, int cause, struct mg_error *error)
{
    if (cause != ENOENT && cause != ENOTDIR) {
        mg_error_set(error, "cannot run %s: %s", command, strerror(cause));
        return MG_STATUS_NOT_EXECUTABLE;
    }
    if (strchr(command, '/') && mg_path_exists(command))
        mg_error_set(error, "cannot run %s: its interpreter was not found", command);
    else
        mg_error_set(error, "%s: command not found", command);
    return MG_STATUS_NOT_FOUND;
}

int mg_launch_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? MG_STATUS_SIGNALED + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

char *mg_launch_signal_name(int signal)
{
    const char *name = sigabbrev_np(signal);
    return name ? mg_text_format("SIG%s", name) : mg_text_format("signal %d", signal);
}

void mg_launch_block_signals(sigset_t *blocked, sigset_t *previous)
{
    static const int signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2};
    sigemptyset(blocked);
    for (size_t i = 0; i < MG_COUNT(signals); i++)
        sigaddset(blocked, signals[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* As under nohup. */
        sigaddset(blocked, SIGHUP);
    sigprocmask(SIG_BLOCK, blocked, previous);
}

struct process {
    pid_t pid, parent, group;
    bool living;
};

static bool read_process(const char *name, struct process *process)
{
    uint32_t pid;
    struct mg_thread_status first;
    if (!mg_text_to_number(name, &pid) || !mg_threads_read_status((pid_t)pid, (pid_t)pid, &first))
        return false;
    /* A process whose first thread has ended shows as a zombie while its other threads run. */
    *process =
        (struct process){(pid_t)pid, first.parent, first.group, first.state != 'Z' || first.threads > 1};
    return true;
}

static bool is_spared(const struct process *process, const struct mg_spared *spared)
{
    for (size_t i = 0; i < spared->count; i++)
        if (spared->pids[i] == process->pid)
            return true;
    return spared->group && spared->group == process->group;
}

static int compare_parents(const void *left, const void *right)
{
    return ((const struct process *)left)->parent - ((const struct process *)right)->parent;
}

static size_t first_child(const struct process *sorted, size_t count, pid_t parent)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (sorted[middle].parent < parent)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

pid_t *mg_launch_list_descendants(const struct mg_spared *spared, size_t *listed)
{
    MG_AUTO_WORDS struct mg_words names = mg_path_list("/proc");
    MG_AUTO_FREE struct process *all = mg_alloc((names.count + 1) * sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++)
        count += read_process(names.items[i], &all[count]);
    qsort(all, count, sizeof *all, compare_parents);

    /* Gathers this process's family, generation by generation. */
    MG_AUTO_FREE pid_t *family = mg_alloc((count + 1) * sizeof *family);
    pid_t *pids = mg_alloc((count + 1) * sizeof *pids);
    size_t found = 1;
    family[0] = getpid();
    *listed = 0;
    for (size_t parent = 0; parent < found; parent++) {
        for (size_t i = first_child(all, count, family[parent]); i < count && all[i].parent == family[parent];
             i++) {
            if (all[i].pid == family[0]) /* A reused pid can make this process seem its own descendant. */
                continue;
            family[found++] = all[i].pid;
            if (all[i].living && !is_spared(&all[i], spared))
                pids[(*listed)++] = all[i].pid;
        }
    }
    return pids;
}

size_t mg_launch_signal_descendants(int signal, const struct mg_spared *spared)
{
    size_t count, signaled = 0;
    MG_AUTO_FREE pid_t *pids = mg_launch_list_descendants(spared, &count);
    for (size_t i = 0; i < count; i++)
        signaled += kill(pids[i], signal) == 0;
    return signaled;
}
