/* ROCm frees what its own threads still use when it shuts down, and counts on their having had a core by
 * then. On a crowded host they have not, so these give them their turn. */
#pragma once

/* To be called whenever a queue is made, which is after HIP has registered its own work at exit. */
void mg_teardown_prepare_for_exit(void);

/* To be called when ROCr disables the runtime. */
void mg_teardown_await_ipc_thread(void);
