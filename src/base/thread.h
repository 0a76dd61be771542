/* Threads of morgana's own inside a program. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* Other models need the dynamic linker as a library. Keep such variables small: every thread has them. */
#define MG_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* Starts a thread that gets none of the program's signals. Returns 0 or an errno. */
static inline int mg_thread_start(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int cause = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return cause;
}
