/* Watches a job's processes, and stops them all when one fails, on a signal, or at the time limit. */
#include "launch/supervisor.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "check/settings.h"
#include "gpu/gpu.h"
#include "inject/inject.h"
#include "launch/environment.h"
#include "launch/gdb.h"
#include "launch/memory_guard.h"
#include "launch/process.h"
#include "launch/time_limit.h"
#include "monitor/monitor.h"
#include "wave/weak_memory.h"

/* In milliseconds. */
enum {
    STOP_GRACE = 2000,       /* From morgana's own SIGTERM to SIGKILL. */
    INTERRUPT_GRACE = 10000, /* From a signal that it passed on: the workload may be saving its state. */
    REPEAT_WINDOW = 500,     /* timeout(1) and Slurm send one signal by two routes. */
    READER_PATIENCE = 2000,  /* How long a stopped run waits for a reader that reads nothing. */
    STOP_POLL = 20,          /* Only a child's end wakes the supervisor, not a grandchild's. */
};

enum {
    SIGNAL_SLOT,
    FRONT_SLOT,
    REPORT_SLOT,
    MONITOR_SLOT,
    FIRST_DAEMON_SLOT
};

struct supervisor {
    const struct mg_job *job;
    struct mg_outcome *outcome;
    struct mg_session session;
    struct mg_workload workload;
    struct mg_monitor *monitor;
    struct pollfd *slots;
    pid_t rank_pids[MG_MAX_RANKS];
    bool ranks_changed;
    uint32_t ended_children;
    int interruption; /* The signal that asked the run to stop, or 0. */
    uint64_t interrupted_at;
    struct mg_time_limit time_limit;
    struct mg_memory_guard memory_guard;
    uint64_t kill_at;         /* 0 for never. */
    uint64_t output_moved_at; /* When output was last read, or none was waiting. */
    bool emptied;             /* No process of the workload is left. */
};

void mg_supervisor_conclude(struct mg_outcome *outcome, enum mg_ending ending, int status, const char *format,
                            ...)
{
    if (outcome->ending != MG_ENDING_NONE)
        return;
    outcome->ending = ending;
    outcome->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome->reason.text, sizeof outcome->reason.text, format, arguments);
    va_end(arguments);
}

static size_t signal_workload(const struct supervisor *self, int signal, pid_t spared_group)
{
    struct mg_spared spared = {self->session.daemons, self->job->node_count, spared_group};
    return mg_launch_signal_descendants(signal, &spared);
}

/* Asks every process to end, unless that has been done. */
static void stop(struct supervisor *self, int signal, pid_t spared_group, unsigned grace)
{
    if (self->kill_at)
        return;
    self->kill_at = mg_clock_ms() + grace;
    if (self->monitor)
        mg_monitor_stand_down(self->monitor);
    if (signal_workload(self, signal, spared_group))
        signal_workload(self, SIGCONT, 0);
}

static void abandon(struct supervisor *self)
{
    self->kill_at = mg_clock_ms();
    mg_relay_mute(self->workload.relay);
}

/* `who` ended with a status other than 0. */
static void fail(struct supervisor *self, const char *who, int status, int signal)
{
    struct mg_outcome *outcome = self->outcome;
    if (outcome->ending == MG_ENDING_NONE) {
        bool alone = self->job->world_size == 1 || self->job->join;
        outcome->self_evident =
            self->interruption || signal == SIGINT || signal == SIGPIPE || (alone && !signal);
        MG_AUTO_FREE char *name = mg_launch_signal_name(signal);
        MG_AUTO_FREE char *how = signal ? mg_text_format("was killed by %s", name)
                                        : mg_text_format("exited with status %d", status);
        bool interrupted = self->interruption || signal == SIGINT;
        mg_supervisor_conclude(outcome, interrupted ? MG_ENDING_INTERRUPTED : MG_ENDING_FAILED, status,
                               "%s %s", who, how);
    }
    stop(self, SIGTERM, 0, STOP_GRACE);
}

static void end_rank(struct supervisor *self, uint32_t index, int status, int signal)
{
    self->outcome->ranks[index] = (struct mg_rank_outcome){true, status, signal};
    self->rank_pids[index] = 0;
    self->ranks_changed = true;
    MG_AUTO_FREE char *who = mg_text_format("rank %u", self->job->ranks[index].rank);
    mg_log_verbose("%s ended with status %d", who, status);
    if (status)
        fail(self, who, status, signal);
}

