/* Makes a thread that spins on a socket sleep between its tries.
 *
 * RCCL's ranks wait for each other by calling recv and accept without blocking, again and again. On a GPU
 * server each has a core to spare. Here they would take most of the time of the rank that they are waiting
 * for. */
#include <errno.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/thread.h"
#include "preload/host_wait.h"
#include "preload/next.h"

enum {
    /* No event loop fails this often, this fast. */
    TRIES_IN_A_SPIN = 32,
    SPIN_NS = 400000,
};

static MG_THREAD_LOCAL struct {
    unsigned tries;
    uint64_t since, round_start;
} failing;

static void note_result(bool failed)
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

MG_EXPORT ssize_t recv(int socket, void *buffer, size_t size, int flags)
{
    ssize_t received = mg_next()->recv(socket, buffer, size, flags);
    note_result(received < 0);
    return received;
}

MG_EXPORT int accept(int socket, __SOCKADDR_ARG address, socklen_t *restrict length)
{
    int accepted = mg_next()->accept(socket, address, length);
    note_result(accepted < 0);
    return accepted;
}
