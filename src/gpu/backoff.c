/* Polling less often the longer nothing has happened. */
#include "gpu/backoff.h"

#include <sched.h>
#include <time.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/macros.h"

enum {
    /* Work often comes in bursts, and a sleep cannot be much shorter than this. */
    EAGER_NS = 30000,

    /* A sleep is this fraction of the wait so far, which bounds the delay that it adds. */
    SLEEP_DIVISOR = 4,
    MIN_SLEEP_NS = 20000,
    MAX_SLEEP_NS = 1000000,

    LONG_IDLE_NS = 500000000,
    LONG_IDLE_SLEEP_NS = 4000000,

    /* A yield that takes longer has let another thread run. */
    LONE_YIELD_NS = 4000,
    CONTENDED_POLL_DIVISOR = 16,
};

static void sleep_ns(uint64_t duration)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)duration}, NULL);
}

static bool core_is_wanted(void)
{
    uint64_t before = mg_clock_ns();
    sched_yield();
    return mg_clock_ns() - before > LONE_YIELD_NS;
}

enum mg_backoff_result mg_backoff_wait(struct mg_backoff *backoff, bool waves_are_waiting)
{
    uint64_t now = mg_clock_ns();
    if (!backoff->since_ns)
        *backoff = (struct mg_backoff){.since_ns = now, .poll_until_ns = now + EAGER_NS};
    if (now < backoff->poll_until_ns) {
        if (!waves_are_waiting)
            mg_cores_relax();
        return MG_BACKOFF_WAITED;
    }

    uint64_t waited = now - backoff->since_ns;
    uint64_t sleep = mg_min(mg_max(waited / SLEEP_DIVISOR, MIN_SLEEP_NS), MAX_SLEEP_NS);
    if (waves_are_waiting) {
        /* What looks like a wait may be a loop that will end by itself, so waves keep a share of the time:
         * half of it if nobody else wants the core. */
        uint64_t share = core_is_wanted() ? sleep / CONTENDED_POLL_DIVISOR : sleep;
        sleep_ns(sleep);
        backoff->poll_until_ns = mg_clock_ns() + share;
        return MG_BACKOFF_WAITED;
    }

    bool long_idle = waited >= LONG_IDLE_NS;
    bool first = long_idle && !backoff->was_long_idle;
    backoff->was_long_idle = long_idle;
    sleep_ns(long_idle ? LONG_IDLE_SLEEP_NS : sleep);
    return first ? MG_BACKOFF_LONG_IDLE : MG_BACKOFF_WAITED;
}
