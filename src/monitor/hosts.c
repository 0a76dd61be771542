/* Compares samples of the threads of a run whose GPUs are all waiting. */
#include "monitor/hosts.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/threads.h"

/* The counts are for the half second between two samples. */
enum {
    /* A thread that polls between sleeps wakes often, and runs for much less than this each time. */
    LEAST_BURST_NS = 500000,
    LEAST_BUSY_TICKS = 2,
    /* No such thread takes this fraction of a core. */
    BUSY_DIVISOR = 4,
    LEAST_FAULTS = 16,
    /* A loader that waits for a slow source takes little CPU time, but moves more than a log does. */
    LEAST_BYTES = 64 << 10,
    /* A main thread that sleeps this often is polling for something, and not passing time. */
    LEAST_POLLING_SLEEPS = 20,
};

struct sample {
    pid_t thread;
    char state;
    bool is_helper;
    uint64_t time_ns, ticks, faults, bytes, sleeps, preemptions;
    uint64_t first_sleep; /* The number of the sleep that it was in, or came to next, when first sampled. */
};

struct mg_hosts {
    void *samples; /* A search tree, by thread. */
};

struct system_call {
    long number; /* -1 unless the thread is blocked in one. */
    uint64_t first_argument;
};

struct mg_hosts *mg_hosts_create(void)
{
    return mg_alloc(sizeof(struct mg_hosts));
}

void mg_hosts_forget(struct mg_hosts *hosts)
{
    tdestroy(hosts->samples, free);
    hosts->samples = NULL;
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static bool take_sample(pid_t pid, struct sample *sample)
{
    struct mg_thread_status status;
    if (!mg_threads_read_status(pid, sample->thread, &status))
        return false;
    /* Read after the state, so that it counts a sleep that the state shows. */
    MG_AUTO_FREE char *details = mg_threads_read_file(pid, sample->thread, "status");
    /* morgana's workers and RCCL's proxies spin for as long as a kernel does. */
    sample->is_helper =
        mg_text_starts_with(status.name, "morgana-") || mg_text_starts_with(status.name, "NCCL ");
    MG_AUTO_FREE char *transfers = sample->is_helper ? NULL : mg_threads_read_file(pid, sample->thread, "io");
    sample->state = status.state;
    sample->time_ns = mg_clock_ns();
    sample->ticks = status.ticks;
    sample->faults = status.minor_faults;
    sample->bytes = number_after(transfers, "rchar:") + number_after(transfers, "wchar:");
    sample->sleeps = number_after(details, "\nvoluntary_ctxt_switches:");
    sample->preemptions = number_after(details, "\nnonvoluntary_ctxt_switches:");
    sample->first_sleep = sample->sleeps + (status.state == 'R');
    return details;
}

static struct system_call current_call(pid_t pid, pid_t thread)
{
    MG_AUTO_FREE char *line = mg_threads_read_file(pid, thread, "syscall");
    char *rest = line;
    long number = line ? strtol(line, &rest, 10) : 0;
    return rest == line ? (struct system_call){.number = -1}
                        : (struct system_call){number, strtoull(rest, NULL, 0)};
}

/* Such as `tee` after a rank, or our own symbolizer. */
static bool is_filter(pid_t pid)
{
    MG_AUTO_FREE char *input = mg_text_format("/proc/%d/fd/0", pid);
    struct stat status;
    return stat(input, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

/* A sleep ends by itself, and so does a read from the user. */
static bool is_pausing(pid_t pid, pid_t thread, bool has_gpu)
{
    struct system_call call = current_call(pid, thread);
    switch (call.number) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_restart_syscall:
        return true;
    case SYS_select:
    case SYS_pselect6:
        return call.first_argument == 0;
    case SYS_read:
        return call.first_argument == STDIN_FILENO && (has_gpu || !is_filter(pid));
    default:
        return false;
    }
}

static bool has_worked(const struct sample *before, const struct sample *now, bool only_polls,
                       bool is_in_rccl)
{
    if (now->state == 'D' || now->state == 'T' || now->state == 't' ||
        now->bytes - before->bytes >= LEAST_BYTES)
        return true;
    /* RCCL and MPI poll in the middle of real work too, such as setting up buffers. That takes new memory. */
    if ((only_polls || is_in_rccl) && now->faults - before->faults >= LEAST_FAULTS)
        return true;
    if (only_polls)
        return false;
    uint64_t ticks = now->ticks - before->ticks, sleeps = now->sleeps - before->sleeps;
    uint64_t busy_ns = ticks * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK));
    if (now->state == 'R' && !sleeps) /* It may get little of a crowded host. */
        return true;
    /* RCCL waits for its own threads in sleeps of a microsecond, which can fill a core. */
    bool fills_core = !is_in_rccl && busy_ns > (now->time_ns - before->time_ns) / BUSY_DIVISOR;
    return ticks >= LEAST_BUSY_TICKS && (busy_ns > (sleeps + 1) * LEAST_BURST_NS || fills_core);
}

