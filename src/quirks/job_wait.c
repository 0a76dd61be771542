/* Knows the wait by short sleeps with no work between them. */
#include "quirks/job_wait.h"

#include "base/clock.h"
#include "base/thread.h"
#include "quirks/host_wait.h"

enum {
    LONGEST_POLL_US = 1,
    LONGEST_TURN_NS = 100000,
};

int mg_job_wait_usleep(useconds_t microseconds)
{
    static MG_THREAD_LOCAL uint64_t since_ns, woke_ns;
    if (microseconds > LONGEST_POLL_US || !mg_host_wait_is_wanted())
        return usleep(microseconds);
    uint64_t now = mg_clock_ns();
    if (now - woke_ns > LONGEST_TURN_NS)
        since_ns = now;
    int result = usleep(microseconds + (useconds_t)(mg_host_wait_sleep_ns(now - since_ns) / 1000));
    woke_ns = mg_clock_ns();
    return result;
}
