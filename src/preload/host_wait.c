/* Makes a host thread that waits for the GPU sleep instead of spin.
 *
 * HIP asks ROCr for an active wait, and has no setting to say otherwise. That costs nothing beside a real
 * GPU, but here it takes a core from the kernel that is being waited for. The wait state is only a hint in
 * HSA, and ROCr still makes each check. */
#include "preload/host_wait.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/macros.h"
#include "base/variables.h"
#include "link/link.h"
#include "preload/library.h"
#include "preload/next.h"

enum condition {
    EQUAL,
    NOT_EQUAL,
    LESS,
    GREATER_EQUAL
};
enum wait_state {
    BLOCKED,
    ACTIVE
};

enum {
    SYSTEM_INFO_TIMESTAMP_FREQUENCY = 3,

    /* Small kernels end sooner than a sleep would. */
    SPIN_NS = 50000,
    SLEEP_DIVISOR = 8,
    MAX_SLEEP_NS = 1000000,
};

/* `timeout` is in ticks of ROCr's clock. */
typedef int64_t waiter(uint64_t signal, enum condition condition, int64_t reference, uint64_t timeout,
                       enum wait_state state);
typedef int system_query(int attribute, void *value);

static _Atomic(waiter *) rocr_wait;
static _Atomic uint64_t ticks_per_second; /* 0 leaves the waits alone. */

bool mg_host_wait_is_wanted(void)
{
    return !mg_variables_is_on("MORGANA_HOST_SPIN");
}

void mg_host_wait_sleep(uint64_t waited_ns)
{
    struct timespec duration = {.tv_nsec = (long)mg_min(waited_ns / SLEEP_DIVISOR, MAX_SLEEP_NS)};
    clock_nanosleep(CLOCK_MONOTONIC, 0, &duration, NULL);
}

static waiter *find_rocr(const void *caller)
{
    uint64_t frequency = 0;
    if (mg_host_wait_is_wanted())
        ((system_query *)mg_library_find_next(caller, "hsa_system_get_info", MG_LIBRARY_ROCR))(
            SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency);
    ticks_per_second = frequency;
    waiter *wait = (waiter *)mg_library_find_next(caller, "hsa_signal_wait_scacquire", MG_LIBRARY_ROCR);
    rocr_wait = wait;
    return wait;
}

static bool is_met(enum condition condition, int64_t value, int64_t reference)
{
    switch (condition) {
    case EQUAL:
        return value == reference;
    case NOT_EQUAL:
        return value != reference;
    case LESS:
        return value < reference;
    case GREATER_EQUAL:
        return value >= reference;
    default:
        return true; /* ROCr does not wait on a condition that it does not know. */
    }
}

static int64_t wait_asleep(waiter *wait, uint64_t signal, enum condition condition, int64_t reference,
                           uint64_t timeout, enum wait_state state)
{
    if (state != ACTIVE || !ticks_per_second)
        return wait(signal, condition, reference, timeout, state);

    double limit_ns = (double)timeout * 1e9 / (double)ticks_per_second;
    uint64_t start = mg_clock_ns();
    for (;;) {
        int64_t value = wait(signal, condition, reference, 0, state);
        uint64_t waited = mg_clock_ns() - start;
        if (is_met(condition, value, reference) || (double)waited >= limit_ns)
            return value;
        if (waited > SPIN_NS)
            mg_host_wait_sleep(waited);
        else
            mg_cores_relax();
    }
}

MG_EXPORT int64_t hsa_signal_wait_scacquire(uint64_t signal, enum condition condition, int64_t reference,
                                            uint64_t timeout, enum wait_state state)
{
    waiter *wait = rocr_wait ? rocr_wait : find_rocr(__builtin_return_address(0));
    mg_link_host_waiters++;
    int64_t value = wait_asleep(wait, signal, condition, reference, timeout, state);
    mg_link_host_waiters--;
    return value;
}
