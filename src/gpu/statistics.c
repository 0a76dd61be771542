/* Summing up the launches of each kernel, and printing the table. */
#include "gpu/statistics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/rank.h"
#include "base/text.h"
#include "base/variables.h"
#include "finding/kernel_name.h"
#include "gpu/dispatch.h"
#include "gpu/pool.h"
#include "gpu/queue.h"

struct cost {
    uint64_t launches, instructions, interpreted, nanoseconds;
};

struct row {
    char *kernel;
    struct cost cost;
};

static struct table {
    pthread_mutex_t lock;
    struct row *rows;
    size_t count, capacity;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

static char rank_prefix[32];
static bool logs_kernels, keeps_table;
static atomic_bool was_printed;

static struct cost cost_so_far(const struct mg_dispatch *dispatch)
{
    return (struct cost){1, dispatch->executed, dispatch->interpreted, mg_clock_ns() - dispatch->start_ns};
}

static void add_to_table(const char *kernel, struct cost cost)
{
    pthread_mutex_lock(&table.lock);
    size_t index = 0;
    while (index < table.count && strcmp(table.rows[index].kernel, kernel) != 0)
        index++;
    if (index == table.count) {
        table.rows = mg_alloc_grow(table.rows, &table.capacity, ++table.count, sizeof *table.rows);
        table.rows[index] = (struct row){.kernel = mg_text_format("%s", kernel)};
    }
    struct cost *sum = &table.rows[index].cost;
    sum->launches += cost.launches;
    sum->instructions += cost.instructions;
    sum->interpreted += cost.interpreted;
    sum->nanoseconds += cost.nanoseconds;
    pthread_mutex_unlock(&table.lock);
}

static int longest_first(const void *left, const void *right)
{
    uint64_t a = ((const struct row *)left)->cost.nanoseconds,
             b = ((const struct row *)right)->cost.nanoseconds;
    return (a < b) - (a > b);
}

static void print_table(void)
{
    pthread_mutex_lock(&table.lock);
    if (table.count) {
        qsort(table.rows, table.count, sizeof *table.rows, longest_first);
        mg_log("%sthe kernels, by their time on the emulator:", rank_prefix);
        mg_log("%9s %18s %11s %9s  %s", "launches", "wave instructions", "ms", "compiled", "kernel");
    }
    for (size_t i = 0; i < table.count; i++) {
        const struct cost *cost = &table.rows[i].cost;
        uint64_t compiled = cost->instructions - cost->interpreted;
        MG_AUTO_FREE char *name = mg_kernel_name_shorten(table.rows[i].kernel);
        mg_log("%9" PRIu64 " %18" PRIu64 " %11.3f %8" PRIu64 "%%  %s", cost->launches, cost->instructions,
               (double)cost->nanoseconds / 1e6, 100 * compiled / mg_max(cost->instructions, 1), name);
    }
    pthread_mutex_unlock(&table.lock);
}

/* A process that was told to stop may still exit in good order. */
static void print_at_exit(void)
{
    if (!was_printed)
        print_table();
}

/* Names are looked up afterwards, since that takes the driver's lock. */
static void add_running_kernels(void)
{
    MG_AUTO_FREE struct running {
        struct mg_kernel kernel;
        struct cost cost;
    } *running = NULL;
    size_t count = 0, capacity = 0;
    mg_pool_lock();
    for (const struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next) {
        for (const struct mg_dispatch *each = queue->schedule.dispatches; each; each = each->next) {
            running = mg_alloc_grow(running, &capacity, count + 1, sizeof *running);
            running[count++] = (struct running){each->checked.kernel, cost_so_far(each)};
        }
    }
    mg_pool_unlock();
    for (size_t i = 0; i < count; i++) {
        char name[MG_KERNEL_NAME_SIZE];
        mg_site_name_kernel(&running[i].kernel, name);
        add_to_table(name, running[i].cost);
    }
}

void mg_statistics_print(void)
{
    if (!keeps_table || atomic_exchange(&was_printed, true))
        return;
    add_running_kernels();
    print_table();
}

static void forget_after_fork(void)
{
    table = (struct table){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void mg_statistics_configure(void)
{
    if (mg_rank() >= 0)
        snprintf(rank_prefix, sizeof rank_prefix, "rank %d, ", mg_rank());
    logs_kernels = mg_variables_is_on("MORGANA_LOG_KERNELS");
    keeps_table = mg_variables_is_on("MORGANA_STATS");
    if (keeps_table) {
        atexit(print_at_exit);
        pthread_atfork(NULL, NULL, forget_after_fork);
    }
}

void mg_statistics_add_kernel(const struct mg_queue *queue, const struct mg_dispatch *dispatch)
{
    if (!logs_kernels && !keeps_table)
        return;
    struct cost cost = cost_so_far(dispatch);
    char name[MG_KERNEL_NAME_SIZE];
    mg_site_name_kernel(&dispatch->checked.kernel, name);
    if (keeps_table)
        add_to_table(name, cost);
    if (logs_kernels)
        mg_log("%sGPU %u: queue %u ran %s: %" PRIu64 " workgroups of %u waves, %" PRIu64
               " instructions, %" PRIu64 " us",
               rank_prefix, queue->gpu->index, queue->id, name, dispatch->group_count,
               dispatch->waves_per_group, dispatch->executed, cost.nanoseconds / 1000);
}
