/* Sleeps in place of spinning. */
#include "quirks/host_wait.h"

#include "base/budget.h"
#include "base/clock.h"
#include "base/cores.h"
#include "base/macros.h"
#include "base/variables.h"
#include "base/wakeup.h"

enum {
    /* Small kernels end sooner than a sleep would. */
    SPIN_NS = 50000,
    SLEEP_DIVISOR = 8,
};

bool mg_host_wait_is_wanted(void)
{
    return !mg_variables_is_on("MORGANA_HOST_SPIN");
}

uint64_t mg_host_wait_sleep_ns(uint64_t waited_ns)
{
    return mg_budget_sleep_ns(waited_ns, SLEEP_DIVISOR);
}

static bool is_met(enum mg_hsa_condition condition, int64_t value, int64_t reference)
{
    switch (condition) {
    case MG_HSA_EQUAL:
        return value == reference;
    case MG_HSA_NOT_EQUAL:
        return value != reference;
    case MG_HSA_LESS:
        return value < reference;
    case MG_HSA_GREATER_EQUAL:
        return value >= reference;
    default:
        return true; /* ROCr does not wait on a condition that it does not know. */
    }
}

int64_t mg_host_wait_for_signal(mg_hsa_waiter *wait, uint64_t signal, enum mg_hsa_condition condition,
                                int64_t reference, double limit_ns)
{
    uint64_t start = mg_clock_ns();
    for (;;) {
        uint32_t seen = mg_wakeup_progress();
        int64_t value = wait(signal, condition, reference, 0, MG_HSA_ACTIVE);
        uint64_t waited = mg_clock_ns() - start;
        if (is_met(condition, value, reference) || (double)waited >= limit_ns)
            return value;
        if (waited > SPIN_NS)
            mg_wakeup_await_progress(
                seen, (uint64_t)mg_min((double)mg_host_wait_sleep_ns(waited), limit_ns - (double)waited));
        else
            mg_cores_relax();
    }
}
