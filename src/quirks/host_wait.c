/* Sleeps in place of spinning. */
#include "quirks/host_wait.h"

#include "base/budget.h"
#include "base/clock.h"
#include "base/cores.h"
#include "base/thread.h"
#include "base/variables.h"
#include "base/wakeup.h"

enum {
    /* Small kernels end sooner than a sleep would. */
    SPIN_NS = 50000,
    SLEEP_DIVISOR = 8,
    LONGEST_PAUSE_NS = 1000000,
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
    /* HIP waits a few milliseconds at a time. Those are one wait, which must not begin to poll anew. */
    static MG_THREAD_LOCAL struct {
        uint64_t signal, since_ns, timed_out_ns;
    } last;
    uint64_t start = mg_clock_ns();
    bool goes_on = signal == last.signal && start - last.timed_out_ns < LONGEST_PAUSE_NS;
    uint64_t since = goes_on ? last.since_ns : start;
    if (!goes_on)
        mg_wakeup_worker(MG_WAKEUP_NOW);
    for (;;) {
        uint32_t seen = mg_wakeup_progress();
        int64_t value = wait(signal, condition, reference, 0, MG_HSA_ACTIVE);
        uint64_t now = mg_clock_ns();
        bool has_ended = is_met(condition, value, reference);
        if (has_ended || (double)(now - start) >= limit_ns) {
            last = (__typeof__(last)){has_ended ? 0 : signal, since, now};
            return value;
        }
        /* A sleep may outlast the time limit, which HSA calls a hint, but not by more than the wait so far.
         */
        if (now - since > SPIN_NS)
            mg_wakeup_await_progress(seen, mg_host_wait_sleep_ns(now - since));
        else
            mg_cores_relax();
    }
}
