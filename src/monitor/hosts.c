/* Compares samples of the threads of a run whose GPUs are all waiting. */
#include "monitor/hosts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/threads.h"

enum {
    /* A thread that polls between sleeps wakes often, and runs for much less than this each time. */
    LEAST_BURST_NS = 500000,
    LEAST_BUSY_TICKS = 2,
    /* No such thread takes this fraction of a core. */
    BUSY_DIVISOR = 4,
    LEAST_FAULTS = 16,
};

struct sample {
    pid_t thread;
    char state;
    bool is_helper;
    uint64_t time_ns, ticks, faults, sleeps;
    uint64_t first_sleeps; /* Up to the one that it was in, or came to next, when the GPUs began to wait. */
};

struct mg_hosts {
    struct sample *samples;
    size_t count, capacity;
};

struct mg_hosts *mg_hosts_create(void)
{
    return mg_alloc(sizeof(struct mg_hosts));
}

void mg_hosts_forget(struct mg_hosts *hosts)
{
    hosts->count = 0;
}

static bool take_sample(pid_t pid, struct sample *sample)
{
    static const char label[] = "\nvoluntary_ctxt_switches:";
    struct mg_thread_status status;
    if (!mg_threads_read_status(pid, sample->thread, &status))
        return false;
    /* Second, so that it counts a sleep that the state shows. */
    MG_AUTO_FREE char *details = mg_threads_read_file(pid, sample->thread, "status");
    if (!details)
        return false;
    /* morgana's workers and RCCL's proxies spin for as long as a kernel does. */
    sample->is_helper =
        mg_text_starts_with(status.name, "morgana-") || mg_text_starts_with(status.name, "NCCL ");
    sample->state = status.state;
    sample->time_ns = mg_clock_ns();
    sample->ticks = status.ticks;
    sample->faults = status.minor_faults;
    const char *switches = strstr(details, label);
    sample->sleeps = switches ? strtoull(switches + strlen(label), NULL, 10) : 0;
    sample->first_sleeps = sample->sleeps + (status.state == 'R');
    return true;
}

static bool has_worked(const struct sample *before, const struct sample *now, bool is_in_rccl)
{
    if (now->state == 'D' || now->state == 'T' || now->state == 't')
        return true;
    /* RCCL spins while it waits for a peer. What it does otherwise, such as loading its code, takes memory.
     */
    if (is_in_rccl)
        return now->faults - before->faults >= LEAST_FAULTS;
    uint64_t ticks = now->ticks - before->ticks, sleeps = now->sleeps - before->sleeps;
    uint64_t busy_ns = ticks * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
    if (now->state == 'R' && !sleeps) /* It may get little of a crowded host. */
        return true;
    return ticks >= LEAST_BUSY_TICKS && (busy_ns > (sleeps + 1) * LEAST_BURST_NS ||
                                         busy_ns > (now->time_ns - before->time_ns) / BUSY_DIVISOR);
}

/* A sleep ends by itself, and so does a read from the user. */
static bool is_pausing(pid_t pid, pid_t thread)
{
    MG_AUTO_FREE char *line = mg_threads_read_file(pid, thread, "syscall");
    char *rest = line;
    long call = line ? strtol(line, &rest, 10) : 0;
    if (rest == line)
        return false;
    bool first_is_zero = strtoull(rest, NULL, 0) == 0;
    return call == SYS_nanosleep || call == SYS_clock_nanosleep || call == SYS_restart_syscall ||
           (first_is_zero && (call == SYS_select || call == SYS_pselect6 || call == SYS_read));
}

static bool is_thread_active(struct mg_hosts *hosts, pid_t pid, pid_t thread,
                             const struct mg_link_heartbeat *heartbeat)
{
    struct sample now = {.thread = thread}, *before = hosts->samples;
    if (!take_sample(pid, &now) || now.is_helper)
        return false;
    while (before < hosts->samples + hosts->count && before->thread != thread)
        before++;
    if (before == hosts->samples + hosts->count) {
        hosts->samples = mg_alloc_grow(hosts->samples, &hosts->capacity, hosts->count + 1, sizeof now);
        hosts->samples[hosts->count++] = now;
        return true;
    }
    bool is_active = has_worked(before, &now, heartbeat && heartbeat->is_in_rccl);
    now.first_sleeps = before->first_sleeps;
    *before = now;
    /* A rank's main thread may sleep as it likes. Any other that has woken once to no effect is only polling.
     */
    bool is_free = thread == pid && heartbeat && !heartbeat->waits_for_gpu && !heartbeat->is_in_rccl;
    return is_active || ((is_free || now.sleeps <= now.first_sleeps) && is_pausing(pid, thread));
}

bool mg_hosts_is_active(struct mg_hosts *hosts, pid_t pid, const struct mg_link_heartbeat *heartbeat)
{
    size_t count;
    MG_AUTO_FREE pid_t *threads = mg_threads_list(pid, &count);
    bool is_active = false;
    for (size_t i = 0; i < count; i++)
        is_active |= is_thread_active(hosts, pid, threads[i], heartbeat);
    return is_active;
}
