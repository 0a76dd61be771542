/* Asks a node's daemon for the memory in use, and its processes for what they are running. */
#include "node/status.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "node/protocol.h"

#define DAEMON_PATIENCE_SECONDS 10
#define PROCESS_PATIENCE_MS 1000

static bool read_memory_use(int file, struct mg_node_status *status)
{
    struct stat about;
    size_t head = sizeof status->vram_bytes;
    if (fstat(file, &about) != 0 || pread(file, status->vram_bytes, head, 0) != (ssize_t)head)
        return false;
    size_t size = (size_t)about.st_size - head;
    status->process_count = size / sizeof *status->processes;
    status->processes = mg_alloc(size);
    return pread(file, status->processes, size, (off_t)head) == (ssize_t)size;
}

static void merge_answer(struct mg_node_status *status, const struct mg_process_status *answer)
{
    for (size_t i = 0; i < status->process_count; i++) {
        struct mg_process_status *process = &status->processes[i];
        if (process->pid != answer->pid)
            continue;
        process->answered = true;
        process->queue_count = answer->queue_count;
        process->kernel_count = (uint32_t)mg_min(answer->kernel_count, MG_STATUS_MAX_KERNELS);
        memcpy(process->kernels, answer->kernels, sizeof process->kernels);
        for (size_t k = 0; k < MG_STATUS_MAX_KERNELS; k++)
            process->kernels[k].name[sizeof process->kernels[k].name - 1] = '\0';
    }
}

static void collect_answers(int socket, struct mg_node_status *status)
{
    struct pollfd slot = {.fd = socket, .events = POLLIN};
    struct mg_process_status answer;
    for (size_t i = 0; i < status->process_count; i++) {
        if (TEMP_FAILURE_RETRY(poll(&slot, 1, PROCESS_PATIENCE_MS)) <= 0 ||
            recv(socket, &answer, sizeof answer, 0) != sizeof answer)
            return;
        merge_answer(status, &answer);
    }
}

/* Returns the file that lists the memory in use, or -1 with errno set. */
static int ask_daemon(const char *directory, int answers)
{
    int socket = mg_protocol_open(directory, false);
    if (socket < 0)
        return -1;
    struct timeval patience = {.tv_sec = DAEMON_PATIENCE_SECONDS};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    struct mg_message message = {.kind = MG_REQUEST_STATUS};
    int file = -1;
    int cause = mg_protocol_call(socket, &message, answers, &file) ? message.error : errno;
    close(socket);
    errno = cause;
    return file;
}

bool mg_node_query(const char *directory, struct mg_node_status *status, struct mg_error *error)
{
    *status = (struct mg_node_status){0};
    int answers[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, answers) != 0)
        return mg_error_set(error, "cannot make a socket: %s", strerror(errno));
    int file = ask_daemon(directory, answers[1]);
    bool known = file >= 0 && read_memory_use(file, status);
    if (!known) {
        mg_error_set(error, "no answer from the daemon of %s: %s", directory, strerror(errno));
        free(status->processes);
        *status = (struct mg_node_status){0};
    }
    if (file >= 0)
        close(file);
    close(answers[1]);
    collect_answers(answers[0], status);
    close(answers[0]);
    return known;
}
