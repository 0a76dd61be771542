/* Polling less often the longer nothing has happened. */
#include "gpu/backoff.h"

#include <sched.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/cores.h"
#include "base/macros.h"

enum {
    /* Work often comes in bursts, and a sleep cannot be much shorter than this. */
    EAGER_NS = 30000,

    /* A sleep is this fraction of the wait so far, which bounds the delay that it adds. */
    SLEEP_DIVISOR = 4,
    MIN_SLEEP_NS = 20000,

    /* The host may wake the worker just before it writes. The wait then goes on as if it were this old. */
    WAIT_AFTER_HOST_NS = 250000,

    /* Peers do not know who polls what they write. After this many wake-ups in vain, which is twice round a
     * ring of 8, each further one is followed by a sleep that they cannot end. */
    FREE_WAKEUPS = 16,
    DEAF_SLEEP_NS = 2000000,

    /* A yield that takes longer has let another thread run. */
    LONE_YIELD_NS = 4000,
    CONTENDED_POLL_DIVISOR = 16,
    LONGEST_CROWDED_POLL_NS = 1000000,
};

void mg_backoff_reset(struct mg_backoff *backoff)
{
    if (backoff->listener.sleep_ns)
        mg_wakeup_stop_listening();
    *backoff = (struct mg_backoff){0};
}

static bool core_is_wanted(void)
{
    uint64_t before = mg_clock_ns();
    sched_yield();
    return mg_clock_ns() - before > LONE_YIELD_NS;
}

/* What looks like a wait may be a loop that will end by itself, so waves keep a share of the time: half of it
 * if nobody else wants the core. Processes that crowd a core divide one share. */
static uint64_t time_for_waves(uint64_t sleep_ns)
{
    unsigned crowding = mg_budget_crowding();
    if (crowding > 1)
        return mg_min(sleep_ns / CONTENDED_POLL_DIVISOR, LONGEST_CROWDED_POLL_NS) / crowding;
    return core_is_wanted() ? sleep_ns / CONTENDED_POLL_DIVISOR : sleep_ns;
}

static uint64_t choose_sleep(uint64_t waited_ns, bool waves_are_waiting)
{
    if (waited_ns >= MG_BUDGET_LONG_IDLE_NS && !waves_are_waiting)
        return mg_budget_idle_sleep_ns();
    return mg_max(mg_budget_sleep_ns(waited_ns, SLEEP_DIVISOR), MIN_SLEEP_NS);
}

enum mg_backoff_result mg_backoff_wait(struct mg_backoff *backoff, bool waves_are_waiting, bool awaits_memory)
{
    uint64_t now = mg_clock_ns();
    if (!backoff->since_ns)
        *backoff = (struct mg_backoff){.since_ns = now, .poll_until_ns = now + EAGER_NS};
    if (now < backoff->poll_until_ns) {
        if (!waves_are_waiting)
            mg_cores_relax();
        return MG_BACKOFF_WAITED;
    }

    /* The first time, there is only listening to do, since a poll must come between that and the sleep. */
    bool turns_deaf = false;
    if (backoff->listener.sleep_ns) {
        uint64_t share = waves_are_waiting ? time_for_waves(backoff->listener.sleep_ns) : 0;
        enum mg_wakeup_cause cause = mg_wakeup_sleep(&backoff->listener);
        uint64_t due = now + backoff->listener.sleep_ns;
        now = mg_clock_ns();
        if (cause == MG_WAKEUP_TIMEOUT) {
            mg_budget_note_lateness(now - mg_min(due, now));
            backoff->poll_until_ns = now + share;
        } else if (cause == MG_WAKEUP_HOST) {
            backoff->since_ns = mg_max(backoff->since_ns, now - WAIT_AFTER_HOST_NS);
        } else if (cause == MG_WAKEUP_HOST_EVENTUALLY) {
            backoff->since_ns = mg_max(backoff->since_ns, now - MG_WAKEUP_EVENTUALLY);
        } else {
            turns_deaf = ++backoff->vain_wakeups > FREE_WAKEUPS;
        }
    }
    uint64_t waited = now - backoff->since_ns, sleep = choose_sleep(waited, waves_are_waiting);
    backoff->listener =
        mg_wakeup_listen(turns_deaf ? mg_min(sleep, DEAF_SLEEP_NS) : sleep, awaits_memory && !turns_deaf);

    bool long_idle = waited >= MG_BUDGET_LONG_IDLE_NS && !waves_are_waiting;
    bool first = long_idle && !backoff->was_long_idle;
    backoff->was_long_idle |= long_idle;
    return first ? MG_BACKOFF_LONG_IDLE : MG_BACKOFF_WAITED;
}
