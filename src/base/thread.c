/* Starts morgana's own threads. */
#include "base/thread.h"

struct start {
    pthread_t *thread;
    void *(*run)(void *);
    void *argument;
    int error;
};

void mg_thread_block_signals(sigset_t *previous)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGTRAP); /* See base/host_breakpoints.h. */
    pthread_sigmask(SIG_SETMASK, &blocked, previous);
}

static void create_thread(void *argument)
{
    struct start *start = argument;
    start->error = pthread_create(start->thread, NULL, start->run, start->argument);
}

int mg_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    struct start start = {thread, run, argument, 0};
    sigset_t previous;
    mg_thread_block_signals(&previous);
    mg_untraced_call(create_thread, &start);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return start.error;
}
