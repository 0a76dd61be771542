/* Writes the command line of podman or docker, runs it, and sees that the container goes. */
#include "launch/container.h"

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
#include "launch/installation.h"
#include "launch/process.h"

#define COMMAND_INSIDE MG_CONTAINER_PREFIX "/bin/morgana"

/* RCCL outgrows the providers' 64 MB. Only what is used takes memory. */
#define SHARED_MEMORY "16g"

static bool is_within(const char *path, const char *directory)
{
    size_t length = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || !path[length]);
}

/* Both providers read --mount as a line of CSV, in which a path can have any character. */
static void add_field(char **line, const char *key, const char *value)
{
    mg_text_append(line, ",\"%s=", key);
    for (; *value; value++)
        mg_text_append(line, *value == '"' ? "%c\"" : "%c", *value);
    mg_text_append(line, "\"");
}

void mg_container_mount(struct mg_container *container, const char *host, const char *inside, bool read_only)
{
    if (mg_words_contain(container->mount_points.items, inside))
        return;
    mg_words_add(&container->mount_points, "%s", inside);
    MG_AUTO_FREE char *fields = mg_text_format("type=bind");
    add_field(&fields, "source", host);
    add_field(&fields, "target", inside);
    mg_words_add(&container->options, "--mount=%s%s", fields, read_only ? ",readonly" : "");
}

bool mg_container_add_mount(struct mg_container *container, const char *text, struct mg_error *error)
{
    MG_AUTO_FREE char *fields = mg_text_format("%s", text);
    char *mode = fields;
    const char *given = strsep(&mode, ":"), *inside = strsep(&mode, ":");
    MG_AUTO_FREE char *host = realpath(given, NULL);
    if (!host)
        return mg_error_set(error, "cannot find '%s': %m", given);
    if (!inside)
        inside = host;
    if (*inside != '/')
        return mg_error_set(error, "the path in the container must start with /, and '%s' does not", inside);
    if (strcmp(inside, "/") == 0 || is_within(inside, MG_CONTAINER_PREFIX))
        return mg_error_set(error, "a mount at %s would hide morgana, which is in " MG_CONTAINER_PREFIX,
                            inside);
    if (mode && strcmp(mode, "ro") != 0 && strcmp(mode, "rw") != 0)
        return mg_error_set(error, "unknown mode '%s' (choose from ro, rw)", mode);
    if (mg_words_contain(container->mount_points.items, inside))
        return mg_error_set(error, "another --mount is at %s already", inside);
    mg_container_mount(container, host, inside, mode && strcmp(mode, "ro") == 0);

    MG_AUTO_FREE char *here = getcwd(NULL, 0);
    if (here && !container->working_directory && is_within(here, host))
        container->working_directory = mg_text_format("%s%s", inside, here + (host[1] ? strlen(host) : 0));
    return true;
}

static bool read_port(const char *text, uint32_t *port)
{
    return mg_text_to_number(text, port) && *port > 0 && *port <= UINT16_MAX;
}

bool mg_container_add_port(struct mg_container *container, const char *text, struct mg_error *error)
{
    MG_AUTO_FREE char *fields = mg_text_format("%s", text);
    char *protocol = fields, *inside_text = strsep(&protocol, "/");
    const char *host_text = strsep(&inside_text, ":");
    uint32_t host, inside;
    if (!read_port(host_text, &host) || !read_port(inside_text ? inside_text : host_text, &inside))
        return mg_error_set(error, "a port is a number from 1 to 65535, as in 6006 or 8080:80");
    if (protocol && strcmp(protocol, "tcp") != 0 && strcmp(protocol, "udp") != 0)
        return mg_error_set(error, "unknown protocol '%s' (choose from tcp, udp)", protocol);
    MG_AUTO_FREE char *option =
        mg_text_format("--publish=%u:%u/%s", host, inside, protocol ? protocol : "tcp");
    if (!mg_words_contain(container->options.items, option))
        mg_words_add(&container->options, "%s", option);
    return true;
}

static char *find_provider(const char *name, struct mg_error *error)
{
    for (char *const *variable = MG_WORDS("MORGANA_CONTAINER_PROVIDER", "MIRAGE_CONTAINER_PROVIDER");
         *variable && !(name && *name); variable++)
        name = getenv(*variable);
    bool named = name && *name;
    char *path = mg_path_find_command(named ? name : "podman", getenv("PATH"));
    if (!path && !named)
        path = mg_path_find_command("docker", getenv("PATH"));
    if (!path && named)
        mg_error_set(error, "the container provider '%s' was not found", name);
    else if (!path)
        mg_error_set(error, "--image needs podman or docker, and neither is on the PATH");
    return path;
}

/* Never another container's, because whatever has this name is removed in the end. */
static char *make_name(const char *run_id)
{
    char *name = mg_text_format("morgana-%s%s%d-%08x", run_id ? run_id : "", run_id ? "-" : "", getpid(),
                                (uint32_t)mg_clock_ns());
    for (char *odd = name; (odd = strpbrk(odd, "+:"));)
        *odd = '_';
    return name;
}

