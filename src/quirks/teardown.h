/* Gives ROCm's own threads a turn on a core before ROCm frees what they use.
 *
 * Cause: at exit HIP frees what ROCr's event thread uses to release finished commands, and does not wait for
 * that thread. ROCr tells its IPC thread to end, and then both free the same map. With cores to spare the
 * threads have long finished. On a crowded host they come late, and the process aborts.
 * Versions: HIP 7.2 and 7.15 for the event thread. ROCr of ROCm 7.2 for the IPC thread, which ROCr 1.21
 * joins. Tests: test_runtime.py (a_ready_thread_gets_a_turn_before_hip_shuts_down) and test_driver.py
 * (a_woken_thread_runs_before_the_runtime_is_disabled). */
#pragma once

#include <stdbool.h>

/* To be called whenever a queue is made, which is after HIP has registered its own work at exit. */
void mg_teardown_prepare_for_exit(void);

/* Whether a process that has made a queue is exiting. HIP then shuts ROCr down without destroying its queues'
 * signals, and a ROCr with debugging checks, as Debian's 7.2 is, warns of a leak after every correct program.
 * So such a ROCr is left open. Test: test_runtime.py (a_correct_program_prints_only_its_own_output). */
bool mg_teardown_has_begun(void);

/* To be called when ROCr disables the runtime. */
void mg_teardown_await_ipc_thread(void);