/* Reads what the launcher's script says of each rank. Its lines are short, so each comes whole. */
static void read_reports(struct supervisor *self)
{
    MG_AUTO_FREE char *text = NULL;
    char piece[PIPE_BUF];
    for (ssize_t length; (length = read(self->workload.reports, piece, sizeof piece)) > 0;)
        mg_text_append(&text, "%.*s", (int)length, piece);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *rank_text = strsep(&line, " "), *event = strsep(&line, " ");
        uint32_t rank, value;
        if (!mg_text_to_number(line, &value) || !mg_text_to_number(rank_text, &rank) ||
            rank >= self->job->rank_count)
            continue;
        if (strcmp(event, "started") == 0) {
            self->rank_pids[rank] = (pid_t)value;
            self->ranks_changed = true;
        } else {
            int signal = (int)value - MG_STATUS_SIGNALED;
            end_rank(self, rank, (int)value, signal > 0 && signal < NSIG ? signal : 0);
        }
    }
}

static void end_child(struct supervisor *self, uint32_t index, int wait_status)
{
    int status = mg_launch_exit_status(wait_status),
        signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    self->workload.children[index] = 0;
    self->ended_children++;
    if (!self->job->launcher) {
        end_rank(self, index, status, signal);
        return;
    }
    read_reports(self);
    if (status)
        fail(self, mg_launch_launcher_name(self->job->launcher), status, signal);
}

/* Of children that are found dead together, one that was killed is blamed first: the others probably failed
 * because they lost it. */
static void reap(struct supervisor *self)
{
    struct {
        uint32_t index;
        int status;
    } exited[MG_MAX_RANKS];
    size_t exited_count = 0;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (uint32_t node = 0; node < self->job->node_count; node++)
            if (self->session.daemons[node] == pid)
                self->session.daemons[node] = 0;
        for (uint32_t i = 0; i < self->workload.child_count; i++) {
            if (self->workload.children[i] != pid)
                continue;
            if (WIFSIGNALED(status)) {
                end_child(self, i, status);
            } else {
                exited[exited_count].index = i;
                exited[exited_count++].status = status;
            }
        }
    }
    for (size_t i = 0; i < exited_count; i++)
        end_child(self, exited[i].index, exited[i].status);
}

/* A run whose output was cut off has not passed. The relay says so, since a plain write could block too. */
static void cut_off_output(struct supervisor *self, void (*mute)(struct mg_relay *))
{
    struct mg_outcome *outcome = self->outcome;
    mute(self->workload.relay);
    self->output_moved_at = mg_clock_ms();
    if (outcome->ending != MG_ENDING_NONE)
        return;
    mg_supervisor_conclude(outcome, self->interruption ? MG_ENDING_INTERRUPTED : MG_ENDING_TIMED_OUT,
                           self->interruption ? MG_STATUS_SIGNALED + self->interruption : MG_STATUS_TIMED_OUT,
                           "the run was stopped before all its output was read");
    outcome->self_evident = true;
    mg_relay_say(self->workload.relay, outcome->reason.text);
}

static void interrupt(struct supervisor *self, int signal, bool typed)
{
    /* The terminal has already sent a typed signal to morgana's process group. */
    pid_t reached = typed ? self->workload.inheritance.process_group : 0;
    bool is_running = self->workload.child_count && !self->emptied;
    if (typed && is_running && mg_gdb_is_interactive(self->job) && !self->kill_at)
        return; /* gdb has had it. */
    if (typed && is_running && self->job->rank_count == 1) {
        /* A shell or a Python prompt takes Ctrl-C and carries on. */
        signal_workload(self, signal, reached);
    } else if (!self->interruption) {
        self->interruption = signal;
        if (!self->emptied && self->outcome->status == MG_STATUS_SIGNALED + signal)
            self->kill_at = 0; /* It killed a rank before it came here. The others keep their grace. */
        stop(self, signal, reached, INTERRUPT_GRACE);
        self->interrupted_at = mg_clock_ms();
    } else if (mg_clock_ms() - self->interrupted_at > REPEAT_WINDOW) {
        self->kill_at = mg_clock_ms();
        if (self->emptied)
            cut_off_output(self, mg_relay_mute);
    }
}

/* Schedulers send USR1 and USR2 to ask for a checkpoint. They would kill a rank's helper processes. */
static void notify_ranks(const struct supervisor *self, int signal)
{
    for (uint32_t i = 0; i < self->job->rank_count; i++)
        if (self->rank_pids[i])
            kill(self->rank_pids[i], signal);
}

static void read_signals(struct supervisor *self)
{
    struct signalfd_siginfo info;
    while (read(self->slots[SIGNAL_SLOT].fd, &info, sizeof info) == sizeof info) {
        int signal = (int)info.ssi_signo;
        if (signal == SIGUSR1 || signal == SIGUSR2)
            notify_ranks(self, signal);
        else if (signal != SIGCHLD)
            interrupt(self, signal, info.ssi_code == SI_QUEUE && info.ssi_int == 1);
    }
}

