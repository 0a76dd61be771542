/* Keeps a symbolizer running, since its start takes far longer than an answer. */
#include "monitor/symbolizer.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

#define SYMBOLIZER_VARIABLE "MORGANA_SYMBOLIZER"
#define PATIENCE_MS 20000

/* An answer has any number of frames. Each question is followed by one for this address, which has no code,
 * and whose echo marks the end. */
#define NO_CODE "0xfffffffffffffff0"

static char *find_tool(void)
{
    const char *search_path = getenv("PATH"), *chosen = getenv(SYMBOLIZER_VARIABLE),
               *rocm = getenv("ROCM_PATH");
    if (chosen)
        return *chosen ? mg_path_find_command(chosen, search_path) : NULL;
    MG_AUTO_FREE char *rocms = mg_text_format("%s/llvm/bin/llvm-symbolizer", rocm ? rocm : "/opt/rocm");
    char *tool = mg_path_find_command(rocms, search_path);
    if (!tool)
        tool = mg_path_find_command("llvm-symbolizer", search_path);
    glob_t versions;
    if (!tool && glob("/usr/bin/llvm-symbolizer-*", 0, NULL, &versions) == 0) {
        tool = mg_text_format("%s", versions.gl_pathv[versions.gl_pathc - 1]);
        globfree(&versions);
    }
    return tool ? tool : mg_path_find_command("addr2line", search_path);
}

static bool start(struct mg_symbolizer *self, int image)
{
    MG_AUTO_FREE char *tool = find_tool();
    int ends[2];
    if (!tool || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    MG_AUTO_WORDS struct mg_words command = {0};
    mg_words_add_all(&command, MG_WORDS(tool, "-a", "-f", "-i", "-C", "-e"));
    mg_words_add(&command, "/proc/self/fd/%d", image);
    if (!strstr(basename(tool), "addr2line"))
        mg_words_add(&command, "--output-style=GNU");

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, image, image); /* This clears FD_CLOEXEC. */
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    /* The workload's environment would preload morgana, and may name servers of debug information. */
    bool started = posix_spawn(&child, tool, &actions, NULL, command.items, (char *[]){NULL}) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (started)
        *self = (struct mg_symbolizer){child, .socket = ends[0]};
    else
        close(ends[0]);
    return started;
}

void mg_symbolizer_stop(struct mg_symbolizer *self)
{
    if (!self->pid)
        return;
    close(self->socket);
    /* If it has died, the supervisor may have reaped it, and the pid may be another process's by now. */
    if (waitpid(self->pid, NULL, WNOHANG) == 0) {
        kill(self->pid, SIGKILL);
        waitpid(self->pid, NULL, 0);
    }
    self->pid = 0;
}

/* The newline before the echo of NO_CODE, once the two lines of that address's one frame have come too. */
static char *find_end(const char *text)
{
    char *end = strstr(text, "\n" NO_CODE "\n");
    unsigned newlines = 0;
    for (const char *rest = end; rest && *rest; rest++)
        newlines += *rest == '\n';
    return newlines >= 4 ? end : NULL;
}

static char *exchange(int socket, uint64_t address)
{
    MG_AUTO_FREE char *question = mg_text_format("0x%" PRIx64 "\n" NO_CODE "\n", address);
    MG_AUTO_FREE char *text = mg_text_format("%s", "");
    send(socket, question, strlen(question), MSG_NOSIGNAL);
    char *end;
    while (!(end = find_end(text))) {
        char piece[4096];
        bool is_ready = poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, PATIENCE_MS) > 0;
        ssize_t length = is_ready ? read(socket, piece, sizeof piece) : 0;
        if (length <= 0)
            return NULL;
        mg_text_append(&text, "%.*s", (int)length, piece);
    }
    end[1] = '\0';
    return mg_text_format("%s", strchr(text, '\n') + 1); /* Without the echo of the address. */
}

char *mg_symbolizer_ask(struct mg_symbolizer *self, int image, uint64_t address)
{
    /* A signal to the whole job, such as Ctrl-C, also ends an idle tool. */
    if (self->pid && poll(&(struct pollfd){.fd = self->socket, .events = POLLIN}, 1, 0) > 0)
        mg_symbolizer_stop(self);
    if (self->has_failed)
        return NULL;
    char *answer = self->pid || start(self, image) ? exchange(self->socket, address) : NULL;
    if (!answer) {
        mg_symbolizer_stop(self);
        self->has_failed = true;
    }
    return answer;
}
