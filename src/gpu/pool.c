/* Workers go round the queues, giving each a short visit. A worker that finds nothing to do goes to sleep,
 * unless it is the last one awake: that one keeps polling, since a doorbell is only a store. */
#include "gpu/pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/budget.h"
#include "base/clock.h"
#include "base/cores.h"
#include "base/log.h"
#include "base/variables.h"
#include "check/settings.h"
#include "counters/counters.h"
#include "gpu/backoff.h"
#include "gpu/guard.h"
#include "gpu/hazards.h"
#include "gpu/pm4.h"
#include "gpu/queue.h"
#include "gpu/sdma.h"
#include "gpu/shuffle.h"
#include "gpu/statistics.h"
#include "gpu/wave_dump.h"
#include "gpu/workgroup.h"
#include "inject/inject.h"
#include "jit/jit.h"
#include "wave/weak_memory.h"

enum {
    /* For each step of priority. At the normal priority, 7, a visit takes about 0.2 ms. */
    VISIT_BUDGET = 4096,
    MAX_WORKERS = 1024,
    TIMER_SLACK_NS = 1000,
    ANNOUNCE_NS = 1000000, /* While work goes on. */
};

static struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work_came, visitor_left;
    struct mg_queue *queues;
    unsigned size; /* 0 until the first queue. */
    unsigned started, awake, wake_ups;
    unsigned pauses; /* Of all queues. */
    uint64_t stalled_until_ns;
    uint64_t rounds;
} pool = {
    .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
    .work_came = PTHREAD_COND_INITIALIZER,
    .visitor_left = PTHREAD_COND_INITIALIZER,
};

void mg_pool_lock(void)
{
    pthread_mutex_lock(&pool.lock);
}

void mg_pool_unlock(void)
{
    pthread_mutex_unlock(&pool.lock);
}

struct mg_queue *mg_pool_queues(void)
{
    return pool.queues;
}

unsigned mg_pool_size(void)
{
    return pool.size;
}

uint64_t mg_pool_rounds(void)
{
    return pool.rounds;
}

bool mg_pool_is_stalled(void)
{
    return MG_UNLIKELY(pool.stalled_until_ns) && mg_clock_ns() < pool.stalled_until_ns;
}

void mg_pool_stall(uint64_t until_ns)
{
    mg_pool_lock();
    pool.stalled_until_ns = until_ns;
    mg_pool_unlock();
}

static bool is_running(const struct mg_queue *queue)
{
    return !queue->pauses && !queue->stopped && queue->settings.ring && queue->settings.percentage &&
           !pool.pauses && !queue->gpu->is_lost && !mg_pool_is_stalled();
}

static bool has_commands(const struct mg_queue *queue)
{
    return !queue->processing && (queue->unfinished || mg_queue_read_doorbell(queue) != queue->last_doorbell);
}

static void process_commands(struct mg_worker *worker, void *progressed)
{
    static bool (*const processors[])(struct mg_worker *) = {
        [MG_QUEUE_AQL] = mg_aql_process, [MG_QUEUE_SDMA] = mg_sdma_process, [MG_QUEUE_PM4] = mg_pm4_process};
    *(bool *)progressed = processors[worker->queue->type](worker);
}

static bool run_command_processor(struct mg_worker *worker)
{
    bool progressed = false;
    worker->queue->processing = true;
    worker->queue->had_work = worker->queue->unfinished;
    worker->queue->awaited.address = 0;
    mg_pool_unlock();
    mg_worker_run(worker, process_commands, &progressed);
    mg_pool_lock();
    worker->queue->processing = false;
    worker->queue->progress += progressed;
    return progressed;
}

/* Returns whether it made progress. */
static bool visit(struct mg_worker *worker, struct mg_queue *queue)
{
    bool progressed = false;
    worker->queue = queue;
    worker->budget = (int64_t)VISIT_BUDGET * (queue->settings.priority + 1);
    queue->visitors++;
    for (bool go_on = true; go_on && worker->budget > 0 && is_running(queue);) {
        go_on = has_commands(queue) && run_command_processor(worker);
        if (worker->budget > 0 && is_running(queue))
            go_on |= mg_schedule_take_turn(worker) != MG_TURN_FRUITLESS;
        progressed |= go_on;
    }
    if (--queue->visitors == 0 && (queue->pauses || pool.pauses))
        pthread_cond_broadcast(&pool.visitor_left);
    return progressed;
}

static unsigned total_demand(void)
{
    unsigned demand = 0;
    for (struct mg_queue *queue = pool.queues; queue; queue = queue->next) {
        if (!is_running(queue))
            continue;
        if (queue->type == MG_QUEUE_SDMA)
            demand += !queue->processing && queue->bytes_done != 0;
        else
            demand += mg_schedule_demand(queue);
    }
    return demand;
}

struct round {
    bool progressed;
    bool awaits_memory;    /* A wave or a packet is waiting. */
    bool is_surplus;       /* More workers are awake than the run's other processes leave cores for. */
    unsigned most_waiting; /* A round polls one waiting workgroup of each queue. */
};

static struct round go_round(struct mg_worker *worker)
{
    struct round round = {0};
    for (struct mg_queue *queue = pool.queues; queue; queue = queue->next) {
        if (!is_running(queue) || (!has_commands(queue) && !queue->schedule.dispatches))
            continue;
        round.progressed |= visit(worker, queue);
        round.most_waiting = mg_max(round.most_waiting, queue->schedule.waiting.count);
        round.awaits_memory |=
            queue->schedule.waiting.count || (!queue->processing && queue->awaited.address);

        /* Waking a thread takes longer than most small kernels, so work must first outlast a visit. */
        if (worker->budget > 0)
            continue;
        round.is_surplus = pool.awake > mg_budget_workers();
        if (pool.awake < pool.size && total_demand() > 1)
            mg_pool_call_helper();
    }
    pool.rounds++;
    return round;
}