static void check_slots(struct supervisor *self)
{
    if (self->slots[FRONT_SLOT].revents) {
        self->slots[FRONT_SLOT].fd = -1;
        mg_supervisor_conclude(self->outcome, MG_ENDING_INTERRUPTED, MG_STATUS_SIGNALED + SIGKILL,
                               "morgana was killed");
        abandon(self);
    }
    for (uint32_t node = 0; node < self->session.daemon_count; node++) {
        if (!self->slots[FIRST_DAEMON_SLOT + node].revents || mg_session_check_daemon(&self->session, node))
            continue;
        self->slots[FIRST_DAEMON_SLOT + node].fd = -1;
        mg_supervisor_conclude(self->outcome, MG_ENDING_ERROR, 1, "the daemon of node %u died",
                               self->job->node.node_rank + node);
        stop(self, SIGTERM, 0, STOP_GRACE);
    }
    if (self->slots[REPORT_SLOT].revents)
        read_reports(self);
    if (self->slots[MONITOR_SLOT].revents)
        mg_monitor_pump(self->monitor);
}

static void say(void *context, const char *text)
{
    mg_relay_say(((struct supervisor *)context)->workload.relay, text);
}

static bool holds_up_output(void *context)
{
    return mg_relay_is_stalled(((const struct supervisor *)context)->workload.relay);
}

static pid_t *list_workload(void *context, size_t *count)
{
    const struct supervisor *self = context;
    return mg_launch_list_descendants(&(struct mg_spared){self->session.daemons, self->job->node_count, 0},
                                      count);
}

static const char *find_slow_option(const struct mg_job *job)
{
    unsigned checks = 0;
    mg_check_parse(mg_launch_variable(job, MG_CHECK_VARIABLE), &checks, &(struct mg_error){0});
    if (checks & MG_CHECKS_OF_WAVES)
        return "--check";
    if (mg_launch_setting(job, MG_WEAK_MEMORY_VARIABLE))
        return "--weak-memory";
    return mg_launch_setting(job, MG_SCHEDULE_SEED_VARIABLE) ? "--schedule-seed" : NULL;
}

static bool start_monitor(struct supervisor *self, const char *record, struct mg_error *error)
{
    MG_AUTO_FREE char *findings = record ? mg_text_format("%s/" MG_RECORD_FINDINGS, record) : NULL;
    struct mg_monitor_options options = {
        .directory = self->session.directory,
        .findings_path = findings,
        .suppressions = &self->job->suppressions,
        .hang_seconds = self->job->hang_seconds,
        .sees_all_ranks = !self->job->task && !self->job->join,
        .is_at_terminal = isatty(STDERR_FILENO),
        .waits_for_user = mg_gdb_is_interactive(self->job),
        .slow_option = find_slow_option(self->job),
        .task = mg_session_place_task(&self->session, self->job),
        .world_size = self->job->world_size,
        .context = self,
        .say = say,
        .holds_up_output = holds_up_output,
        .list_processes = list_workload,
    };
    if (!(self->monitor = mg_monitor_create(&options, error)))
        return false;
    setenv(MG_MONITOR_VARIABLE, mg_monitor_address(self->monitor), 1);
    self->slots[MONITOR_SLOT] = (struct pollfd){.fd = mg_monitor_descriptor(self->monitor), .events = POLLIN};
    return true;
}

static void count_findings(struct supervisor *self)
{
    struct mg_outcome *outcome = self->outcome;
    struct mg_findings_count count = mg_monitor_conclude(self->monitor);
    self->slots[MONITOR_SLOT].fd = -1;
    outcome->finding_count = count.all;
    const char *injections = getenv(MG_INJECT_VARIABLE);
    if (injections && *injections && !count.injections && !self->job->task)
        say(self, "nothing was injected: no process came to such an event");
    int chosen = self->job->error_status;
    int status = chosen < 0 ? count.untaken_by_checks > 0 : count.all ? chosen : 0;
    if (!status || self->interruption)
        return;
    if (outcome->ending == MG_ENDING_FAILED && chosen > 0)
        outcome->status = status;
    outcome->self_evident |= outcome->ending == MG_ENDING_NONE && count.by_checks;
    mg_supervisor_conclude(outcome, MG_ENDING_FAILED, status, "there %s %u finding%s",
                           count.all == 1 ? "was" : "were", count.all, count.all == 1 ? "" : "s");
}

