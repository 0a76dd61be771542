/* Knows the spin by waits that keep finding the same ages. */
#include "quirks/event_wait.h"

#include "base/thread.h"
#include "quirks/host_wait.h"

enum {
    WAITS_BEFORE_A_HOLD = 8,
    HOLD_NS = 1000000, /* The thread may also be watching a signal that changes with no interrupt. */
};

uint64_t mg_event_wait_hold_ns(uint64_t state)
{
    static MG_THREAD_LOCAL uint64_t last_state, repeats;
    repeats = state == last_state ? repeats + 1 : 0;
    last_state = state;
    return repeats >= WAITS_BEFORE_A_HOLD && mg_host_wait_is_wanted() ? HOLD_NS : 0;
}
