/* Takes a debugger's connection, and its requests. */
#include "driver/debuggee.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/host_breakpoints.h"
#include "base/log.h"
#include "base/thread.h"
#include "driver/debug_link.h"

static void hide_from_debugger(void)
{
    /* A stopped thread may hold the lock of its arena, so ours must not share one. */
    mallopt(M_ARENA_MAX, INT_MAX);
    mg_host_breakpoints_pass();
    mg_untraced_is_wanted = true;
}

/* As in Linux, only a tracer may debug a process. */
static bool is_tracer(pid_t peer)
{
    return peer && (peer == getpid() || peer == mg_untraced_find_tracer(getpid(), getpid()));
}

static int answer(struct mg_process *process, pid_t peer, struct mg_debug_message *message, int notifier)
{
    bool enables = message->trap.operation == KFD_DEBUG_ENABLE;
    if (message->trap.operation == MG_DEBUG_PREPARE || (enables && is_tracer(peer) && peer != getpid()))
        hide_from_debugger();
    /* Taking the lock also waits for an ioctl that a thread of the program is still in. */
    pthread_mutex_lock(&process->lock);
    int result = message->trap.operation == MG_DEBUG_PREPARE ? 0
                 : !enables                                  ? mg_debugging_answer(process, message)
                 : is_tracer(peer)                           ? mg_debugging_enable(process, message, notifier)
                                                             : EPERM;
    pthread_mutex_unlock(&process->lock);
    if (notifier >= 0 && (!enables || result))
        close(notifier);
    return result;
}

static void converse(struct mg_process *process, pid_t peer)
{
    const struct mg_kept_file *connection = &process->debugging.connection;
    MG_AUTO_FREE struct mg_debug_message *message = mg_alloc(sizeof *message);
    for (int notifier;
         mg_protocol_receive(mg_kept_file_number(connection), message, sizeof *message, &notifier);) {
        message->result = answer(process, peer, message, notifier);
        message->thread = gettid();
        mg_protocol_send(mg_kept_file_number(connection), message, sizeof *message, -1, 0);
    }
    pthread_mutex_lock(&process->lock);
    mg_debugging_disable(process);
    pthread_mutex_unlock(&process->lock);
}

static void *await_debuggers(void *argument)
{
    pthread_setname_np(pthread_self(), MG_THREAD_PREFIX "debug");
    struct mg_process *process = argument;
    struct mg_debugging *debugging = &process->debugging;
    for (int connection; (connection = (int)TEMP_FAILURE_RETRY(accept4(
                              mg_kept_file_number(&debugging->listener), NULL, NULL, SOCK_CLOEXEC))) >= 0;) {
        pid_t peer = mg_debug_link_peer(connection, MG_DEBUGGER);
        debugging->connection = mg_kept_file_of(connection);
        if (peer)
            converse(process, peer);
        mg_kept_file_close(&debugging->connection);
    }
    return NULL;
}

void mg_debuggee_listen(struct mg_process *process)
{
    struct mg_debugging *debugging = &process->debugging;
    if (atomic_exchange(&debugging->has_listened, true))
        return;
    debugging->listener = mg_kept_file_of(mg_debug_link_listen(MG_DEBUGGEE, getpid()));
    int debugger = mg_debug_link_connect(MG_DEBUGGER, getpid());
    bool is_awaited = debugger >= 0 && is_tracer(mg_debug_link_peer(debugger, MG_DEBUGGER));
    if (is_awaited)
        hide_from_debugger();
    pthread_t thread;
    if (debugging->listener.number >= 0 && mg_thread_start(&thread, await_debuggers, process) == 0)
        pthread_detach(thread);
    else
        mg_log_verbose("no debugger will reach this process's GPUs");
    char byte = 0;
    if (is_awaited && send(debugger, &byte, 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(read(debugger, &byte, 1));
    if (debugger >= 0)
        close(debugger);
}

void mg_debuggee_forget(const struct mg_process *inherited)
{
    mg_untraced_is_wanted = false;
    mg_kept_file_close(&inherited->debugging.listener);
    mg_kept_file_close(&inherited->debugging.connection);
    mg_kept_file_close(&inherited->debugging.notifier);
}