/* With no grace, since the processes would go on growing. */
static void check_memory(struct supervisor *self)
{
    MG_AUTO_FREE char *explanation = self->kill_at ? NULL : mg_memory_guard_check(&self->memory_guard);
    if (!explanation)
        return;
    stop(self, SIGKILL, 0, 0);
    say(self, explanation);
    self->outcome->self_evident = true;
    mg_supervisor_conclude(self->outcome, MG_ENDING_FAILED, MG_STATUS_SIGNALED + SIGKILL, "%.*s",
                           (int)strcspn(explanation, "\n"), explanation);
}

static void check_progress(struct supervisor *self)
{
    if (self->ended_children == self->workload.child_count && !mg_monitor_is_needed(self->monitor))
        stop(self, SIGTERM, 0, STOP_GRACE); /* Whatever the ranks left running. */
    uint32_t hung_seconds = mg_monitor_given_up_after(self->monitor);
    if (hung_seconds && !self->kill_at) {
        mg_supervisor_conclude(self->outcome, MG_ENDING_TIMED_OUT, MG_STATUS_TIMED_OUT,
                               "the run was stopped after it had hung for %u s", hung_seconds);
        stop(self, SIGTERM, 0, STOP_GRACE);
    }
    check_memory(self);
    mg_time_limit_update(&self->time_limit);
    if (!self->kill_at && mg_time_limit_is_reached(&self->time_limit)) {
        mg_monitor_explain_timeout(self->monitor);
        mg_supervisor_conclude(self->outcome, MG_ENDING_TIMED_OUT, MG_STATUS_TIMED_OUT,
                               "the run was stopped at its time limit of %u s", self->job->timeout_seconds);
        stop(self, SIGTERM, 0, STOP_GRACE);
    }
    if (self->kill_at && !self->emptied &&
        signal_workload(self, mg_clock_ms() >= self->kill_at ? SIGKILL : 0, 0) == 0) {
        reap(self);
        self->emptied = true;
        count_findings(self);
    }
    if (self->ranks_changed && !self->job->join)
        mg_session_publish_ranks(&self->session, self->job, self->rank_pids);
    self->ranks_changed = false;
}

static int time_to_wait(const struct supervisor *self)
{
    if (self->emptied && !mg_relay_is_stalled(self->workload.relay))
        return 0;
    if (self->kill_at)
        return STOP_POLL;
    /* Without a sign, -1 for never is the longest. */
    return (int)mg_min((unsigned)mg_time_limit_wait(&self->time_limit),
                       (unsigned)mg_memory_guard_wait(&self->memory_guard));
}

/* Output waits for a slow reader. A run that was told to stop gives up on one that reads nothing. */
static bool has_waited_enough_for_reader(const struct supervisor *self)
{
    bool told_to_stop = self->interruption || self->outcome->ending == MG_ENDING_TIMED_OUT ||
                        mg_time_limit_is_reached(&self->time_limit);
    return self->emptied && told_to_stop && mg_relay_is_stalled(self->workload.relay) &&
           mg_clock_ms() >= mg_max(self->kill_at, self->output_moved_at + READER_PATIENCE);
}

static void watch(struct supervisor *self)
{
    struct mg_relay *relay = self->workload.relay;
    self->slots[REPORT_SLOT] = (struct pollfd){.fd = self->workload.reports, .events = POLLIN};
    for (uint32_t node = 0; node < self->session.daemon_count; node++)
        self->slots[FIRST_DAEMON_SLOT + node] =
            (struct pollfd){.fd = self->session.daemon_stderr[node], .events = POLLIN};
    size_t own_count = FIRST_DAEMON_SLOT + self->session.daemon_count;

    for (check_progress(self); !self->emptied || !mg_relay_is_done(relay); check_progress(self)) {
        poll(self->slots, own_count + mg_relay_watch(relay, self->slots + own_count), time_to_wait(self));
        if (!mg_relay_is_stalled(relay) || self->slots[own_count].revents)
            self->output_moved_at = mg_clock_ms();
        read_signals(self);
        check_slots(self);
        reap(self);
        if (has_waited_enough_for_reader(self))
            cut_off_output(self, mg_relay_mute_stalled);
        mg_relay_pump(relay, self->emptied);
    }
}

/* In a group of its own the supervisor survives a SIGKILL to morgana's, and can clean up after it. */
static void leave_process_group(struct mg_inheritance *inheritance)
{
    prctl(PR_SET_NAME, "morgana-watch");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    inheritance->process_group = getpgrp();
    if (inheritance->process_group) /* 0 is a group from outside this pid namespace, with no way back in. */
        setpgid(0, 0);
    sigset_t unwanted;
    sigemptyset(&unwanted);
    sigaddset(&unwanted, SIGTTOU);
    sigaddset(&unwanted, SIGPIPE);
    sigaddset(&unwanted, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &unwanted, NULL);
    getrlimit(RLIMIT_NOFILE, &inheritance->open_files);
    rlim_t most = inheritance->open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
}

