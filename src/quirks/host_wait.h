/* Makes a host thread that waits for the GPU sleep instead of spin.
 *
 * Cause: HIP asks ROCr for an active wait. That costs nothing beside a real GPU, but here it takes a core
 * from the kernel that is being waited for. The wait state is only a hint in HSA, and ROCr still makes each
 * check. Versions: all, up to HIP 7.15 at least. Test: test_device.py
 * (test_a_host_thread_sleeps_while_it_waits_unless_told_to_spin). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum mg_hsa_condition {
    MG_HSA_EQUAL,
    MG_HSA_NOT_EQUAL,
    MG_HSA_LESS,
    MG_HSA_GREATER_EQUAL,
};

enum mg_hsa_wait_state {
    MG_HSA_BLOCKED,
    MG_HSA_ACTIVE,
};

/* The type of hsa_signal_wait_scacquire. `timeout` is in ticks of ROCr's clock. */
typedef int64_t mg_hsa_waiter(uint64_t signal, enum mg_hsa_condition condition, int64_t reference,
                              uint64_t timeout, enum mg_hsa_wait_state state);

/* False under MORGANA_HOST_SPIN. */
bool mg_host_wait_is_wanted(void);

/* A fraction of the time that the thread has waited so far, which bounds the delay that a sleep adds. */
uint64_t mg_host_wait_sleep_ns(uint64_t waited_ns);

/* Does an active wait with ROCr's function, and sleeps between its checks. */
int64_t mg_host_wait_for_signal(mg_hsa_waiter *wait, uint64_t signal, enum mg_hsa_condition condition,
                                int64_t reference, double limit_ns);
