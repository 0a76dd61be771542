/* The units, and the thread that compiles them one after another. */
#include "jit/units.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

enum {
    MOST_FAILURES = 3
}; /* In a row. A compiler that is missing or broken is then left alone. */

struct job {
    struct mg_unit *unit;
    char *source;
    const char *backend;
    struct job *next;
};

static struct units {
    pthread_mutex_t lock;
    struct mg_unit *newest;
    struct job *jobs; /* Newest first: what got hot long ago may have ended. */
    bool has_thread;
    atomic_uint failures;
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
        *unit = (struct mg_unit){key, mg_jit_cache_find(key), .older = units.newest};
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

static void do_job(struct job *job, void (*report)(const char *, ...))
{
    struct mg_error error;
    uint64_t start = mg_clock_ns();
    job->unit->code = mg_jit_cache_fill(job->unit->key, job->source, job->backend, &error);
    units.failures = job->unit->code ? 0 : units.failures + 1;
    if (job->unit->code)
        mg_log_verbose("compiled %zu bytes of C in %.2f s", strlen(job->source),
                       (double)(mg_clock_ns() - start) / 1e9);
    else
        report("GPU code cannot be compiled, and stays with the interpreter: %s", error.text);
    mg_jit_release_unit(job->unit);
    free(job->source);
    free(job);
}

static void *do_jobs(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&units.lock);
        struct job *job = units.jobs;
        units.jobs = job ? job->next : NULL;
        units.has_thread = job != NULL;
        pthread_mutex_unlock(&units.lock);
        if (!job)
            return unused;
        do_job(job, mg_log_verbose);
    }
}

static bool start_thread(void)
{
    pthread_t thread;
    bool started = mg_thread_start(&thread, do_jobs, NULL) == 0;
    if (started)
        pthread_detach(thread);
    return started;
}

void mg_jit_request_unit(struct mg_unit *unit, const char *source, bool waits)
{
    if (unit->requested || units.failures >= MOST_FAILURES || atomic_exchange(&unit->requested, true))
        return;
    struct job *job = mg_alloc(sizeof *job);
    *job = (struct job){unit, mg_text_format("%s", source), mg_wave_backend_name(), NULL};
    pthread_mutex_lock(&units.lock);
    unit->users++;
    pthread_mutex_unlock(&units.lock);
    if (waits) {
        do_job(job, mg_log);
        return;
    }
    pthread_mutex_lock(&units.lock);
    job->next = units.jobs;
    units.jobs = job;
    if (!units.has_thread)
        units.has_thread = start_thread();
    pthread_mutex_unlock(&units.lock);
}
