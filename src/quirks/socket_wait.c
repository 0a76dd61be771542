/* Tells a spin on a socket from an event loop, and sleeps in it. */
#include "quirks/socket_wait.h"

#include <errno.h>

#include "base/clock.h"
#include "base/thread.h"
#include "quirks/host_wait.h"

enum {
    /* No event loop fails this often, this fast. */
    TRIES_IN_A_SPIN = 32,
    SPIN_NS = 400000,
};

static MG_THREAD_LOCAL struct {
    unsigned tries;
    uint64_t since, round_start;
} failing;

void mg_socket_wait_note_result(bool failed)
{
    if (!failed || errno != EAGAIN) {
        failing.tries = 0;
        return;
    }
    if (failing.tries++ % TRIES_IN_A_SPIN != 0)
        return;
    uint64_t now = mg_clock_ns();
    if (failing.tries == 1 || now - failing.round_start > SPIN_NS)
        failing.since = now;
    else if (mg_host_wait_is_wanted())
        mg_host_wait_sleep(now - failing.since);
    failing.round_start = mg_clock_ns();
    errno = EAGAIN;
}
