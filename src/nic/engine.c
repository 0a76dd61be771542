/* Takes doorbells, packets and busy queue pairs in turn. */
#include "nic/engine.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/rank.h"
#include "base/thread.h"
#include "base/wakeup.h"
#include "driver/kfd_abi.h"
#include "gpu/guard.h"
#include "inject/inject.h"
#include "nic/completions.h"
#include "nic/dma.h"
#include "nic/links.h"
#include "nic/nic.h"
#include "nic/queue_pairs.h"
#include "nic/regions.h"
#include "nic/reports.h"
#include "nic/requester.h"
#include "nic/responder.h"

enum {
    /* A sleep is this fraction of the wait so far, which bounds the delay that it adds. */
    SLEEP_DIVISOR = 4,
    LEAST_SLEEP_NS = 20000,
    MOST_SLEEP_NS = 1000000,
    LONG_IDLE_SLEEP_NS = 4000000,
    UNUSED_SLEEP_NS = 100000000, /* With no queue pair, only the links can change. */
    TIMER_SLACK_NS = 5000,

    PACKETS_IN_A_TURN = 256,
    ROUNDS_TO_CATCH_UP = 64,
};

/* Whoever waits for the lock holds the turnstile, so a busy engine cannot take the lock straight back. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, turnstile = PTHREAD_MUTEX_INITIALIZER;
static MG_THREAD_LOCAL bool holds_lock;

static struct {
    bool has_joined, is_running;
    int32_t rank;
    uint64_t progress;
    LIST_HEAD(, mg_doorbell_page) pages;
    LIST_HEAD(, mg_queue_pair) busy;
} engine;

void mg_engine_lock(void)
{
    pthread_mutex_lock(&turnstile);
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&turnstile);
    holds_lock = true;
}

void mg_engine_unlock(void)
{
    holds_lock = false;
    pthread_mutex_unlock(&lock);
}

void mg_engine_set_busy(struct mg_queue_pair *queue_pair, bool is_busy)
{
    if (is_busy && !queue_pair->is_busy)
        LIST_INSERT_HEAD(&engine.busy, queue_pair, among_busy);
    if (!is_busy && queue_pair->is_busy)
        LIST_REMOVE(queue_pair, among_busy);
    queue_pair->is_busy = is_busy;
}

static void release_doorbell_page(struct mg_object *object)
{
    struct mg_doorbell_page *page = (struct mg_doorbell_page *)object;
    struct mg_process *process = mg_process_get();
    LIST_REMOVE(page, among_all);
    pthread_mutex_lock(&process->lock);
    mg_backing_release(process, page->backing);
    pthread_mutex_unlock(&process->lock);
}

/* The device file is the arena, so the provider can map a block of that with no help. */
int mg_engine_create_doorbell_page(struct mg_context *context, struct mg_doorbell_page **page)
{
    struct mg_process *process = mg_process_get();
    struct mg_backing *backing;
    pthread_mutex_lock(&process->lock);
    int error = mg_backing_allocate(&process->devices[0], MG_PAGE_SIZE, KFD_MEMORY_MMIO, &backing);
    pthread_mutex_unlock(&process->lock);
    if (error)
        return error;
    *page = mg_object_create(context, MG_OBJECT_DOORBELL_PAGE, sizeof **page, release_doorbell_page);
    (*page)->backing = backing;
    LIST_INSERT_HEAD(&engine.pages, *page, among_all);
    return 0;
}

/* Queues share doorbells, and a store overwrites the last. So a ring sends the NIC to the records of them
 * all. */
static void take_doorbells(const struct mg_doorbell_page *page)
{
    bool is_rung = false;
    for (unsigned i = 0; !LIST_EMPTY(&page->queue_pairs) && i < MLX5_SEND_DOORBELLS; i++)
        is_rung |= mg_dma_take_doorbell(page, MLX5_FIRST_SEND_DOORBELL + i * MLX5_SEND_DOORBELL_SIZE);
    for (struct mg_queue_pair *each = LIST_FIRST(&page->queue_pairs); is_rung && each;
         each = LIST_NEXT(each, on_page))
        mg_requester_take_doorbell(each);
    if (LIST_EMPTY(&page->completion_queues) || !mg_dma_take_doorbell(page, MLX5_CQ_DOORBELL))
        return;
    for (struct mg_completion_queue *each = LIST_FIRST(&page->completion_queues); each;
         each = LIST_NEXT(each, on_page))
        mg_completion_queue_take_arming(each);
}

/* Returns whether it took any. A response is always taken, so two processes cannot block each other. */
static bool take_packets(struct mg_connection *connection)
{
    unsigned count = 0;
    for (const struct mg_packet *packet;
         count < PACKETS_IN_A_TURN && (packet = mg_connection_peek(connection)); count++) {
        if (connection->is_outgoing) {
            engine.progress += mg_requester_take_response(packet);
        } else {
            struct mg_packet *response = mg_connection_reserve(connection, mg_responder_room_for(packet));
            if (!response)
                break;
            if (mg_responder_take_request(packet, response))
                mg_connection_send(connection, response);
            engine.progress += response->kind == MG_PACKET_DONE;
        }
        mg_connection_consume(connection, packet);
    }
    return count;
}

static bool advance_busy_queue_pairs(void)
{
    bool has_moved = false;
    for (struct mg_queue_pair *each = LIST_FIRST(&engine.busy), *next; each; each = next) {
        next = LIST_NEXT(each, among_busy);
        has_moved |= mg_requester_advance(each);
        /* A receive has no doorbell, so only polling finds those that are posted after an error. */
        if (each->state == MG_QP_ERROR)
            has_moved |= mg_responder_flush_receives(each);
        else if (!mg_requester_has_work(each))
            mg_engine_set_busy(each, false);
    }
    return has_moved;
}

