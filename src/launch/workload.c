/* Starts the processes of a job, with their environment and their streams. */
#include "launch/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "launch/environment.h"
#include "launch/gdb.h"
#include "launch/launcher.h"
#include "launch/process.h"
#include "launch/secrets.h"

enum {
    STREAM_COUNT = 3
};

static bool is_relayed(const struct mg_workload *workload)
{
    return workload->job->rank_count > 1 || workload->record->directory;
}

/* `rank` is NULL for a launcher's own output. */
static bool relay_stream(struct mg_workload *workload, const struct mg_rank *rank, int stream, int source,
                         struct mg_error *error)
{
    int copy = -1;
    if (workload->record->directory &&
        (copy = mg_record_open_output(workload->record, rank, stream, error)) < 0)
        return false;
    MG_AUTO_FREE char *prefix = rank ? mg_text_format("[%u] ", rank->rank) : mg_text_format("%s", "");
    mg_relay_add(workload->relay, source, stream, workload->job->rank_count > 1 ? prefix : NULL, copy);
    return true;
}

/* Open for writing too, so that it does not read as ended before its writer comes. */
static int make_fifo(const char *path, struct mg_error *error)
{
    int fifo = mkfifo(path, S_IRUSR | S_IWUSR) == 0 ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fifo < 0)
        mg_error_set(error, "cannot make %s: %m", path);
    return fifo;
}

static bool connect_launcher(struct mg_workload *workload, struct mg_error *error)
{
    const struct mg_job *job = workload->job;
    for (uint32_t i = 0; is_relayed(workload) && i < job->rank_count; i++) {
        for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
            MG_AUTO_FREE char *path = mg_launcher_stream_path(workload->session, job->ranks[i].rank, stream);
            int fifo = make_fifo(path, error);
            if (fifo < 0 || !relay_stream(workload, &job->ranks[i], stream, fifo, error))
                return false;
        }
    }
    MG_AUTO_FREE char *path = mg_text_format("%s/" MG_LAUNCHER_REPORTS, workload->session->directory);
    return (workload->reports = make_fifo(path, error)) >= 0 &&
           mg_launcher_prepare(job, workload->session, workload->record->directory, is_relayed(workload),
                               error);
}

/* Leaves -1 for a stream that the child inherits. */
static bool open_streams(struct mg_workload *workload, const struct mg_rank *rank, int *streams,
                         struct mg_error *error)
{
    if (mg_gdb_debugs(workload->job, rank) && mg_gdb_is_interactive(workload->job))
        return true;
    if (workload->job->rank_count > 1 &&
        (streams[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC)) < 0)
        return mg_error_set(error, "cannot open /dev/null: %m");
    for (int stream = STDOUT_FILENO; is_relayed(workload) && stream <= STDERR_FILENO; stream++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return mg_error_set(error, "cannot make a pipe: %m");
        streams[stream] = ends[1];
        if (!relay_stream(workload, rank, stream, ends[0], error))
            return false;
    }
    return true;
}

/* Returns only if exec fails. */
static void become_child(const struct mg_workload *workload, const struct mg_rank *rank, char *const *command,
                         const int *streams, pid_t supervisor)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        _exit(1);
    /* In morgana's own group it has the terminal, Ctrl-C and Ctrl-Z, as if the shell had started it. At gdb's
     * prompt those are not for the other ranks. */
    if (!mg_gdb_is_interactive(workload->job) || mg_gdb_debugs(workload->job, rank))
        setpgid(0, workload->inheritance.process_group);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (streams[stream] >= 0)
            dup2(streams[stream], stream);
    MG_AUTO_WORDS struct mg_words variables = mg_environment_of_rank(
        workload->job, workload->session, rank, workload->job->launcher ? NULL : workload->record->directory);
    mg_environment_apply(variables.items);
    setrlimit(RLIMIT_NOFILE, &workload->inheritance.open_files);
    signal(SIGINT, SIG_DFL); /* A script's background jobs start with it ignored. */
    sigprocmask(SIG_SETMASK, &workload->inheritance.signal_mask, NULL);
    execvp(command[0], command);
}

static int spawn(struct mg_workload *workload, const struct mg_rank *rank, char *const *command,
                 const int *streams, struct mg_error *error)
{
    int failures[2], cause = 0;
    pid_t supervisor = getpid();
    pid_t child = pipe2(failures, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        mg_error_set(error, "cannot start a process for rank %u: %m", rank->rank);
        return 1;
    }
    if (child == 0) {
        become_child(workload, rank, command, streams, supervisor);
        cause = errno;
        _exit(write(failures[1], &cause, sizeof cause) < 0 ? 1 : MG_STATUS_NOT_FOUND);
    }
    close(failures[1]);
    bool failed = read(failures[0], &cause, sizeof cause) == sizeof cause;
    close(failures[0]);
    if (failed) {
        MG_AUTO_WORDS struct mg_words shown = mg_secrets_mask_command(workload->job);
        bool is_users = strcmp(command[0], workload->job->command[0]) == 0;
        return mg_launch_explain_exec_failure(is_users ? shown.items[0] : command[0], cause, error);
    }
    workload->children[workload->child_count++] = child;
    return 0;
}

int mg_workload_start(struct mg_workload *workload, struct mg_error *error)
{
    const struct mg_job *job = workload->job;
    if (job->launcher && !connect_launcher(workload, error))
        return 1;
    MG_AUTO_WORDS struct mg_words command =
        job->launcher ? mg_launcher_command(job, workload->session) : mg_launcher_rank_command(job);
    uint32_t count = job->launcher ? mg_launcher_process_count(job) : job->rank_count;
    MG_AUTO_WORDS struct mg_words shown = mg_secrets_mask_command(job);
    MG_AUTO_FREE char *line = mg_text_quote_all(job->launcher ? command.items : shown.items);
    mg_log_verbose("starting %u of: %s", count, line);

    int status = 0;
    for (uint32_t i = 0; i < count && !status; i++) {
        /* A launcher has the environment of the first rank that it will start. */
        const struct mg_rank *rank = &job->ranks[job->launcher ? i * job->local_world_size : i];
        int streams[STREAM_COUNT] = {-1, -1, -1};
        MG_AUTO_WORDS struct mg_words words = {0};
        if (!job->launcher && mg_gdb_debugs(job, rank))
            words = mg_gdb_command(job, command.items[0]);
        if (!job->gdb.pid)
            mg_words_add_all(&words, command.items);
        status = open_streams(workload, job->launcher ? NULL : rank, streams, error)
                     ? spawn(workload, rank, words.items, streams, error)
                     : 1;
        for (int stream = 0; stream < STREAM_COUNT; stream++)
            if (streams[stream] >= 0)
                close(streams[stream]);
    }
    return status;
}
