/* Time is cut into slots, and a shared ring has the numbers of the latest in which the GPU was at work. */
#include "driver/activity.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "driver/paths.h"

enum {
    SLOT_MS = 20,
    SLOTS_PER_SECOND = 1000 / SLOT_MS,
    RING_SLOTS = 64,
};

struct mg_activity {
    _Atomic uint64_t busy_slots, ring[RING_SLOTS];
};

static uint64_t current_slot(void)
{
    return mg_clock_read(CLOCK_MONOTONIC_COARSE) / (SLOT_MS * UINT64_C(1000000));
}

struct mg_activity *mg_activity_open(unsigned gpu)
{
    return mg_paths_map_usage("activity", gpu, sizeof(struct mg_activity));
}

void mg_activity_note(struct mg_activity *activity)
{
    uint64_t slot = current_slot();
    _Atomic uint64_t *place = &activity->ring[slot % RING_SLOTS];
    if (*place != slot && atomic_exchange(place, slot) != slot)
        activity->busy_slots++;
}

struct mg_load mg_activity_measure(unsigned gpu)
{
    struct mg_activity *activity = mg_activity_open(gpu);
    if (!activity)
        return (struct mg_load){0};
    unsigned busy = 0;
    for (uint64_t now = current_slot(), slot = now - SLOTS_PER_SECOND; slot != now; slot++)
        busy += activity->ring[slot % RING_SLOTS] == slot;
    struct mg_load load = {busy * 100 / SLOTS_PER_SECOND, activity->busy_slots * SLOT_MS};
    munmap(activity, sizeof *activity);
    return load;
}