static bool enter_working_directory(const char *directory, struct mg_error *error)
{
    if (!directory)
        return true;
    if (chdir(directory) != 0)
        return mg_error_set(error, "cannot enter the working directory %s: %m", directory);
    MG_AUTO_FREE char *here = getcwd(NULL, 0);
    if (here)
        setenv("PWD", here, 1);
    return true;
}

static bool enter_sdk(const struct mg_job *job, const struct mg_sdk *sdk, struct mg_error *error)
{
    return !sdk->root || (job->gdb.pid ? mg_sdk_enter_beside(job->gdb.pid, error) : mg_sdk_enter(sdk, error));
}

static void run_in_session(struct supervisor *self, const struct mg_assignment *assignment)
{
    const struct mg_job *job = self->job;
    struct mg_error error;
    if (!mg_session_join(&self->session, job, self->outcome->run_id, &error) ||
        !mg_environment_prepare(job, &self->session, assignment->library, assignment->record->directory,
                                &error) ||
        !mg_memory_guard_start(&self->memory_guard, &error) ||
        !start_monitor(self, assignment->tracing->directory, &error)) {
        mg_supervisor_conclude(self->outcome, MG_ENDING_ERROR, 1, "%s", error.text);
        return;
    }
    mg_log_verbose("run %s: %u node(s) of %u %s in %s", self->outcome->run_id, job->node_count,
                   job->node.gpu_count, job->node.profile.name, self->session.directory);
    read_signals(self);
    if (self->interruption) {
        mg_supervisor_conclude(self->outcome, MG_ENDING_INTERRUPTED, MG_STATUS_SIGNALED + self->interruption,
                               "the run was interrupted before it started");
        return;
    }
    int status = mg_workload_start(&self->workload, &error);
    if (getppid() == assignment->front_pid)
        kill(assignment->front_pid, MG_SIGNAL_STARTED);
    if (status) {
        mg_supervisor_conclude(self->outcome, MG_ENDING_ERROR, status, "%s", error.text);
        stop(self, SIGTERM, 0, STOP_GRACE);
    }
    if (!job->launcher)
        memcpy(self->rank_pids, self->workload.children, sizeof self->rank_pids);
    self->ranks_changed = true;
    self->time_limit = mg_time_limit_start(job->timeout_seconds, assignment->front_pid);
    watch(self);
    const char *loss = mg_relay_loss(self->workload.relay);
    if (loss && self->outcome->ending == MG_ENDING_NONE) {
        self->outcome->self_evident = true;
        mg_supervisor_conclude(self->outcome, MG_ENDING_ERROR, 1, "%s", loss);
    }
    mg_supervisor_conclude(self->outcome, self->interruption ? MG_ENDING_INTERRUPTED : MG_ENDING_PASSED, 0,
                           "%s", "");
}

void mg_supervisor_run(const struct mg_assignment *assignment)
{
    const struct mg_job *job = assignment->job;
    struct supervisor *self = mg_alloc(sizeof *self);
    self->job = self->workload.job = job;
    self->outcome = assignment->outcome;
    self->workload.session = &self->session;
    self->workload.record = assignment->record;
    self->workload.inheritance = assignment->inheritance;
    self->workload.relay = mg_relay_create();
    self->workload.reports = -1;
    leave_process_group(&self->workload.inheritance);

    size_t stream_count = 2 * ((size_t)job->rank_count + job->node_count);
    self->slots = mg_alloc((FIRST_DAEMON_SLOT + job->node_count + stream_count) * sizeof *self->slots);
    int signals = signalfd(-1, &assignment->signals, SFD_NONBLOCK | SFD_CLOEXEC);
    self->slots[SIGNAL_SLOT] = (struct pollfd){.fd = signals, .events = POLLIN};
    self->slots[FRONT_SLOT] = (struct pollfd){.fd = assignment->front, .events = POLLIN};

    struct mg_error error;
    if ((signals >= 0 || mg_error_set(&error, "cannot watch for signals: %m")) &&
        enter_sdk(job, assignment->sdk, &error) && enter_working_directory(job->working_directory, &error)) {
        run_in_session(self, assignment);
        mg_session_leave(&self->session);
    } else {
        mg_supervisor_conclude(self->outcome, MG_ENDING_ERROR, 1, "%s", error.text);
    }
}
