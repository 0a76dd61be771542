/* The threads that compile units, hottest first, and what becomes of their work at exit. */
#include "jit/jobs.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/cores.h"
#include "base/log.h"
#include "base/path.h"
#include "base/thread.h"
#include "base/variables.h"
#include "jit/backlog.h"

enum {
    MOST_FAILURES = 3, /* In a row. A compiler that is missing or broken is then left alone. */
    MOST_THREADS = 8,
    PRELUDE_AS_SOURCE = 12 << 10, /* Starting the compiler takes as long as this many bytes of a unit. */
    LEAST_REPORTED_NS = 2000000,
    WORTH_A_WARNING_NS = 300000000,
    MOST_EXIT_SECONDS = 30, /* For a compiler that hangs. */
};

static struct jobs {
    pthread_mutex_t lock;
    pthread_cond_t thread_ended;
    struct mg_unit **waiting;
    size_t count, capacity;
    unsigned threads; /* Each has a unit in hand. */
    bool is_exiting;
    atomic_uint failures;
    _Atomic(char *) first_failure;
    _Atomic uint64_t spent; /* On all units. */
    atomic_bool has_warned;
} jobs = {.lock = PTHREAD_MUTEX_INITIALIZER, .thread_ended = PTHREAD_COND_INITIALIZER};

static uint64_t worth_compiling_ns = MG_JIT_WORTH_COMPILING_NS;

void mg_jit_forget_jobs(void)
{
    jobs = (struct jobs){.lock = PTHREAD_MUTEX_INITIALIZER, .thread_ended = PTHREAD_COND_INITIALIZER};
}

/* The first process of a node to make the file is the one that speaks. */
static bool is_first_to_warn(void)
{
    const char *node = mg_variables_get("MORGANA_NODE_DIR");
    MG_AUTO_FREE char *path = node ? mg_text_format("%s/jit-warning", node) : NULL;
    return !path || mknod(path, S_IFREG | S_IRUSR, 0) == 0 || errno != EEXIST;
}

/* A program whose kernels take no time loses nothing, and is told nothing. */
static void warn_if_slower(void)
{
    if (jobs.first_failure && jobs.spent >= WORTH_A_WARNING_NS && !atomic_exchange(&jobs.has_warned, true) &&
        is_first_to_warn())
        mg_log("kernels are interpreted, which can be several times slower, because they cannot be compiled: "
               "%s\n"
               "  The JIT needs clang or gcc (in PATH, or named by MORGANA_JIT_CC) and a cache that it can "
               "write to. "
               "--engine interp hides this message.",
               jobs.first_failure);
}

static bool compile(struct mg_unit *unit, struct mg_error *error)
{
    uint64_t start = mg_clock_ns();
    struct mg_jit_object *code = mg_jit_cache_fill(unit->key, unit->source, unit->backend, error);
    jobs.failures = code ? 0 : jobs.failures + 1;
    mg_jit_backlog_remove(unit->key);
    if (code)
        mg_log_verbose("compiled %zu bytes of C in %.2f s", unit->source_length,
                       (double)(mg_clock_ns() - start) / 1e9);
    unit->code = code;
    return code;
}

/* Whether the caller is the one to see to this unit. */
static bool claim(struct mg_unit *unit)
{
    return !unit->code && jobs.failures < MOST_FAILURES && !atomic_exchange(&unit->requested, true);
}

void mg_jit_compile_unit(struct mg_unit *unit)
{
    struct mg_error error;
    if (claim(unit) && !compile(unit, &error))
        mg_log("GPU code cannot be compiled, and stays with the interpreter: %s", error.text);
}

/* The time that a unit has cost, against what its compilation will. */
static double worth_of(const struct mg_unit *unit)
{
    return (double)unit->heat / (double)(unit->source_length + PRELUDE_AS_SOURCE);
}

static size_t find_hottest(void)
{
    size_t hottest = 0;
    for (size_t i = 1; i < jobs.count; i++)
        if (worth_of(jobs.waiting[i]) > worth_of(jobs.waiting[hottest]))
            hottest = i;
    return hottest;
}

static bool has_work(void)
{
    return jobs.count && !jobs.is_exiting && jobs.failures < MOST_FAILURES;
}

static struct mg_unit *take(size_t index)
{
    struct mg_unit *unit = jobs.waiting[index];
    jobs.waiting[index] = jobs.waiting[--jobs.count];
    return unit;
}