/* A helper's CPU time says nothing, since it polls. But one that a crowded host has kept off the cores has
 * not polled either, and RCCL's service thread sets up buffers while the rank waits for it. */
static enum mg_host_state judge_helper(const struct sample *before, const struct sample *now, bool is_in_rccl)
{
    bool is_starved = before->state == 'R' && now->state == 'R' && now->ticks == before->ticks &&
                      now->sleeps == before->sleeps && now->preemptions == before->preemptions;
    if (before->thread && is_in_rccl && now->faults - before->faults >= LEAST_FAULTS)
        return MG_HOST_ACTIVE;
    return is_starved ? MG_HOST_HELD_UP : MG_HOST_WAITING;
}

/* A heartbeat may be a chain of timer threads, or of `sleep` processes, so being new is not enough. */
static bool starts_with_work(const struct sample *first)
{
    return (first->state != 'S' && first->state != 'Z') || first->ticks >= LEAST_BUSY_TICKS;
}

static const struct mg_link_poller *find_poller(const struct mg_peer *peer, pid_t thread)
{
    for (size_t i = 0; peer && i < peer->pollers.count; i++)
        if (peer->pollers.items[i].thread == thread)
            return &peer->pollers.items[i];
    return NULL;
}

static int compare_threads(const void *left, const void *right)
{
    return ((const struct sample *)left)->thread - ((const struct sample *)right)->thread;
}

/* Keeps `now` in place of the thread's last sample. Returns that, or zeros if there was none. */
static struct sample exchange_sample(struct mg_hosts *hosts, struct sample *now)
{
    struct sample *const *found = (struct sample **)tfind(now, &hosts->samples, compare_threads);
    struct sample *kept = found ? *found : mg_alloc(sizeof *kept), before = *kept;
    if (found)
        now->first_sleep = before.first_sleep;
    *kept = *now;
    if (!found && !tsearch(kept, &hosts->samples, compare_threads))
        free(kept);
    return before;
}

static enum mg_host_state judge_thread(struct mg_hosts *hosts, pid_t pid, pid_t thread,
                                       const struct mg_peer *peer, bool is_awaited)
{
    struct sample now = {.thread = thread};
    if (!take_sample(pid, &now))
        return MG_HOST_WAITING;
    struct sample before = exchange_sample(hosts, &now);
    const struct mg_link_poller *poller = find_poller(peer, thread);
    bool is_in_rccl = peer && peer->heartbeat.is_in_rccl;
    if (now.is_helper)
        return judge_helper(&before, &now, is_in_rccl);
    if (before.thread ? has_worked(&before, &now, poller && poller->only_polls, is_in_rccl)
                      : starts_with_work(&now))
        return MG_HOST_ACTIVE;
    if (!is_pausing(pid, thread, peer))
        return MG_HOST_WAITING;

    /* A thread that has woken once to no effect is only polling. But a main thread decides when its rank goes
     * on, so its sleeps are the rank's own time, unless it is seen to wait for something. */
    bool is_first_sleep = now.sleeps <= now.first_sleep;
    bool takes_its_time = peer ? !peer->heartbeat.waits_for_gpu && !is_in_rccl && !poller &&
                                     now.sleeps - before.sleeps < LEAST_POLLING_SLEEPS
                               : is_awaited && is_first_sleep;
    if (thread == pid && takes_its_time)
        return MG_HOST_ACTIVE;
    return is_first_sleep ? MG_HOST_SLEEPING : MG_HOST_WAITING;
}

enum mg_host_state mg_hosts_judge(struct mg_hosts *hosts, pid_t pid, const struct mg_peer *peer,
                                  bool is_awaited)
{
    size_t count;
    MG_AUTO_FREE pid_t *threads = mg_threads_list(pid, &count);
    enum mg_host_state most = MG_HOST_WAITING;
    for (size_t i = 0; i < count; i++) {
        enum mg_host_state state = judge_thread(hosts, pid, threads[i], peer, is_awaited);
        most = mg_max(most, state);
    }
    return most;
}

bool mg_hosts_waits_for_child(const struct mg_peer *peer)
{
    long number = current_call(peer->pid, peer->pid).number;
    return number == SYS_wait4 || number == SYS_waitid;
}

bool mg_hosts_waits_in_mpi(const struct mg_peer *peer)
{
    const struct mg_link_poller *poller = find_poller(peer, peer->pid);
    return poller && poller->waits_for_rank;
}

int mg_hosts_awaited_socket(const struct mg_peer *peer)
{
    struct system_call call = current_call(peer->pid, peer->pid);
    bool awaits = call.number == SYS_recvfrom || call.number == SYS_recvmsg || call.number == SYS_accept ||
                  call.number == SYS_accept4;
    return awaits ? (int)call.first_argument : -1;
}
