/* Holds up a thread whose waits for KFD's events keep returning at once with nothing new.
 *
 * Cause: when several asynchronous handlers share a signal, as under JAX, ROCr's AsyncEventsLoop forgets the
 * ages of the events that follow it. It then spins for as long as a kernel runs, on a core that the kernel
 * needs. Versions: 7.2, and July 2026 by its source. Test: kfd/events.h (a_spin_on_a_stale_age_sleeps). */
#pragma once

#include <stdint.h>

/* For a wait that is complete as it begins. `state` is a hash of its events and their present ages. Returns
 * for how many nanoseconds to hold it, unless one of them is set: 0 if this thread has not been spinning. */
uint64_t mg_event_wait_hold_ns(uint64_t state);
