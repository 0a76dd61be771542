/* Attaching a debugger, and suspending queues for it. */
#include "gpu/debug.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/threads.h"
#include "base/wakeup.h"
#include "gpu/context_save.h"
#include "gpu/pool.h"
#include "gpu/queue.h"
#include "gpu/workgroup.h"
#include "link/report.h"

struct mg_debug_settings mg_debug;

static MG_THREAD_LOCAL bool has_paused_for_fork;

/* Faults halt their waves by themselves. */
static void stop_at_finding(const struct mg_finding *finding)
{
    if (strcmp(mg_finding_kind_info(finding->kind)->check, "fault") == 0 ||
        finding->kind == MG_FINDING_INJECTED || finding->kind == MG_FINDING_LEAK)
        return;
    struct mg_worker *worker = mg_worker_current();
    if (worker && worker->group)
        mg_halt_at_finding(worker, finding);
    else if (mg_untraced_find_tracer(getpid(), gettid()))
        raise(SIGTRAP);
}

static void forget_debugger(void)
{
    mg_debug = (struct mg_debug_settings){0};
    mg_report_listener = NULL;
}

static void pause_workers(void *unused MG_UNUSED)
{
    mg_pool_pause_all();
    mg_pool_unlock();
}

static void resume_workers(void *unused MG_UNUSED)
{
    mg_pool_lock();
    mg_pool_resume_all();
}

/* gdb stops a thread inside fork, where it holds all of malloc's locks. So no worker may be running then, and
 * nothing that suspends or resumes a queue calls malloc. */
static void prepare_for_fork(void)
{
    if ((has_paused_for_fork = mg_debug.is_attached))
        mg_untraced_call(pause_workers, NULL);
}

static void end_fork(void)
{
    if (has_paused_for_fork)
        mg_untraced_call(resume_workers, NULL);
}

static void watch_forks(void)
{
    pthread_atfork(prepare_for_fork, end_fork, forget_debugger);
}

void mg_debug_attach(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    mg_pool_pause_all();
    mg_debug.is_attached = true;
    mg_debug.resumed_ns = mg_clock_ns();
    mg_report_listener = stop_at_finding;
    mg_pool_resume_all();
}

void mg_debug_detach(void)
{
    mg_pool_pause_all();
    forget_debugger();
    mg_debug.resumed_ns = mg_clock_ns();
    for (struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next) {
        memset(queue->gpu->watchpoints, 0, sizeof queue->gpu->watchpoints);
        struct mg_workgroup *group;
        TAILQ_FOREACH(group, &queue->schedule.residents, among_residents)
        mg_halt_release_group(queue, group);
        mg_schedule_sort_halted(&queue->schedule);
    }
    mg_pool_resume_all();
    mg_wakeup_worker(MG_WAKEUP_NOW);
}

bool mg_debug_supports(const struct mg_profile *profile)
{
    enum mg_target target;
    return mg_isa_find_target(profile->target, &target) && !mg_isa_features(target)->has_vgpr_msbs;
}

/* The runtime maps scratch for the host with no rights. Linux's driver lets a debugger write there anyway. */
static void open_scratch(const struct mg_queue *queue)
{
    for (const struct mg_dispatch *dispatch = queue->schedule.dispatches; dispatch;
         dispatch = dispatch->next) {
        const struct mg_scratch *scratch = &dispatch->launch.scratch;
        if (scratch->slot_size)
            mprotect((void *)(uintptr_t)scratch->base, (size_t)scratch->slot_size * scratch->slot_count,
                     PROT_READ | PROT_WRITE);
    }
}

bool mg_debug_suspend_queue(struct mg_queue *queue, const struct mg_debug_area *area)
{
    /* The debugger's requests come on one thread, which starts waves as a worker would. */
    static struct mg_worker worker;
    worker.queue = queue;
    mg_pool_pause_queue(queue);
    bool is_saved = true;
    if (mg_halt_serves(queue)) {
        open_scratch(queue);
        mg_schedule_fill_for_debugger(&worker);
        queue->is_saved = is_saved = mg_context_save(&worker, area);
    }
    if (is_saved)
        mg_pool_unlock();
    else
        mg_pool_resume_queue(queue);
    return is_saved;
}

void mg_debug_resume_queue(struct mg_queue *queue)
{
    mg_debug.resumed_ns = mg_clock_ns();
    mg_pool_lock();
    if (queue->is_saved) {
        queue->is_saved = false;
        mg_context_restore(queue);
        mg_schedule_sort_halted(&queue->schedule);
    }
    mg_pool_resume_queue(queue);
    mg_wakeup_worker(MG_WAKEUP_NOW);
}

int mg_debug_set_watchpoint(struct mg_gpu *gpu, struct mg_watchpoint point)
{
    int number = 0;
    mg_pool_pause_all();
    while (number < MG_WATCHPOINTS && gpu->watchpoints[number].kinds)
        number++;
    if (number < MG_WATCHPOINTS)
        gpu->watchpoints[number] = point;
    mg_pool_resume_all();
    return number < MG_WATCHPOINTS ? number : -1;
}

bool mg_debug_clear_watchpoint(struct mg_gpu *gpu, uint32_t number)
{
    mg_pool_pause_all();
    bool was_set = number < MG_WATCHPOINTS && gpu->watchpoints[number].kinds;
    if (was_set)
        gpu->watchpoints[number].kinds = 0;
    mg_pool_resume_all();
    return was_set;
}

bool mg_debug_holds_process(void)
{
    if (!mg_debug.is_attached)
        return false;
    bool holds_waves = false;
    mg_pool_lock();
    for (const struct mg_queue *queue = mg_pool_queues(); queue; queue = queue->next)
        holds_waves |= queue->schedule.halted.count || queue->pauses;
    mg_pool_unlock();
    /* Reading it allocates, which waits for as long as the debugger holds a thread inside fork. */
    struct mg_thread_status status;
    return holds_waves || (mg_threads_read_status(getpid(), getpid(), &status) && status.state == 't');
}
