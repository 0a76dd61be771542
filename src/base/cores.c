/* Shares the host's cores with the process's other threads. */
#include "base/cores.h"

#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cgroup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/threads.h"

#define POLL_MICROSECONDS 200
#define MOST_POLLS 8000 /* Counted, since a stall of the whole machine would use up a time limit. */

static unsigned count_allowed(void)
{
    cpu_set_t cores;
    long count =
        sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)mg_max(count, 1);
}

unsigned mg_cores_count(void)
{
    static _Atomic uint64_t quota;
    if (!quota)
        quota = mg_cgroup_cores("");
    return (unsigned)mg_min(count_allowed(), quota);
}

void mg_cores_relax(void)
{
    static atomic_uint cores;
    if (!cores)
        cores = count_allowed();
    if (cores == 1)
        sched_yield();
}

/* State D cannot count: the JIT's thread is in it for as long as the compiler runs. */
static bool is_ready_to_run(pid_t thread)
{
    struct mg_thread_status status;
    return mg_threads_read_status(getpid(), thread, &status) && status.state == 'R';
}

static uint64_t time_on_a_core(pid_t thread)
{
    return mg_clock_read((clockid_t)(~(uint32_t)thread << 3 | 6)); /* Linux's name for that thread's clock */
}

void mg_cores_let_others_run(uint64_t turn_ns)
{
    unsigned polls = 0;
    size_t count;
    MG_AUTO_FREE pid_t *threads = mg_threads_list(getpid(), &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t before = time_on_a_core(threads[i]);
        while (threads[i] != gettid() && is_ready_to_run(threads[i]) &&
               time_on_a_core(threads[i]) - before < turn_ns && polls++ < MOST_POLLS)
            usleep(POLL_MICROSECONDS);
    }
}
