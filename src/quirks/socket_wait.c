/* Tells a spin on sockets from an event loop, and sleeps in it. */
#include "quirks/socket_wait.h"

#include <errno.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/thread.h"
#include "base/wakeup.h"
#include "quirks/host_wait.h"

enum {
    /* No event loop fails this often, this fast. */
    TRIES_IN_A_SPIN = 32,
    TRY_NS = 12500,

    /* Once it is known to spin, a thread sleeps when it has tried each of its sockets this often. */
    TRIES_OF_EACH = 4,

    MOST_SOCKETS = 32,
    UNWATCHED_SLEEP_NS = 1000000, /* The longest, when there are more. */
};

/* Small, since the library's thread-local storage is in every thread of every process. */
static MG_THREAD_LOCAL struct {
    unsigned tries, count;
    uint64_t since, round_start;
    bool spins, has_succeeded, tells_when_idle;
    struct pollfd sockets[MOST_SOCKETS + 1];
} failing;

static void remember(int socket, short events)
{
    for (unsigned i = 0; i < failing.count; i++) {
        if (failing.sockets[i].fd == socket) {
            failing.sockets[i].events = (short)(failing.sockets[i].events | events);
            return;
        }
    }
    if (failing.count < MOST_SOCKETS)
        failing.sockets[failing.count++] = (struct pollfd){socket, events, 0};
}

static uint64_t limit_sleep(uint64_t sleep_ns)
{
    return failing.count < MOST_SOCKETS ? sleep_ns : mg_min(sleep_ns, UNWATCHED_SLEEP_NS);
}

void mg_socket_wait_sleep(uint32_t seen, uint64_t sleep_ns)
{
    mg_wakeup_await_files(seen, failing.sockets, failing.count, limit_sleep(sleep_ns));
    failing.count = 0;
}

bool mg_socket_wait_take_success(void)
{
    bool has_succeeded = failing.has_succeeded;
    failing.has_succeeded = false;
    failing.tells_when_idle = true;
    return has_succeeded;
}

static void end_round(void)
{
    uint64_t now = mg_clock_ns();
    bool is_fast = now - failing.round_start <= (uint64_t)failing.tries * TRY_NS;
    /* A spin has a slow round whenever it is preempted. */
    if (!is_fast && !failing.spins)
        failing.since = now;
    failing.spins = is_fast && mg_host_wait_is_wanted();
    if (failing.spins) {
        struct timespec timeout = mg_clock_timespec(limit_sleep(mg_host_wait_sleep_ns(now - failing.since)));
        ppoll(failing.sockets, failing.count, &timeout, NULL);
    }
    failing.tries = 1;
    failing.count = 0;
    failing.round_start = mg_clock_ns();
}

void mg_socket_wait_note_result(int socket, short events, bool failed)
{
    if (!failed || errno != EAGAIN) {
        failing.tries = failing.count = 0;
        failing.spins = false;
        failing.has_succeeded = true;
        /* The proxy may block when it has passed its last data on, and not come to its yield. */
        if (failing.tells_when_idle)
            mg_wakeup_worker(MG_WAKEUP_SOON);
        return;
    }
    remember(socket, events);
    if (failing.tells_when_idle)
        return;
    if (!failing.tries++)
        failing.since = failing.round_start = mg_clock_ns();
    else if (failing.tries > (failing.spins ? TRIES_OF_EACH * failing.count : TRIES_IN_A_SPIN))
        end_round();
    errno = EAGAIN;
}
