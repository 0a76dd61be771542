/* Keeps the host's knowledge, and HIP's signals that it has yet to look at. */
#include "check/race/host.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "check/settings.h"
#include "link/unchecked.h"

struct armed_signal {
    uint64_t address;
    uint32_t unseen; /* What the host will learn from it. */
    int watchers;
    bool is_armed, is_written;
};

static struct host {
    pthread_mutex_t lock;
    int slot;
    LIST_HEAD(, mg_host_lessons) queues;
    void *signals; /* A tree. */
    struct mg_knowledge knowledge;
} * _Atomic host;

void mg_race_open(struct mg_shadow_file file)
{
    if (!(mg_check_enabled() & MG_CHECK_RACE))
        mg_unchecked_ignore();
    mg_shadow_open(file);
    struct host *opened = mg_alloc(sizeof *opened);
    pthread_mutex_init(&opened->lock, NULL);
    opened->slot = mg_history_take_slot(MG_SLOT_HOST, 0);
    host = opened;
}

int mg_host_slot(void)
{
    return host->slot;
}

static void add_lesson(struct mg_host_lessons *lessons, uint32_t record)
{
    uint64_t position = __atomic_load_n(lessons->doorbell, __ATOMIC_ACQUIRE) + lessons->doorbell_lag;
    unsigned count = lessons->count;
    if (!count || (count < MG_PENDING_LESSONS && lessons->pending[count - 1].position < position))
        lessons->pending[count++].position = position;
    lessons->pending[count - 1].record = record;
    lessons->count = count;
}

static void learn(uint32_t record)
{
    uint32_t before = host->knowledge.record;
    mg_knowledge_learn(&host->knowledge, record);
    if (!record || (before && host->knowledge.record == before))
        return;
    record = mg_knowledge_record(&host->knowledge);
    if (host->slot >= 0)
        mg_history->slots[host->slot].latest = record;
    mg_history_accumulate(&mg_history->known_to_hosts, record);
    for (struct mg_host_lessons *queue = LIST_FIRST(&host->queues); queue;
         queue = LIST_NEXT(queue, among_queues))
        add_lesson(queue, record);
}

void mg_host_learn(uint32_t record)
{
    pthread_mutex_lock(&host->lock);
    learn(record);
    pthread_mutex_unlock(&host->lock);
}

void mg_host_add_queue(struct mg_host_lessons *lessons)
{
    pthread_mutex_lock(&host->lock);
    LIST_INSERT_HEAD(&host->queues, lessons, among_queues);
    add_lesson(lessons, mg_knowledge_record(&host->knowledge));
    pthread_mutex_unlock(&host->lock);
}

void mg_host_remove_queue(struct mg_host_lessons *lessons)
{
    pthread_mutex_lock(&host->lock);
    LIST_REMOVE(lessons, among_queues);
    pthread_mutex_unlock(&host->lock);
}

uint32_t mg_host_take_lesson(struct mg_host_lessons *lessons, uint64_t position)
{
    uint32_t record = 0;
    if (!lessons->count)
        return record;
    pthread_mutex_lock(&host->lock);
    unsigned taken = 0;
    for (; taken < lessons->count && lessons->pending[taken].position <= position; taken++)
        record = lessons->pending[taken].record;
    lessons->count -= taken;
    memmove(lessons->pending, lessons->pending + taken, lessons->count * sizeof *lessons->pending);
    pthread_mutex_unlock(&host->lock);
    return record;
}

static int compare_addresses(const void *a, const void *b)
{
    uint64_t first = ((const struct armed_signal *)a)->address,
             second = ((const struct armed_signal *)b)->address;
    return (first > second) - (first < second);
}

static struct armed_signal *find_signal(uint64_t address)
{
    struct armed_signal **found =
        tfind(&(struct armed_signal){.address = address}, &host->signals, compare_addresses);
    return found ? *found : NULL;
}

static void learn_from(struct armed_signal *signal)
{
    if (signal->unseen)
        learn(signal->unseen);
    signal->unseen = 0;
}

void mg_race_host_arm(uint64_t address)
{
    if (!host)
        return;
    pthread_mutex_lock(&host->lock);
    struct armed_signal *signal = find_signal(address);
    if (!signal) {
        signal = mg_alloc(sizeof *signal);
        signal->address = address;
        tsearch(signal, &host->signals, compare_addresses);
    }
    learn_from(signal); /* HIP reuses only a signal that it knows to be complete. */
    signal->is_armed = true;
    signal->is_written = false;
    pthread_mutex_unlock(&host->lock);
}

static void see(uint64_t address, bool disarms, int more_watchers)
{
    if (!host)
        return;
    pthread_mutex_lock(&host->lock);
    struct armed_signal *signal = find_signal(address);
    if (signal) {
        learn_from(signal);
        signal->is_armed &= !disarms;
        signal->watchers += more_watchers;
    }
    pthread_mutex_unlock(&host->lock);
}

void mg_race_host_see(uint64_t address)
{
    see(address, false, 0);
}

void mg_race_host_disarm(uint64_t address)
{
    see(address, true, 0);
}

void mg_race_host_watch(uint64_t address, bool begins)
{
    see(address, false, begins ? 1 : -1);
}

bool mg_host_keep_for_signal(uint64_t address, uint32_t record)
{
    pthread_mutex_lock(&host->lock);
    struct armed_signal *signal = find_signal(address);
    bool is_armed = signal && signal->is_armed && signal->watchers <= 0;
    if (signal)
        signal->is_written = true;
    if (is_armed)
        signal->unseen = mg_history_join(signal->unseen, record);
    pthread_mutex_unlock(&host->lock);
    return is_armed;
}

bool mg_host_is_written_by_queue(uint64_t address)
{
    pthread_mutex_lock(&host->lock);
    const struct armed_signal *signal = find_signal(address);
    bool is_written = signal && signal->is_written;
    pthread_mutex_unlock(&host->lock);
    return is_written;
}
