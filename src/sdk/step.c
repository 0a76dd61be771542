/* Runs one tool of an installation, and writes the files of its draft. */
#include "sdk/step.h"

#include <fcntl.h>
#include <limits.h>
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
#include "sdk/progress.h"

enum {
    PROGRESS_DESCRIPTOR = 3,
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

static _Noreturn void become_tool(const char *root, const struct mg_sdk_step *step, int log, int progress)
{
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    dup2(progress, PROGRESS_DESCRIPTOR);
    umask(022);
    struct mg_error error;
    if (!step->on_host) {
        if (!mg_sdk_enter_as_root(root, &error))
            mg_log_fatal("%s", error.text);
        use_root_environment();
    }
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    execvp(step->command[0], step->command);
    mg_log_fatal("cannot run %s: %m", step->command[0]);
}

void mg_sdk_show_failure(const struct mg_sdk_draft *draft, off_t offset)
{
    MG_AUTO_FREE char *tail = mg_path_read_tail(draft->log_path, offset, FAILURE_LINES);
    fputs(tail ? tail : "", stderr);
}

bool mg_sdk_run_step(const struct mg_sdk_draft *draft, const struct mg_sdk_step *step)
{
    const char *log_path = draft->log_path;
    struct mg_error *error = draft->error;
    mg_log("%s", step->title);
    int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (log < 0)
        return mg_error_set(error, "cannot write %s: %m", log_path);
    off_t log_start = lseek(log, 0, SEEK_END);
    int progress[2];
    pid_t tool = pipe2(progress, O_CLOEXEC) == 0 ? fork() : -1;
    if (tool == 0)
        become_tool(draft->root, step, log, progress[1]);
    close(log);
    if (tool < 0)
        return mg_error_set(error, "cannot start %s: %m", step->command[0]);

    close(progress[1]);
    mg_sdk_show_progress(progress[0]);
    close(progress[0]);
    int status;
    bool succeeded = waitpid(tool, &status, 0) == tool && status == 0;
    if (step->output)
        *step->output = mg_path_read_tail(log_path, log_start, UINT_MAX);
    else if (!succeeded)
        mg_sdk_show_failure(draft, log_start);
    return succeeded ||
           mg_error_set(error, "%s failed, and the SDK is as it was; the log is %s", step->title, log_path);
}

bool mg_sdk_run(const struct mg_sdk_draft *draft, const char *title, char *const *command)
{
    return mg_sdk_run_step(draft, &(struct mg_sdk_step){.title = title, .command = command});
}

/* The path on the host, in a directory that exists, or NULL. Release with free. */
static char *make_place(const struct mg_sdk_draft *draft, const char *path)
{
    MG_AUTO_FREE char *file = mg_text_format("%s%s", draft->root, path);
    MG_AUTO_FREE char *directory = mg_path_parent(file);
    return mg_path_make_directories(directory, 0755, draft->error) ? mg_text_format("%s", file) : NULL;
}

bool mg_sdk_write(const struct mg_sdk_draft *draft, const char *path, const char *text)
{
    MG_AUTO_FREE char *file = make_place(draft, path);
    return file && mg_path_write(file, text, draft->error);
}

bool mg_sdk_link(const struct mg_sdk_draft *draft, const char *path, const char *target)
{
    MG_AUTO_FREE char *file = make_place(draft, path);
    return file && mg_path_remove(file, draft->error) &&
           (symlink(target, file) == 0 || mg_error_set(draft->error, "cannot write %s: %m", file));
}
