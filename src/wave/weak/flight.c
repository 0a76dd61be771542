/* Stores on their way from a CU to L2.
 *
 * Each channel of L2 has its own queue, so stores to different lines arrive in any order. Here the latest
 * come first, with pauses in which other waves can see a flag without the data that was stored before it. */
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "wave/weak/unit.h"

enum {
    /* In turns. The shortest lets a wave that polls see a flag, and then read the data. */
    SHORTEST_PAUSE = 6,
    PAUSE_RANGE = 8,
    MOST_OVERTAKING = 3,

    /* Stores that nobody waits for outlast those of a sibling that does wait. */
    UNAWAITED_PAUSE = 64,

    WAITING_PER_WEIGHT = 16,

    /* Turns that find nothing to do let the worker sleep, so another process can run during such a pause. */
    LONG_PAUSE_FACTOR = 32,
};

/* One pause in 8 is at least 4 times as long, one in 64 is 16 times, and one in 512 is 64 times. */
static unsigned choose_pause(struct mg_weak_unit *unit, bool is_long)
{
    uint64_t random = unit->random = mg_hash_mix(unit->random, 0);
    unsigned factor = 1U << __builtin_ctzll(random >> 8 | 512) / 3 * 2;
    return (SHORTEST_PAUSE + random % PAUSE_RANGE) * mg_max(factor, is_long ? LONG_PAUSE_FACTOR : 1);
}

static void finish(struct mg_weak_unit *unit, unsigned index)
{
    struct mg_stores_in_flight *flight = &unit->in_flight;
    uint64_t key = flight->keys[index];
    struct mg_store store = flight->stores[index];
    if (index < --flight->count) {
        flight->keys[index] = flight->keys[flight->count];
        flight->stores[index] = flight->stores[flight->count];
    }
    if (!flight->count)
        memset(flight->timers, 0, sizeof flight->timers);
    mg_unit_deliver(unit, key, &store);
}

struct mg_store *mg_flight_find(struct mg_weak_unit *unit, uint64_t key)
{
    for (unsigned index = unit->in_flight.count; index--;)
        if (unit->in_flight.keys[index] == key)
            return &unit->in_flight.stores[index];
    return NULL;
}

void mg_flight_finish_line(struct mg_weak_unit *unit, uint64_t key)
{
    const struct mg_store *store = mg_flight_find(unit, key);
    if (store)
        finish(unit, (unsigned)(store - unit->in_flight.stores));
}

void mg_flight_finish_all(struct mg_weak_unit *unit)
{
    while (unit->in_flight.count)
        finish(unit, unit->in_flight.count - 1);
}

void mg_flight_finish_others(struct mg_weak_unit *unit, const struct mg_wave *wave)
{
    for (unsigned index = unit->in_flight.count; index--;)
        if (unit->in_flight.stores[index].wave != wave)
            finish(unit, index);
}

struct mg_store *mg_flight_add(struct mg_weak_unit *unit, const struct mg_wave *wave, uint64_t key,
                               bool passes_l2)
{
    struct mg_stores_in_flight *flight = &unit->in_flight;
    struct mg_store *store = mg_flight_find(unit, key);
    if (!store || store->wave != wave || store->passes_l2 != passes_l2) {
        if (store)
            finish(unit, (unsigned)(store - flight->stores));
        if (flight->count == MG_LINES_IN_FLIGHT)
            mg_flight_finish_all(unit);
        if (!flight->timers[false].turns)
            flight->timers[false].turns = UNAWAITED_PAUSE + choose_pause(unit, false);
        flight->keys[flight->count] = key;
        store = &flight->stores[flight->count++];
        store->wave = wave;
        store->passes_l2 = passes_l2;
        store->is_awaited = false;
        store->line.dirty = 0;
    }
    store->instruction = unit->instructions;
    return store;
}

static void run_timer(struct mg_weak_unit *unit, bool of_awaited)
{
    struct mg_stores_in_flight *flight = &unit->in_flight;
    struct mg_flight_timer timer = flight->timers[of_awaited];
    flight->timers[of_awaited].turns -= mg_min(timer.turns, unit->turn_weight);
    if (!timer.turns || timer.turns > unit->turn_weight)
        return;
    uint64_t first = 0; /* Of the instructions whose stores now arrive. */
    for (unsigned index = 0; index < flight->count && timer.overtaken < MOST_OVERTAKING; index++)
        if (flight->stores[index].is_awaited == of_awaited)
            first = mg_max(first, flight->stores[index].instruction);
    bool some_stay = false;
    for (unsigned index = flight->count; index--;) {
        if (flight->stores[index].is_awaited != of_awaited)
            continue;
        if (flight->stores[index].instruction >= first)
            finish(unit, index);
        else
            some_stay = true;
    }
    timer.turns = choose_pause(unit, timer.is_long);
    timer.overtaken++;
    flight->timers[of_awaited] = some_stay ? timer : (struct mg_flight_timer){0};
}

void mg_weak_begin_turn(struct mg_weak_unit *unit, unsigned waiting)
{
    unit->turn_weight = 1 + waiting / WAITING_PER_WEIGHT;
    run_timer(unit, true);
    run_timer(unit, false);
}

const struct mg_store *mg_flight_find_own(const struct mg_weak_unit *unit, const struct mg_wave *wave)
{
    for (unsigned index = unit->in_flight.count; index--;)
        if (unit->in_flight.stores[index].wave == wave)
            return &unit->in_flight.stores[index];
    return NULL;
}

void mg_flight_finish_own(struct mg_weak_unit *unit, const struct mg_wave *wave)
{
    for (unsigned index = unit->in_flight.count; index--;)
        if (unit->in_flight.stores[index].wave == wave)
            finish(unit, index);
}

void mg_flight_await(struct mg_weak_unit *unit, const struct mg_wave *wave, bool may_be_long)
{
    struct mg_stores_in_flight *flight = &unit->in_flight;
    bool is_long = false;
    for (struct mg_store *store = flight->stores; store < flight->stores + flight->count; store++) {
        store->is_awaited |= store->wave == wave;
        is_long |= may_be_long && store->is_awaited && store->passes_l2;
    }
    if (!flight->timers[true].turns)
        flight->timers[true] = (struct mg_flight_timer){choose_pause(unit, is_long), .is_long = is_long};
}
