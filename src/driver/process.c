/* Makes the driver's record of this process, and drops it in the child of a fork. */
#include "driver/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/budget.h"
#include "base/log.h"
#include "base/path.h"
#include "check/race/host.h"
#include "check/settings.h"
#include "driver/callbacks.h"
#include "driver/clones.h"
#include "driver/debuggee.h"
#include "driver/paths.h"
#include "journal/journal.h"

#define CORE_FILTER "/proc/self/coredump_filter"
#define CORE_HAS_NAMELESS_SHARED_MEMORY 0x2UL

static pthread_mutex_t creation_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct mg_process *) current;

/* The child must let go of the daemon, or the parent's memory would stay in use after its death. */
static void forget_in_child(void)
{
    struct mg_process *inherited = atomic_exchange(&current, NULL);
    pthread_mutex_init(&creation_lock, NULL);
    if (!inherited)
        return;
    mg_client_abandon(inherited->node);
    mg_debuggee_forget(inherited);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* Linux dumps no GPU memory. Here a dump would touch every page that ROCr has mapped, which may be far more
 * than the host has, and ROCr aborts at each GPU fault. */
static void leave_arena_out_of_core_dumps(void)
{
    MG_AUTO_FREE char *filter = mg_path_read(CORE_FILTER, NULL);
    int file = filter ? open(CORE_FILTER, O_WRONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    dprintf(file, "%#lx", strtoul(filter, NULL, 16) & ~CORE_HAS_NAMELESS_SHARED_MEMORY);
    close(file);
}

static int arena_of(void *node)
{
    return mg_client_arena(node);
}

static struct mg_process *create_process(void)
{
    const struct mg_node_config *config = mg_paths_node_config();
    if (!config)
        return NULL;
    enum mg_target target;
    if (!mg_isa_find_target(config->profile.target, &target)) {
        mg_log("profile %s has the target %s, which morgana cannot run", config->profile.name,
               config->profile.target);
        return NULL;
    }
    struct mg_error error;
    struct mg_client *node = mg_client_open(mg_paths_node_directory(), config, &error);
    if (!node) {
        mg_log("%s", error.text);
        return NULL;
    }

    leave_arena_out_of_core_dumps();
    mg_budget_join(mg_paths_node_directory(), config->node_rank);
    mg_journal_open(config->node_rank);
    if (mg_check_enabled() & MG_CHECKS_OF_ORDER)
        mg_race_open((struct mg_shadow_file){arena_of, node});
    struct mg_process *process = mg_alloc(sizeof *process + config->gpu_count * sizeof *process->devices);
    process->pid = getpid();
    process->config = config;
    process->node = node;
    pthread_mutex_init(&process->lock, NULL);
    pthread_mutex_init(&process->shared_lock, NULL);
    mg_events_init(&process->events);
    mg_debugging_init(&process->debugging);
    for (unsigned i = 0; i < config->gpu_count; i++)
        process->devices[i] =
            (struct mg_device){.process = process, .index = i, .id = mg_node_gpu_id(config, i)};
    return process;
}

struct mg_process *mg_process_peek(void)
{
    return current;
}

struct mg_process *mg_process_get(void)
{
    struct mg_process *process = current;
    if (process && process->pid == getpid())
        return process;
    if (mg_clones_kind() == MG_CLONE_SHARING_MEMORY)
        return NULL;
    if (process) /* A fork that ran no handlers. */
        forget_in_child();
    mg_clones_claim_memory();

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&creation_lock);
    if (!current)
        current = create_process();
    pthread_mutex_unlock(&creation_lock);
    return current;
}

struct mg_device *mg_process_find_device(struct mg_process *process, uint32_t gpu_id)
{
    for (unsigned i = 0; i < process->config->gpu_count; i++)
        if (process->devices[i].id == gpu_id)
            return &process->devices[i];
    return NULL;
}

struct mg_gpu *mg_process_gpu(struct mg_device *device)
{
    if (!device->gpu)
        device->gpu =
            mg_gpu_create(&device->process->config->profile, device->index, &mg_driver_callbacks, device);
    return device->gpu;
}