static struct mg_words write_command(const struct mg_container *container, const char *provider,
                                     const char *name)
{
    struct mg_words words = {0};
    /* SELinux would deny it the mounts, unless the host's files were relabelled. */
    mg_words_add_all(&words,
                     MG_WORDS(provider, "run", "--rm", "--name", name, "--security-opt=label=disable"));
    mg_words_add(&words, "--entrypoint=" COMMAND_INSIDE);
    bool has_own_memory = true; /* podman refuses a size for the host's. */
    for (size_t i = 0; i < container->options.count; i++)
        has_own_memory &= !mg_text_starts_with(container->options.items[i], "--ipc");
    if (has_own_memory)
        mg_words_add(&words, "--shm-size=" SHARED_MEMORY);
    if (container->reads_input)
        mg_words_add(&words, "--interactive");
    if (container->reads_input && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) &&
        tcgetpgrp(STDIN_FILENO) == getpgrp())
        mg_words_add(&words, "--tty");
    if (container->working_directory)
        mg_words_add(&words, "--workdir=%s", container->working_directory);
    mg_words_add_all(&words, container->options.items);
    mg_words_add(&words, "%s", container->image);
    mg_words_add_all(&words, container->arguments.items);
    return words;
}

/* A container outlives the provider's client. The guard removes it, unless `dismissal_pipe` brings a byte
 * before it closes. */
static _Noreturn void become_guard(const char *provider, const char *name, int dismissal_pipe)
{
    setsid();
    prctl(PR_SET_NAME, "morgana-guard");
    int null = open("/dev/null", O_RDWR);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(null, stream);
    char dismissal;
    if (read(dismissal_pipe, &dismissal, 1) != 1) {
        /* podman's `rm` would first wait for ten seconds. */
        if (fork() == 0)
            _exit(execl(provider, provider, "kill", name, NULL));
        wait(NULL);
        execl(provider, provider, "rm", "--force", name, NULL);
    }
    _exit(0);
}

static _Noreturn void become_client(char *const *command, pid_t parent, const sigset_t *signal_mask)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    execv(command[0], command);
    mg_log_fatal("cannot run %s: %m", command[0]);
}

static int await_client(pid_t client, const sigset_t *signals)
{
    int status;
    while (waitpid(client, &status, WNOHANG) == 0) {
        siginfo_t info;
        int signal = sigwaitinfo(signals, &info);
        bool typed = signal > 0 && info.si_code == SI_KERNEL && signal != SIGHUP; /* The client has it too. */
        if (signal > 0 && signal != SIGCHLD && !typed)
            kill(client, signal);
    }
    return status;
}

static bool run_guarded(char *const *command, const char *name, int *status, struct mg_error *error)
{
    sigset_t signals, signal_mask;
    mg_launch_block_signals(&signals, &signal_mask);
    int dismissal_pipe[2];
    pid_t self = getpid(), guard = pipe2(dismissal_pipe, O_CLOEXEC) == 0 ? fork() : -1;
    if (guard == 0) {
        close(dismissal_pipe[1]);
        become_guard(command[0], name, dismissal_pipe[0]);
    }
    pid_t client = guard > 0 ? fork() : -1;
    if (client < 0)
        return mg_error_set(error, "cannot start %s: %m", command[0]);
    if (client == 0)
        become_client(command, self, &signal_mask);

    *status = mg_launch_exit_status(await_client(client, &signals));
    /* Any other status may be the client's own, with the container still there. */
    if (*status == 0 && write(dismissal_pipe[1], "", 1) != 1)
        mg_log_verbose("cannot dismiss the container's guard: %m");
    close(dismissal_pipe[0]);
    close(dismissal_pipe[1]);
    waitpid(guard, NULL, 0);
    return true;
}

bool mg_container_run(struct mg_container *container, int *status, struct mg_error *error)
{
    MG_AUTO_FREE char *provider = find_provider(container->provider, error);
    MG_AUTO_FREE char *morgana = provider ? mg_installation_find_command(error) : NULL;
    MG_AUTO_FREE char *library = morgana ? mg_installation_find_library(error) : NULL;
    if (!library)
        return false;
    mg_container_mount(container, morgana, COMMAND_INSIDE, true);
    mg_container_mount(container, library, MG_CONTAINER_PREFIX "/lib/morgana/" MG_LIBRARY_NAME, true);

    MG_AUTO_FREE char *name = make_name(container->run_id);
    MG_AUTO_WORDS struct mg_words command = write_command(container, provider, name);
    mg_log_verbose("starting the container %s with %s", name, provider);
    return run_guarded(command.items, name, status, error);
}

void mg_container_free(struct mg_container *container)
{
    mg_words_free(&container->options);
    mg_words_free(&container->arguments);
    mg_words_free(&container->mount_points);
    free(container->working_directory);
}
