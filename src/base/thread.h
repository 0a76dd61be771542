/* Threads of morgana's own inside a program. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/untraced.h"

/* Other models need the dynamic linker as a library. Keep such variables small: every thread has them. */
#define MG_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* Starts a thread that gets none of the program's signals, and that a debugger of GPUs does not stop. Its
 * name must start with MG_THREAD_PREFIX. Returns 0 or an errno. */
int mg_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

/* Gives the calling thread the mask that such a thread starts with. */
void mg_thread_block_signals(sigset_t *previous);