static void *do_jobs(void *first)
{
    pthread_setname_np(pthread_self(), MG_THREAD_PREFIX "jit");
    for (struct mg_unit *unit = first; unit;) {
        struct mg_error error;
        if (!compile(unit, &error)) {
            mg_log_verbose("GPU code cannot be compiled, and stays with the interpreter: %s", error.text);
            char *none = NULL, *reason = mg_text_format("%s", error.text);
            if (!atomic_compare_exchange_strong(&jobs.first_failure, &none, reason))
                free(reason);
            warn_if_slower();
        }
        mg_jit_release_unit(unit);
        pthread_mutex_lock(&jobs.lock);
        unit = has_work() ? take(find_hottest()) : NULL;
        if (!unit) {
            jobs.threads--;
            pthread_cond_broadcast(&jobs.thread_ended);
        }
        pthread_mutex_unlock(&jobs.lock);
    }
    return NULL;
}

static void start_threads(unsigned most)
{
    while (has_work() && jobs.threads < mg_min(most, MOST_THREADS)) {
        pthread_t thread;
        size_t hottest = find_hottest();
        if (mg_thread_start(&thread, do_jobs, jobs.waiting[hottest]) != 0)
            return;
        pthread_detach(thread);
        take(hottest);
        jobs.threads++;
    }
}

/* The compiler dies with the process. Without this wait, a program that is shorter than a compilation would
 * never get one done. Cores that would stand idle meanwhile take a job each. A program that has failed should
 * say so at once. */
static void finish_at_exit(int status, void *unused MG_UNUSED)
{
    if (status != 0)
        return;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += MOST_EXIT_SECONDS;
    pthread_mutex_lock(&jobs.lock);
    start_threads(mg_cores_count());
    jobs.is_exiting = true;
    while (jobs.threads &&
           pthread_cond_clockwait(&jobs.thread_ended, &jobs.lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&jobs.lock);
}

/* Half of the cores are left to the program. */
static void start_jobs(void)
{
    pthread_mutex_lock(&jobs.lock);
    start_threads(mg_max(mg_cores_count() / 2, 1));
    pthread_mutex_unlock(&jobs.lock);
}

/* The job takes over one of the caller's references to the unit. */
static void add_job(struct mg_unit *unit)
{
    pthread_mutex_lock(&jobs.lock);
    jobs.waiting = mg_alloc_grow(jobs.waiting, &jobs.capacity, jobs.count + 1, sizeof(struct mg_unit *));
    jobs.waiting[jobs.count++] = unit;
    pthread_mutex_unlock(&jobs.lock);
}

/* Another rank may have compiled it while it waited its turn here, or before it was hot enough here. */
static bool is_in_cache(const struct mg_unit *unit)
{
    MG_AUTO_FREE char *path = mg_jit_cache_path(unit->key, "");
    return path && mg_path_exists(path);
}

void mg_jit_charge_unit(struct mg_unit *unit, uint64_t nanoseconds)
{
    if (unit->code)
        return;
    jobs.spent += nanoseconds;
    warn_if_slower();
    /* The cache is told ever more rarely, since it may be on a slow file system. */
    uint64_t reported = atomic_load(&unit->reported);
    uint64_t spent = atomic_fetch_add(&unit->spent, nanoseconds) + nanoseconds;
    if (spent < reported + mg_max(LEAST_REPORTED_NS, reported / 4) ||
        !atomic_compare_exchange_strong(&unit->reported, &reported, spent))
        return;
    bool exists = is_in_cache(unit);
    unit->heat = exists ? UINT64_MAX : mg_max(mg_jit_backlog_add_time(unit->key, spent - reported), spent);
    if (unit->heat < worth_compiling_ns || !claim(unit))
        return;
    if (!exists)
        mg_jit_backlog_add(unit->key, unit->source);
    mg_jit_retain_unit(unit);
    add_job(unit);
    start_jobs();
}

static void read_threshold(void)
{
    const char *setting = mg_variables_get("MORGANA_JIT_AFTER_MS");
    uint32_t milliseconds;
    if (!setting || !*setting)
        return;
    if (!mg_text_to_number(setting, &milliseconds))
        mg_log_fatal("MORGANA_JIT_AFTER_MS is '%s', and must be a whole number of milliseconds", setting);
    worth_compiling_ns = (uint64_t)milliseconds * 1000000;
}

void mg_jit_begin_jobs(void)
{
    read_threshold();
    on_exit(finish_at_exit, NULL);
    MG_AUTO_WORDS struct mg_words sources = mg_jit_backlog_read(mg_wave_backend_name());
    for (size_t i = 0; i < sources.count; i++) {
        struct mg_unit *unit = mg_jit_acquire_unit(sources.items[i]);
        if (claim(unit)) {
            unit->heat = mg_jit_backlog_add_time(unit->key, 0);
            add_job(unit);
            continue;
        }
        if (unit->code)
            mg_jit_backlog_remove(unit->key);
        mg_jit_release_unit(unit);
    }
    start_jobs();
}
