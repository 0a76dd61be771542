/* Decides the fate of stores, and keeps the polls that await it. */
#include "check/race/flags.h"

#include <pthread.h>
#include <string.h>

#include "base/macros.h"

#define WATCHED_POLLS 64

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mg_race watched[WATCHED_POLLS];
static _Atomic unsigned watched_count;

void mg_flags_add_store(struct mg_flag_stores *flags, uint32_t segment, unsigned wave, uint32_t time)
{
    if (flags->count == MG_COUNT(flags->stores))
        memmove(flags->stores, flags->stores + 1, --flags->count * sizeof *flags->stores);
    flags->stores[flags->count++] = (struct mg_flag_store){segment, time, (uint8_t)wave, MG_SCOPE_WAVE};
}

static void decide(const struct mg_flag_store *store, unsigned fate)
{
    if (mg_history_holds(store->segment))
        __atomic_store_n(&mg_history_at(store->segment)->segment.fate, (uint8_t)(fate | store->scope),
                         __ATOMIC_RELAXED);
}

void mg_flags_write_back(struct mg_flag_stores *flags, unsigned wave, const struct mg_wave_clock *clocks,
                         enum mg_scope scope)
{
    for (struct mg_flag_store *store = flags->stores; store < flags->stores + flags->count; store++)
        if (store->wave == wave || store->time <= clocks[store->wave].issued)
            store->scope = (uint8_t)mg_max(store->scope, scope);
}

void mg_flags_wait(struct mg_flag_stores *flags, unsigned wave)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < flags->count; i++) {
        if (flags->stores[i].wave == wave)
            decide(&flags->stores[i], MG_FATE_WAITS);
        else
            flags->stores[kept++] = flags->stores[i];
    }
    flags->count = kept;
}

void mg_flags_end(struct mg_flag_stores *flags)
{
    while (flags->count)
        decide(&flags->stores[--flags->count], MG_FATE_ENDED);
}

/* Returns false while the writer has not decided. */
static bool settle(const struct mg_race *race)
{
    unsigned fate = __atomic_load_n(&mg_history_at(race->earlier.number)->segment.fate, __ATOMIC_RELAXED);
    if (!mg_history_holds(race->earlier.number))
        return true;
    bool is_one_kernel = race->earlier.segment.launch == race->later.segment.launch;
    if ((fate & MG_FATE_SCOPE) < race->distance &&
        (fate & MG_FATE_WAITS || (fate & MG_FATE_ENDED && is_one_kernel)))
        mg_race_report(race);
    return fate;
}

void mg_flags_watch(const struct mg_race *race)
{
    if (settle(race))
        return;
    pthread_mutex_lock(&lock);
    unsigned count = watched_count, place = 0;
    while (place < count &&
           (watched[place].earlier.pc != race->earlier.pc || watched[place].later.pc != race->later.pc))
        place++;
    struct mg_race displaced = place < count ? watched[place] : (struct mg_race){0};
    place = place < WATCHED_POLLS ? place : race->earlier.number % WATCHED_POLLS;
    watched[place] = *race;
    watched[place].wave = NULL;
    watched_count = (unsigned)mg_max(count, place + 1);
    pthread_mutex_unlock(&lock);
    if (displaced.earlier.number && displaced.earlier.number != race->earlier.number)
        settle(&displaced);
}

void mg_flags_review(void)
{
    if (!watched_count)
        return;
    pthread_mutex_lock(&lock);
    unsigned kept = 0;
    for (unsigned i = 0; i < watched_count; i++)
        if (!settle(&watched[i]))
            watched[kept++] = watched[i];
    watched_count = kept;
    pthread_mutex_unlock(&lock);
}
