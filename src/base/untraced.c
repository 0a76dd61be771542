/* Threads made with CLONE_UNTRACED, which pthread_create has no way to ask for. */
#include "base/untraced.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/threads.h"

#define STACK_BYTES (8U << 20)

atomic_bool mg_untraced_is_wanted;
static _Atomic pid_t exiting_thread;

struct call {
    void (*work)(void *argument);
    void *argument;
};

static int make_call(void *argument)
{
    const struct call *call = argument;
    call->work(call->argument);
    return 0;
}

/* The two threads share errno, so the waiting one must leave it alone. */
static void await_end(_Atomic pid_t *thread)
{
    for (pid_t id; (id = *thread);) {
        long result = SYS_futex;
        register long no_timeout __asm__("r10") = 0;
        __asm__ volatile("syscall"
                         : "+a"(result)
                         : "D"(thread), "S"(FUTEX_WAIT), "d"(id), "r"(no_timeout)
                         : "rcx", "r11", "memory");
    }
}

/* Its call may have been cut short, and it must start no other. */
static void stay_if_exiting(void)
{
    while (exiting_thread && exiting_thread != gettid())
        pause();
}

void mg_untraced_call(void (*work)(void *argument), void *argument)
{
    if (MG_LIKELY(!mg_untraced_is_wanted)) {
        work(argument);
        return;
    }
    stay_if_exiting();
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    struct call call = {work, argument};
    _Atomic pid_t thread = 0;
    sigset_t previous;
    mg_thread_block_signals(&previous);
    if (stack == MAP_FAILED ||
        clone(make_call, stack + STACK_BYTES,
              CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                  CLONE_UNTRACED | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID,
              &call, &thread, NULL, &thread) < 0)
        mg_log_fatal("cannot start a thread that the debugger does not stop: %m");
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    await_end(&thread);
    stay_if_exiting();
    munmap(stack, STACK_BYTES);
}

static pid_t read_id(const char *status, const char *label)
{
    const char *line = status ? strstr(status, label) : NULL;
    return line ? (pid_t)strtol(line + strlen(label), NULL, 10) : 0;
}

pid_t mg_untraced_find_tracer(pid_t process, pid_t thread)
{
    MG_AUTO_FREE char *status = mg_threads_read_file(process, thread, "status");
    return read_id(status, "\nTracerPid:");
}

static void end_thread(int signal MG_UNUSED)
{
    syscall(SYS_exit, 0);
}

void mg_untraced_end_threads(void)
{
    pid_t process = getpid();
    if (!mg_untraced_is_wanted || !mg_untraced_find_tracer(process, gettid()))
        return;
    exiting_thread = gettid();
    size_t count, untraced = 0;
    pid_t *threads =
        mg_threads_list(process, &count); /* Never freed, since a thread may end with malloc's lock. */
    for (size_t i = 0; i < count; i++)
        if (!mg_untraced_find_tracer(process, threads[i]))
            threads[untraced++] = threads[i];
    /* None of them blocks this one. */
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = end_thread}, NULL);
    for (size_t i = 0; i < untraced; i++)
        tgkill(process, threads[i], SIGTRAP);
    for (size_t i = 0; i < untraced; i++)
        while (tgkill(process, threads[i], 0) == 0)
            sched_yield();
}

bool mg_untraced_is_own_thread(pid_t thread)
{
    MG_AUTO_FREE char *status = mg_threads_read_file(thread, thread, "status");
    return status && mg_text_starts_with(status, "Name:\t" MG_THREAD_PREFIX) &&
           read_id(status, "\nTgid:") != thread;
}
