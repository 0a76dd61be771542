/* Counts processes anew in each window of time, so that one which is killed leaves nothing behind. */
#include "base/budget.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cgroup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#define FILE_NAME "cpu-budget"

enum {
    POLLERS_WINDOW_SHIFT = 30, /* 1 s, in which even the longest sleep ends. */
    BUSY_WINDOW_SHIFT = 24,    /* 17 ms, a few of Linux's time slices. */

    USUAL_SLEEP_NS = 1000000,
    USUAL_IDLE_SLEEP_NS = 4000000,
    LONGEST_PLANNED_NS = 100000000,

    NODE_FUTEXES = 256,
    CACHE_LINE = 64,
};

/* For the present window and the one before: its number in the upper half, and the count in the lower. */
struct census {
    _Alignas(CACHE_LINE) _Atomic uint64_t windows[2];
};

struct ledger {
    _Atomic uint64_t allowed[CPU_SETSIZE / 64]; /* The cores that any of the processes may run on. */
    atomic_uint cores;
    struct census pollers, busy;
    struct {
        _Alignas(CACHE_LINE) _Atomic uint32_t futex;
    } nodes[NODE_FUTEXES];
};

static struct ledger alone = {.cores = 1};
static struct ledger *_Atomic ledger = &alone;
static _Atomic uint32_t own_node;
static _Atomic uint64_t lateness_ns;            /* A moving average. */
static _Atomic uint32_t polled_in, was_busy_in; /* The last windows in which this process was counted. */

bool mg_budget_add_node(const char *run_directory, const char *node_directory, struct mg_error *error)
{
    MG_AUTO_FREE char *shared = mg_text_format("%s/" FILE_NAME, run_directory);
    MG_AUTO_FREE char *link = mg_text_format("%s/" FILE_NAME, node_directory);
    return symlink(shared, link) == 0 || mg_error_set(error, "cannot make %s: %m", link);
}

/* A launcher may bind each rank to cores of its own, so no one process knows them all. */
static void add_own_cores(struct ledger *shared)
{
    union {
        cpu_set_t set;
        uint64_t words[MG_COUNT(shared->allowed)];
    } own;
    bool is_known = sched_getaffinity(0, sizeof own.set, &own.set) == 0;
    unsigned count = 0;
    for (size_t i = 0; i < MG_COUNT(own.words); i++) {
        uint64_t word = is_known ? own.words[i] : UINT64_MAX;
        count += __builtin_popcountll(atomic_fetch_or(&shared->allowed[i], word) | word);
    }
    count = mg_min(count, mg_cgroup_cores(""));
    for (unsigned known = shared->cores; known < count;)
        if (atomic_compare_exchange_weak(&shared->cores, &known, count))
            break;
}

void mg_budget_join(const char *node_directory, uint32_t node)
{
    polled_in = was_busy_in = 0; /* The child of a fork counts for itself. */
    if (ledger != &alone)
        return;
    MG_AUTO_FREE char *path = mg_text_format("%s/" FILE_NAME, node_directory);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return;
    /* A full disk must show here, and not as SIGBUS. */
    struct ledger *shared = posix_fallocate(file, 0, sizeof *shared) == 0
                                ? mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                                : MAP_FAILED;
    close(file);
    if (shared == MAP_FAILED)
        return;
    add_own_cores(shared);
    own_node = node % NODE_FUTEXES;
    ledger = shared;
}

static unsigned count_in(const struct census *census, uint32_t window)
{
    uint64_t entry = census->windows[window % 2];
    return entry >> 32 == window ? (uint32_t)entry : 0;
}

/* Adds this process, once in a window, and returns how many there are. */
static unsigned take_census(struct census *census, _Atomic uint32_t *counted_in, unsigned window_shift)
{
    uint32_t window = (uint32_t)(mg_clock_ns() >> window_shift);
    if (*counted_in != window && atomic_exchange(counted_in, window) != window) {
        _Atomic uint64_t *entry = &census->windows[window % 2];
        uint64_t old = *entry, first = (uint64_t)window << 32 | 1;
        while (!atomic_compare_exchange_weak(entry, &old, old >> 32 == window ? old + 1 : first))
            continue;
    }
    return mg_max(mg_max(count_in(census, window), count_in(census, window - 1)), 1);
}

unsigned mg_budget_crowding(void)
{
    struct ledger *shared = ledger;
    unsigned cores = shared->cores;
    return (take_census(&shared->pollers, &polled_in, POLLERS_WINDOW_SHIFT) + cores - 1) / cores;
}

static uint64_t long_sleep_ns(uint64_t crowding)
{
    uint64_t planned = mg_min(crowding * USUAL_IDLE_SLEEP_NS, LONGEST_PLANNED_NS);
    return mg_min(planned + (crowding - 1) * lateness_ns, MG_BUDGET_LONGEST_SLEEP_NS);
}

uint64_t mg_budget_sleep_ns(uint64_t waited_ns, unsigned divisor)
{
    uint64_t crowding = mg_budget_crowding();
    if (crowding > 1 && waited_ns >= MG_BUDGET_LONG_IDLE_NS)
        return long_sleep_ns(crowding);
    uint64_t longest = mg_min(crowding * USUAL_SLEEP_NS, LONGEST_PLANNED_NS);
    return mg_min(waited_ns / divisor * mg_min(crowding, divisor), longest);
}

uint64_t mg_budget_idle_sleep_ns(void)
{
    return long_sleep_ns(mg_budget_crowding());
}

void mg_budget_note_lateness(uint64_t late_ns)
{
    lateness_ns = (3 * lateness_ns + mg_min(late_ns, MG_BUDGET_LONGEST_SLEEP_NS)) / 4;
}

unsigned mg_budget_workers(void)
{
    struct ledger *shared = ledger;
    unsigned busy = take_census(&shared->busy, &was_busy_in, BUSY_WINDOW_SHIFT);
    return busy == 1 ? UINT_MAX : (shared->cores + busy - 1) / busy;
}

_Atomic uint32_t *mg_budget_node_futex(void)
{
    return &ledger->nodes[own_node].futex;
}
