/* Runs one tool of an installation, and shows apt's progress. */
#include "sdk/step.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "sdk/namespace.h"

enum {
    PROGRESS_DESCRIPTOR = 3,
    PERCENT_STEP = 10,
    FAILURE_LINES = 12,
};

static void use_root_environment(void)
{
    MG_AUTO_WORDS struct mg_words proxies = {0};
    for (char **variable = environ; *variable; variable++)
        if (strcasestr(*variable, "_proxy="))
            mg_words_add(&proxies, "%s", *variable);
    clearenv();
    for (size_t i = 0; i < proxies.count; i++)
        putenv(mg_text_format("%s", proxies.items[i]));
    setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", 1);
    setenv("DEBIAN_FRONTEND", "noninteractive", 1);
    setenv("LC_ALL", "C.UTF-8", 1);
}

static _Noreturn void become_tool(const struct mg_sdk_step *step, int log, int progress)
{
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    dup2(progress, PROGRESS_DESCRIPTOR);
    umask(022);
    struct mg_error error;
    if (step->root) {
        if (!mg_sdk_enter_as_root(step->root, &error))
            mg_log_fatal("%s", error.text);
        use_root_environment();
    }
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    execvp(step->command[0], step->command);
    mg_log_fatal("cannot run %s: %m", step->command[0]);
}

/* apt writes lines such as "pmstatus:libc6:12.5000:Unpacking libc6 (amd64)". */
static void show_progress(FILE *reports)
{
    MG_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    long shown[2] = {0, 0};
    while (getline(&line, &capacity, reports) > 0) {
        bool installing = mg_text_starts_with(line, "pmstatus:");
        if (!installing && !mg_text_starts_with(line, "dlstatus:"))
            continue;
        const char *subject_end = strchr(strchr(line, ':') + 1, ':');
        long percent = subject_end ? strtol(subject_end + 1, NULL, 10) : 0;
        if (percent / PERCENT_STEP > shown[installing]) {
            shown[installing] = percent / PERCENT_STEP;
            mg_log("  %s: %ld%%", installing ? "unpacking" : "downloading", percent);
        }
    }
}

bool mg_sdk_run_step(const struct mg_sdk_step *step, const char *log_path, struct mg_error *error)
{
    mg_log("%s", step->title);
    int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (log < 0)
        return mg_error_set(error, "cannot write %s: %m", log_path);
    off_t log_start = lseek(log, 0, SEEK_END);
    int progress[2];
    pid_t tool = pipe2(progress, O_CLOEXEC) == 0 ? fork() : -1;
    if (tool == 0)
        become_tool(step, log, progress[1]);
    close(log);
    if (tool < 0)
        return mg_error_set(error, "cannot start %s: %m", step->command[0]);

    close(progress[1]);
    FILE *reports = fdopen(progress[0], "r");
    show_progress(reports);
    fclose(reports);
    int status;
    if (waitpid(tool, &status, 0) == tool && status == 0)
        return true;
    MG_AUTO_FREE char *tail = mg_path_read_tail(log_path, log_start, FAILURE_LINES);
    fputs(tail ? tail : "", stderr);
    return mg_error_set(error, "%s failed, and the SDK is as it was; the log is %s", step->title, log_path);
}