static void sleep_until_called(void)
{
    pool.awake--;
    while (!pool.wake_ups)
        pthread_cond_wait(&pool.work_came, &pool.lock);
    pool.wake_ups--;
}

/* Wakes whoever may be waiting for what this worker has written. */
static void announce_progress(void)
{
    mg_pool_unlock();
    mg_wakeup_hosts();
    mg_wakeup_peers();
    mg_pool_lock();
}

static void *work(void *unused)
{
    (void)unused;
    prctl(PR_SET_NAME, "morgana-gpu");
    prctl(PR_SET_TIMERSLACK, (unsigned long)TIMER_SLACK_NS);
    struct mg_worker worker;
    mg_worker_init(&worker);
    struct mg_backoff backoff = {0};
    unsigned fruitless_rounds = 0;
    uint64_t announce_at = 0; /* 0 while there is nothing new. */

    mg_pool_lock();
    for (;;) {
        struct round round = go_round(&worker);
        bool goes_on = round.progressed && !round.is_surplus;
        if (round.progressed) {
            fruitless_rounds = 0;
            mg_backoff_reset(&backoff);
            announce_at = announce_at ?: mg_clock_ns() + ANNOUNCE_NS;
        }
        if (announce_at && (!goes_on || mg_clock_ns() >= announce_at)) {
            announce_at = 0;
            announce_progress();
            if (!round.progressed)
                continue; /* Work may have come while the lock was free. */
        }
        if (round.progressed ? goes_on || pool.awake == 1 : ++fruitless_rounds < round.most_waiting)
            continue;
        fruitless_rounds = 0;
        if (pool.awake > 1 || !pool.queues) {
            mg_backoff_reset(&backoff);
            sleep_until_called();
            continue;
        }
        mg_pool_unlock();
        if (mg_backoff_wait(&backoff, round.most_waiting > 0, round.awaits_memory) == MG_BACKOFF_LONG_IDLE)
            mg_workgroup_trim_spares();
        mg_pool_lock();
    }
    return NULL;
}

static bool start_worker(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t previous;
    mg_guard_set_worker_mask(&previous);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, work, NULL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

void mg_pool_call_helper(void)
{
    if (pool.awake && pool.awake >= mg_budget_workers())
        return;
    if (pool.awake < pool.started) {
        pool.awake++;
        pool.wake_ups++;
        pthread_cond_signal(&pool.work_came);
    } else if (pool.started < pool.size) {
        if (start_worker()) {
            pool.started++;
            pool.awake++;
        } else if (pool.started) {
            pool.size = pool.started;
        }
    }
}

static unsigned choose_size(void)
{
    const char *setting = getenv("MORGANA_THREADS");
    if (setting && *setting) {
        char *end;
        long count = strtol(setting, &end, 10);
        if (*end || count < 1 || count > MAX_WORKERS)
            mg_log_fatal("MORGANA_THREADS is '%s', and must be a number from 1 to %d", setting, MAX_WORKERS);
        return count;
    }
    return mg_min(mg_cores_count(), MAX_WORKERS);
}

static void forget_after_fork(void)
{
    pool = (struct pool){
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .work_came = PTHREAD_COND_INITIALIZER,
        .visitor_left = PTHREAD_COND_INITIALIZER,
    };
    mg_workgroup_forget_spares();
}

static void set_up_process(void)
{
    mg_variables_freeze();
    const char *problem = mg_wave_select_backend(NULL);
    if (problem)
        mg_log_fatal("MORGANA_SIMD: %s", problem);
    /* When compiled code takes over is not repeatable. */
    problem = mg_jit_select_engine(mg_shuffle_configure() ? "interp" : NULL);
    if (problem)
        mg_log_fatal("MORGANA_ENGINE: %s", problem);
    mg_jit_start();
    if (mg_check_enabled() & MG_CHECKS_OF_WAVES)
        mg_check_observe_waves();
    mg_hazards_listen();
    mg_inject_configure();
    mg_statistics_configure();
    mg_wave_dump_configure();
    mg_counters_configure();
    mg_guard_install();
    pthread_atfork(NULL, NULL, forget_after_fork);
}

bool mg_pool_add_queue(struct mg_queue *queue)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_process);

    mg_pool_lock();
    if (!pool.size)
        pool.size = mg_weak_is_on() ? 1 : choose_size();
    if (!pool.awake)
        mg_pool_call_helper();
    bool served = pool.awake;
    if (served) {
        queue->next = pool.queues;
        pool.queues = queue;
    }
    mg_pool_unlock();
    return served;
}

void mg_pool_pause_queue(struct mg_queue *queue)
{
    mg_pool_lock();
    queue->pauses++;
    while (queue->visitors)
        pthread_cond_wait(&pool.visitor_left, &pool.lock);
}

void mg_pool_resume_queue(struct mg_queue *queue)
{
    queue->pauses--;
    mg_pool_unlock();
}

static bool has_visitors(void)
{
    const struct mg_queue *queue = pool.queues;
    while (queue && !queue->visitors)
        queue = queue->next;
    return queue;
}

void mg_pool_pause_all(void)
{
    mg_pool_lock();
    pool.pauses++;
    while (has_visitors())
        pthread_cond_wait(&pool.visitor_left, &pool.lock);
}

void mg_pool_resume_all(void)
{
    pool.pauses--;
    mg_pool_unlock();
}

void mg_pool_remove_queue(struct mg_queue *queue)
{
    mg_pool_pause_queue(queue);
    struct mg_queue **link = &pool.queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    mg_pool_unlock();
}
