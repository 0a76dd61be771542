/* Keeping the program's signals off the workers, and the workers' faults away from the program. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Takes over SIGSEGV and SIGBUS. */
void mg_guard_install(void);

/* Runs an access to the program's memory, and returns false if that faults. It must take no lock. */
bool mg_guard_try(void (*access)(void *argument), void *argument);

/* Blocks every signal but those that a thread's own instructions raise. `previous` may be NULL. */
void mg_guard_set_worker_mask(sigset_t *previous);
