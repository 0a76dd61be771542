/* The other threads of this process. */
#pragma once

/* Returns once each thread that was ready to run has gone to sleep, ended, or had a millisecond of a core, as
 * it would have at once on a machine with cores to spare. Gives up after two seconds. */
void mg_threads_let_others_run(void);
