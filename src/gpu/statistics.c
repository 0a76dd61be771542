/* Summing up the launches of each kernel, and printing the table. */
#include "gpu/statistics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"

struct row {
    char *kernel;
    struct mg_kernel_cost cost;
};

static struct table {
    pthread_mutex_t lock;
    struct row *rows;
    size_t count, capacity;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *title_prefix;

void mg_statistics_add(const char *kernel, struct mg_kernel_cost cost)
{
    pthread_mutex_lock(&table.lock);
    size_t index = 0;
    while (index < table.count && strcmp(table.rows[index].kernel, kernel) != 0)
        index++;
    if (index == table.count) {
        table.rows = mg_alloc_grow(table.rows, &table.capacity, ++table.count, sizeof *table.rows);
        table.rows[index] = (struct row){.kernel = mg_text_format("%s", kernel)};
    }
    struct mg_kernel_cost *sum = &table.rows[index].cost;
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
        mg_log("%sthe kernels, by their time on the emulator:", title_prefix);
        mg_log("%9s %18s %11s %9s  %s", "launches", "wave instructions", "ms", "compiled", "kernel");
    }
    for (size_t i = 0; i < table.count; i++) {
        const struct mg_kernel_cost *cost = &table.rows[i].cost;
        uint64_t compiled = cost->instructions - cost->interpreted;
        mg_log("%9" PRIu64 " %18" PRIu64 " %11.3f %8" PRIu64 "%%  %s", cost->launches, cost->instructions,
               (double)cost->nanoseconds / 1e6, 100 * compiled / mg_max(cost->instructions, 1),
               table.rows[i].kernel);
    }
    pthread_mutex_unlock(&table.lock);
}

static void forget_after_fork(void)
{
    table = (struct table){.lock = PTHREAD_MUTEX_INITIALIZER};
}

bool mg_statistics_configure(const char *prefix)
{
    const char *setting = getenv("MORGANA_STATS");
    if (!setting || !*setting || strcmp(setting, "0") == 0)
        return false;
    title_prefix = prefix;
    atexit(print_table);
    pthread_atfork(NULL, NULL, forget_after_fork);
    return true;
}