/* Returns whether anything moved. */
static bool run_round(void)
{
    bool has_moved = false;
    mg_contexts_watch_links();
    for (const struct mg_doorbell_page *page = LIST_FIRST(&engine.pages); page;
         page = LIST_NEXT(page, among_all))
        take_doorbells(page);
    for (struct mg_connection *each = mg_fabric_first_connection(), *next; each; each = next) {
        next = LIST_NEXT(each, among_all);
        if (take_packets(each)) {
            has_moved = true;
        } else if (each->has_ended) {
            mg_requester_lose_connection(each);
            mg_fabric_disconnect(each);
        }
    }
    has_moved |= advance_busy_queue_pairs();
    for (struct mg_connection *each = mg_fabric_first_connection(); each; each = LIST_NEXT(each, among_all))
        mg_channel_wake(&each->channel, each->watch.file.number);
    return has_moved;
}

void mg_engine_catch_up(void)
{
    for (unsigned round = 0; engine.is_running && round < ROUNDS_TO_CATCH_UP && run_round(); round++) {
    }
}

static void set_asleep(bool is_asleep)
{
    for (const struct mg_connection *each = mg_fabric_first_connection(); each;
         each = LIST_NEXT(each, among_all))
        if (each->channel.memory)
            mg_channel_set_asleep(&each->channel, is_asleep);
}

static uint64_t choose_sleep(uint64_t idle_ns, uint64_t gpus_idle_ns)
{
    if (!mg_queue_pairs_next(&(uint32_t){0}))
        return UNUSED_SLEEP_NS;
    /* Most doorbells come from a kernel, or from a proxy that follows one, and that ends this sleep. */
    if (mg_min(idle_ns, gpus_idle_ns) > MG_BUDGET_LONG_IDLE_NS)
        return mg_budget_idle_sleep_ns();
    return idle_ns > MG_BUDGET_LONG_IDLE_NS
               ? LONG_IDLE_SLEEP_NS
               : mg_min(mg_max(idle_ns / SLEEP_DIVISOR, LEAST_SLEEP_NS), MOST_SLEEP_NS);
}

static void *serve(void *unused)
{
    pthread_setname_np(pthread_self(), "morgana-nic");
    mg_guard_set_worker_mask(NULL);
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    uint64_t idle_since = mg_clock_ns(), gpus_idle_since = 0, sleep = 0, progress = 0;
    for (uint32_t seen = 0;;) {
        bool hears_gpus =
            sleep > LONG_IDLE_SLEEP_NS && mg_clock_ns() - gpus_idle_since > MG_BUDGET_LONG_IDLE_NS;
        bool is_woken = mg_watches_wait(sleep, hears_gpus ? &seen : NULL);
        if (seen != mg_wakeup_progress())
            gpus_idle_since = mg_clock_ns();
        seen = mg_wakeup_progress();
        mg_engine_lock();
        if (is_woken)
            mg_watches_serve();
        /* The round is the look that must follow the word that this end sleeps. */
        set_asleep(true);
        bool has_moved = run_round();
        if (has_moved)
            set_asleep(false);
        bool has_completed = progress != engine.progress;
        if (is_woken || has_completed)
            idle_since = mg_clock_ns();
        progress = engine.progress;
        sleep = has_moved ? 0 : choose_sleep(mg_clock_ns() - idle_since, mg_clock_ns() - gpus_idle_since);
        mg_engine_unlock();
        if (has_completed) {
            mg_wakeup_hosts();
            mg_wakeup_worker(MG_WAKEUP_NOW);
        }
    }
    return unused;
}

/* A rank may end as soon as it sees a peer's data, which the peer must still hear of, or has posted its own.
 */
static void catch_up_at_exit(void)
{
    if (holds_lock)
        return;
    mg_engine_lock();
    mg_engine_catch_up();
    mg_engine_unlock();
}

/* The child has no engine, and must not keep its parent's connections open. */
static void forget_in_child(void)
{
    mg_watches_close_in_child();
    mg_fabric_forget();
    mg_contexts_forget();
    mg_queue_pairs_forget();
    mg_regions_forget();
    engine = (__typeof__(engine)){0};
    turnstile = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    mg_engine_unlock();
}

static void take_links_down(int nic, uint32_t seconds)
{
    if (nic >= 0) {
        mg_links_take_down((unsigned)nic, seconds);
        return;
    }
    for (unsigned each = 0; each < MG_MAX_NICS; each++)
        mg_links_take_down(each, seconds);
}

static void prepare_process(void)
{
    pthread_atfork(mg_engine_lock, mg_engine_unlock, forget_in_child);
    atexit(catch_up_at_exit);
    mg_guard_install();
    mg_inject_configure();
}

bool mg_engine_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (engine.is_running)
        return true;
    pthread_once(&once, prepare_process);
    if (!engine.has_joined && !(engine.has_joined = mg_watches_open() && mg_fabric_join()))
        return false;
    engine.rank = mg_rank();
    mg_inject_take_links_down = take_links_down;
    mg_reports_link_to_monitor();
    pthread_t thread;
    if ((errno = mg_thread_start(&thread, serve, NULL)))
        return false;
    pthread_detach(thread);
    return engine.is_running = true;
}

uint64_t mg_engine_progress(void)
{
    return engine.progress;
}

int32_t mg_engine_rank(void)
{
    return engine.rank;
}
