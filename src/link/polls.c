/* Sums the time that each thread spends polling, and compares it with the thread's CPU time. */
#include "link/polls.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"
#include "link/link.h"

enum {
    MOST_THREADS = 512,
    /* The most that one turn of a polling loop is taken to cost, in Python too. The rest of it is work. */
    TURN_NS = 50000,
    /* A loop may sleep this long between its polls. */
    RECENT_NS = 2000000000,
};

static struct poller {
    atomic_bool is_taken;
    _Atomic pid_t thread; /* 0 until `cpu_clock` is set. */
    clockid_t cpu_clock;

    /* Written by the thread itself. */
    _Atomic uint64_t last_poll_ns, polling_ns;
    _Atomic uint64_t waits_entered, waits_left;

    /* What the last heartbeat saw. */
    uint64_t seen_cpu_ns, seen_polling_ns, seen_waits_entered;
} pollers[MOST_THREADS];

static atomic_bool is_enabled;
static MG_THREAD_LOCAL struct poller *own;

static void forget_in_child(void)
{
    if (is_enabled)
        memset(pollers, 0, sizeof pollers);
    is_enabled = false;
    own = NULL;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

void mg_polls_enable(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    is_enabled = true;
}

static struct poller *find_own(void)
{
    for (struct poller *poller = pollers; !own && is_enabled && poller < pollers + MOST_THREADS; poller++) {
        if (poller->is_taken || atomic_exchange(&poller->is_taken, true))
            continue;
        pthread_getcpuclockid(pthread_self(), &poller->cpu_clock);
        poller->thread = gettid();
        own = poller;
    }
    return own;
}

static void add(_Atomic uint64_t *sum, uint64_t amount)
{
    atomic_store_explicit(sum, *sum + amount, memory_order_release);
}

void mg_polls_note_failure(void)
{
    struct poller *poller = find_own();
    if (!poller)
        return;
    uint64_t elapsed = mg_clock_ns() - poller->last_poll_ns;
    add(&poller->polling_ns, mg_min(elapsed, TURN_NS));
    add(&poller->last_poll_ns, elapsed);
}

void mg_polls_enter_wait(void)
{
    if (find_own())
        add(&own->waits_entered, 1);
}

void mg_polls_leave_wait(void)
{
    if (own && own->waits_left < own->waits_entered)
        add(&own->waits_left, 1);
}

static void release(struct poller *poller)
{
    poller->thread = 0;
    poller->last_poll_ns = poller->polling_ns = poller->waits_entered = poller->waits_left = 0;
    poller->seen_cpu_ns = poller->seen_polling_ns = poller->seen_waits_entered = 0;
    poller->is_taken = false;
}

static void send_poller(struct poller *poller)
{
    uint64_t cpu_ns = mg_clock_read(poller->cpu_clock);
    if (!cpu_ns) { /* The thread has ended. */
        release(poller);
        return;
    }
    uint64_t polling_ns = poller->polling_ns, last_poll_ns = poller->last_poll_ns;
    uint64_t waits_left = poller->waits_left, waits_entered = poller->waits_entered;
    uint64_t polled = polling_ns - poller->seen_polling_ns, ran = cpu_ns - poller->seen_cpu_ns;
    struct mg_link_poller message = {
        poller->thread,
        .waits_for_rank = waits_left < waits_entered && waits_entered == poller->seen_waits_entered,
    };
    message.only_polls = message.waits_for_rank || (polled && polled >= ran - ran / 8);
    if (message.only_polls || (last_poll_ns && mg_clock_ns() - last_poll_ns < RECENT_NS))
        mg_link_send(MG_LINK_POLLER, &message, sizeof message);
    poller->seen_cpu_ns = cpu_ns;
    poller->seen_polling_ns = polling_ns;
    poller->seen_waits_entered = waits_entered;
}

void mg_polls_send(void)
{
    for (struct poller *poller = pollers; poller < pollers + MOST_THREADS; poller++)
        if (poller->thread)
            send_poller(poller);
}
