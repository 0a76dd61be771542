/* The front process: the one that the user started. It passes signals to the supervisor, its child, and each
 * cleans up if the other is killed. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "launch/installation.h"
#include "launch/process.h"
#include "launch/secrets.h"
#include "launch/supervisor.h"

#define KILL_POLL_MICROSECONDS 10000

/* The name under which `ps` and `exec` know the run. A launcher's tasks on one host arrive at the same. */
static void name_run(const struct mg_job *job, char *id)
{
    if (job->join || (job->run_id && !job->task))
        snprintf(id, MG_RUN_ID_SIZE, "%s", job->join ? job->join : job->run_id);
    else if (job->task)
        snprintf(id, MG_RUN_ID_SIZE, "%s-host%u", job->task->job, job->task->host_rank);
    else
        snprintf(id, MG_RUN_ID_SIZE, "%d-%04x", getpid(), (uint16_t)mg_clock_ns());
}

/* The terminal's signal misses ranks that do not exist yet. Linux delivers MG_SIGNAL_STARTED after the other
 * pending signals, so one that is taken later was typed when all ranks were there. */
static int pass_signals(pid_t supervisor, const sigset_t *signals)
{
    int status;
    bool ranks_exist = false;
    while (waitpid(supervisor, &status, WNOHANG) == 0) {
        siginfo_t info;
        int signal = sigwaitinfo(signals, &info);
        ranks_exist |= signal == MG_SIGNAL_STARTED;
        if (signal <= 0 || signal == SIGCHLD || signal == MG_SIGNAL_STARTED)
            continue;
        bool typed = info.si_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
        sigqueue(supervisor, signal, (union sigval){.sival_int = typed && ranks_exist});
    }
    return status;
}

static void finish_record(const struct mg_assignment *assignment, uint64_t started)
{
    struct mg_outcome *outcome = assignment->outcome;
    outcome->nanoseconds = mg_clock_ns() - started;
    mg_secrets_mask_text(assignment->job, outcome->reason.text);
    struct mg_error error;
    bool recorded = !assignment->record->directory ||
                    mg_record_update(assignment->record, assignment->job, outcome, &error);
    if (mg_tracing_finish(assignment->tracing, assignment->job, outcome, &error) && recorded)
        return;
    outcome->ending = MG_ENDING_ERROR;
    outcome->status = outcome->status ? outcome->status : 1;
    outcome->reason = error;
    outcome->self_evident = false;
}

static void clean_up_after_supervisor(struct mg_outcome *outcome, int wait_status)
{
    while (mg_launch_signal_descendants(SIGKILL, &(struct mg_spared){0}))
        usleep(KILL_POLL_MICROSECONDS);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    struct mg_error error;
    json_decref(mg_registry_live_runs(&error)); /* Listing removes the dead. */
    mg_supervisor_conclude(outcome, MG_ENDING_ERROR, 1, "morgana's supervisor died (status %d)",
                           mg_launch_exit_status(wait_status));
}

static bool supervise(struct mg_assignment *assignment, uint64_t started, struct mg_error *error)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t awaited = assignment->signals;
    sigaddset(&awaited, MG_SIGNAL_STARTED);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    assignment->front_pid = getpid();
    int alive[2]; /* Nothing is written. The supervisor sees it close if this process is killed. */
    pid_t supervisor = pipe2(alive, O_CLOEXEC) == 0 ? fork() : -1;
    if (supervisor < 0)
        return mg_error_set(error, "cannot start the supervisor: %m");
    if (supervisor == 0) {
        close(alive[1]);
        assignment->front = alive[0];
        mg_supervisor_run(assignment);
        if (poll(&(struct pollfd){.fd = alive[0]}, 1, 0) > 0)
            finish_record(assignment, started);
        _exit(0);
    }
    close(alive[0]);
    int status = pass_signals(supervisor, &awaited);
    if (status != 0)
        clean_up_after_supervisor(assignment->outcome, status);
    close(alive[1]);
    return true;
}

/* Without it RCCL would use sockets, and say nothing. */
static bool check_verbs(const struct mg_job *job, const struct mg_sdk *sdk, struct mg_error *error)
{
    MG_AUTO_FREE char *provider =
        sdk->root ? mg_text_format("%s/etc/libibverbs.d/mlx5.driver", sdk->root) : NULL;
    return !provider || !job->node.profile.nics_per_node || mg_path_exists(provider) ||
           mg_error_set(error, "the SDK has no library for NICs: run `morgana sdk install libibverbs-dev`");
}

void mg_launch_run(const struct mg_job *job, struct mg_outcome *outcome)
{
    uint64_t started = mg_clock_ns();
    struct mg_outcome *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        mg_log_fatal("out of memory");
    name_run(job, shared->run_id);

    struct mg_error error;
    struct mg_sdk sdk = {0};
    struct mg_record record = {0};
    struct mg_tracing tracing = {0};
    MG_AUTO_FREE char *library = mg_installation_find_library(&error);
    struct mg_assignment assignment = {.job = job,
                                       .sdk = &sdk,
                                       .library = library,
                                       .record = &record,
                                       .tracing = &tracing,
                                       .outcome = shared};
    mg_launch_block_signals(&assignment.signals, &assignment.inheritance.signal_mask);
    if (!library || (job->sdk_directory && !mg_sdk_open(job->sdk_directory, &sdk, &error)) ||
        !check_verbs(job, &sdk, &error) ||
        (job->record_directory &&
         !mg_record_create(&record, job, sdk.root ? sdk.root : "", shared, &error)) ||
        !mg_tracing_begin(&tracing, job, shared, record.directory, started, &error) ||
        !supervise(&assignment, started, &error))
        mg_supervisor_conclude(shared, MG_ENDING_ERROR, 1, "%s", error.text);
    finish_record(&assignment, started);

    *outcome = *shared;
    munmap(shared, sizeof *shared);
    json_decref(record.setting);
    mg_tracing_free(&tracing);
    mg_sdk_close(&sdk);
}
