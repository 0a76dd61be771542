/* Runs the steps of a suite, one after another, and judges each. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "launch/process.h"
#include "launch/suite.h"

#define KEPT_LINES 60
#define NANOSECONDS 1000000000ULL

struct runner {
    const char *directory, *id;
    sigset_t signals, inherited_mask;
    int interruption;
    char *log_paths[2]; /* Of the present phase's stdout and stderr. */
    int logs[2];
};

const char *mg_suite_verdict_name(enum mg_verdict verdict)
{
    static const char *const names[] = {
        [MG_VERDICT_SKIPPED] = "skipped", [MG_VERDICT_PASSED] = "passed",
        [MG_VERDICT_FAILED] = "failed",   [MG_VERDICT_TIMED_OUT] = "timed-out",
        [MG_VERDICT_MISSING] = "missing",
    };
    return names[verdict];
}

size_t mg_suite_count(const struct mg_suite_phase *phase, enum mg_verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < phase->count; i++)
        count += phase->steps[i].verdict == verdict;
    return count;
}

char *mg_suite_log_path(const char *phase, const char *directory, const char *id, int stream)
{
    return mg_text_format("%s/%s-%s.%s", directory, phase, id, stream == STDERR_FILENO ? "err" : "out");
}

static _Noreturn void become_step(const struct runner *runner, char *const *command)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setpgid(0, 0); /* So that Ctrl-C reaches it once, through the runner, and ends it. */
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(runner->logs[0], STDOUT_FILENO);
    dup2(runner->logs[1], STDERR_FILENO);
    sigprocmask(SIG_SETMASK, &runner->inherited_mask, NULL);
    execvp(command[0], command);
    struct mg_error error;
    int status = mg_launch_explain_exec_failure(command[0], errno, &error);
    mg_log("%s", error.text);
    _exit(status);
}

static int await_step(struct runner *runner, pid_t child)
{
    int status;
    while (waitpid(child, &status, WNOHANG) == 0) {
        int signal = sigwaitinfo(&runner->signals, NULL);
        if (signal <= 0 || signal == SIGCHLD)
            continue;
        kill(child, signal);
        if (signal != SIGUSR1 && signal != SIGUSR2)
            runner->interruption = signal;
    }
    return mg_launch_exit_status(status);
}

static void judge(struct mg_suite_step *step, int interruption)
{
    int signal = step->status - MG_STATUS_SIGNALED;
    /* A test can exit with morgana's status for a time limit, and srun may replace it with another. */
    bool reached_limit = step->timeout_seconds && step->nanoseconds >= step->timeout_seconds * NANOSECONDS &&
                         (step->status == MG_STATUS_TIMED_OUT || strcmp(step->command.items[0], "srun") == 0);
    step->verdict = MG_VERDICT_FAILED;
    if (interruption) {
        MG_AUTO_FREE char *name = mg_launch_signal_name(interruption);
        step->reason = mg_text_format("interrupted by %s", name);
    } else if (step->status == 0) {
        step->verdict = MG_VERDICT_PASSED;
    } else if (reached_limit) {
        step->verdict = MG_VERDICT_TIMED_OUT;
        step->reason = mg_text_format("still running after %u s", step->timeout_seconds);
    } else if (step->status == MG_STATUS_NOT_FOUND) {
        step->verdict = MG_VERDICT_MISSING;
        step->reason = mg_text_format("command not found");
    } else if (signal > 0 && signal < NSIG) {
        MG_AUTO_FREE char *name = mg_launch_signal_name(signal);
        step->reason = mg_text_format("killed by %s", name);
    } else {
        step->reason = mg_text_format("exit status %d", step->status);
    }
}

static bool run_step(struct runner *runner, struct mg_suite_step *step, struct mg_error *error)
{
    off_t starts[2];
    for (size_t i = 0; i < MG_COUNT(starts); i++) {
        if (dprintf(runner->logs[i], "=== %s ===\n", step->name) < 0)
            return mg_error_set(error, "cannot write %s: %m", runner->log_paths[i]);
        starts[i] = lseek(runner->logs[i], 0, SEEK_END);
    }
    uint64_t started = mg_clock_ns();
    pid_t child = fork();
    if (child < 0)
        return mg_error_set(error, "cannot start %s: %m", step->name);
    if (child == 0)
        become_step(runner, step->command.items);
    step->status = await_step(runner, child);
    step->nanoseconds = mg_clock_ns() - started;
    judge(step, runner->interruption);
    for (size_t i = 0; step->verdict != MG_VERDICT_PASSED && i < MG_COUNT(starts); i++)
        step->output[i] = mg_path_read_tail(runner->log_paths[i], starts[i], KEPT_LINES);
    return true;
}

/* With a reason to skip, the phase only gets its empty logs, so that none is left from an earlier job. */
static bool run_phase(struct runner *runner, struct mg_suite_phase *phase, bool stop_at_failure,
                      const char **skip_reason, struct mg_error *error)
{
    bool working = true;
    for (int i = 0; i < 2; i++) {
        runner->log_paths[i] =
            mg_suite_log_path(phase->name, runner->directory, runner->id, STDOUT_FILENO + i);
        runner->logs[i] =
            open(runner->log_paths[i], O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
        if (runner->logs[i] < 0)
            working = mg_error_set(error, "cannot write %s: %m", runner->log_paths[i]);
    }
    for (struct mg_suite_step *step = phase->steps; working && step < phase->steps + phase->count; step++) {
        if (*skip_reason) {
            step->reason = mg_text_format("%s", *skip_reason);
            continue;
        }
        if (!(working = run_step(runner, step, error)))
            break;
        mg_log("%s %zu of %zu, %s: %s%s%s (%.1f s)", phase->name, (size_t)(step - phase->steps) + 1,
               phase->count, step->name, mg_suite_verdict_name(step->verdict), step->reason ? ", " : "",
               step->reason ? step->reason : "", (double)step->nanoseconds / NANOSECONDS);
        if (runner->interruption)
            *skip_reason = "the suite was interrupted";
        else if (stop_at_failure && step->verdict != MG_VERDICT_PASSED)
            *skip_reason = "the build failed";
    }
    for (int i = 0; i < 2; i++) {
        close(runner->logs[i]);
        free(runner->log_paths[i]);
    }
    return working;
}

bool mg_suite_run(struct mg_suite *suite, const char *directory, const char *id, int *interruption,
                  struct mg_error *error)
{
    struct runner runner = {.directory = directory, .id = id};
    mg_launch_block_signals(&runner.signals, &runner.inherited_mask);
    const char *skip_reason = NULL;
    bool ran = run_phase(&runner, &suite->build, true, &skip_reason, error) &&
               run_phase(&runner, &suite->test, false, &skip_reason, error);
    *interruption = runner.interruption;
    return ran;
}
