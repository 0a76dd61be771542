/* Keeping the program's signals off the workers, and the workers' faults away from the program. */
#pragma once

#include <signal.h>

/* Takes over SIGSEGV and SIGBUS. */
void mg_guard_install(void);

/* Blocks every signal but those that a thread's own instructions raise. `previous` may be NULL. */
void mg_guard_set_worker_mask(sigset_t *previous);
