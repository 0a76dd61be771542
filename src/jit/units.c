/* The life of units. */
#include "jit/units.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static struct units {
    pthread_mutex_t lock;
    struct mg_unit *newest;
} units = {.lock = PTHREAD_MUTEX_INITIALIZER};

void mg_jit_forget_units(void)
{
    units = (struct units){.lock = PTHREAD_MUTEX_INITIALIZER};
}

struct mg_unit *mg_jit_acquire_unit(const char *source)
{
    struct mg_jit_key key = mg_jit_key_of(source, mg_wave_backend_name());
    pthread_mutex_lock(&units.lock);
    struct mg_unit *unit = units.newest;
    while (unit && memcmp(&unit->key, &key, sizeof key) != 0)
        unit = unit->older;
    if (!unit) {
        unit = mg_alloc(sizeof *unit);
        *unit = (struct mg_unit){key, mg_jit_cache_find(key), .backend = mg_wave_backend_name(),
                                 .older = units.newest};
        unit->source = unit->code ? NULL : mg_text_format("%s", source);
        unit->source_length = strlen(source);
        units.newest = unit;
    }
    unit->users++;
    pthread_mutex_unlock(&units.lock);
    return unit;
}

/* One that the child of a fork has inherited is in no list. */
static void make_newest(struct mg_unit *unit)
{
    struct mg_unit **link = &units.newest;
    while (*link && *link != unit)
        link = &(*link)->older;
    if (*link)
        *link = unit->older;
    unit->older = units.newest;
    units.newest = unit;
}

static void free_oldest_idle_units(void)
{
    unsigned idle = 0;
    for (struct mg_unit **link = &units.newest, *unit; (unit = *link);) {
        if (unit->users || ++idle <= MG_JIT_IDLE_UNITS) {
            link = &unit->older;
            continue;
        }
        *link = unit->older;
        mg_jit_unload_object(unit->code);
        free(unit->source);
        free(unit);
    }
}

void mg_jit_release_unit(struct mg_unit *unit)
{
    pthread_mutex_lock(&units.lock);
    if (--unit->users == 0) {
        make_newest(unit);
        free_oldest_idle_units();
    }
    pthread_mutex_unlock(&units.lock);
}

void mg_jit_retain_unit(struct mg_unit *unit)
{
    pthread_mutex_lock(&units.lock);
    unit->users++;
    pthread_mutex_unlock(&units.lock);
}
