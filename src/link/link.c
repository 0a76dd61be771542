/* Connects a process to its monitor, and answers the monitor's questions. */
#include "link/link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/kept_file.h"
#include "base/path.h"
#include "base/rank.h"
#include "base/socket.h"
#include "base/thread.h"
#include "link/polls.h"
#include "link/report.h"

atomic_uint mg_link_host_waiters;

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static char *directory, *name; /* Of the monitor's socket. */
static uint32_t runner;
static const struct mg_link_answers *answerer;
static _Atomic(const struct mg_link_answers *) nic_answerer;
static struct mg_kept_file connection = {.number = -1};

static bool send_on(int socket, enum mg_link_kind kind, const void *payload, size_t size)
{
    struct mg_link_header header = {MG_LINK_VERSION, kind, mg_rank(), runner, mg_clock_ns()};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)payload, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = MG_COUNT(parts)};
    return socket >= 0 && TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) >= 0;
}

bool mg_link_has_monitor(void)
{
    return directory;
}

void mg_link_send(enum mg_link_kind kind, const void *payload, size_t size)
{
    int saved_errno = errno;
    send_on(mg_kept_file_number(&connection), kind, payload, size);
    errno = saved_errno;
}

bool mg_link_deliver(const struct mg_finding *finding, bool *is_suppressed)
{
    int socket = directory ? mg_socket_open(directory, name, false) : -1;
    struct mg_link_header receipt;
    bool delivered = send_on(socket, MG_LINK_FINDING, finding, sizeof *finding) &&
                     TEMP_FAILURE_RETRY(recv(socket, &receipt, sizeof receipt, 0)) > 0;
    if (socket >= 0)
        close(socket);
    *is_suppressed = delivered && receipt.kind == MG_LINK_SUPPRESSED;
    return delivered;
}

void mg_link_answer_for_nics(const struct mg_link_answers *answers)
{
    nic_answerer = answers;
}

static void answer(enum mg_link_kind question)
{
    const struct mg_link_answers *nics = nic_answerer;
    if (question == MG_LINK_HEARTBEAT) {
        struct mg_link_heartbeat heartbeat = {.waits_for_gpu = mg_link_host_waiters};
        answerer->take_heartbeat(&heartbeat);
        if (nics)
            nics->take_heartbeat(&heartbeat);
        mg_report_send_repeats(false);
        mg_polls_send();
        mg_link_send(MG_LINK_HEARTBEAT, &heartbeat, sizeof heartbeat);
    } else if (question == MG_LINK_FLUSH) {
        struct mg_link_heartbeat heartbeat = {0};
        answerer->take_heartbeat(&heartbeat);
        mg_report_send_repeats(true);
        mg_link_send(MG_LINK_FLUSH, &heartbeat, sizeof heartbeat);
    } else if (question == MG_LINK_PRINT_STATISTICS) {
        answerer->print_statistics();
    } else {
        answerer->send_snapshot();
        if (nics)
            nics->send_snapshot();
        mg_link_send(MG_LINK_SNAPSHOT, NULL, 0);
    }
}

static void *answer_questions(void *unused)
{
    pthread_setname_np(pthread_self(), "morgana-link");
    struct mg_link_header question;
    while (TEMP_FAILURE_RETRY(recv(mg_kept_file_number(&connection), &question, sizeof question, 0)) ==
           sizeof question)
        answer(question.kind);
    return unused;
}

static void forget_in_child(void)
{
    mg_kept_file_close(&connection);
    connection = mg_kept_file_of(-1);
    opening = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void find_monitor(void)
{
    const char *path = getenv(MG_MONITOR_VARIABLE);
    if (!path || !*path) {
        mg_report_read_suppressions();
        return;
    }
    if (!mg_text_to_number(getenv(MG_TEST_RUNNER_VARIABLE), &runner))
        runner = 0;
    name = mg_text_format("%s", basename(path));
    directory = mg_path_parent(path);
    pthread_atfork(NULL, NULL, forget_in_child);
}

void mg_link_open(const struct mg_link_answers *answers)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_monitor);
    pthread_mutex_lock(&opening);
    int socket = directory && connection.number < 0 ? mg_socket_open(directory, name, false) : -1;
    if (socket >= 0) {
        answerer = answers;
        connection = mg_kept_file_of(socket);
        pthread_t thread;
        if (mg_thread_start(&thread, answer_questions, NULL) == 0) {
            pthread_detach(thread);
            mg_polls_enable();
            mg_link_send(MG_LINK_HELLO, NULL, 0);
        }
    }
    pthread_mutex_unlock(&opening);
}
