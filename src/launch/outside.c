/* Reads a task's place from what Slurm and Open MPI tell it. */
#include "launch/outside.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "launch/ports.h"

static bool read_number(const char *name, uint32_t *number, struct mg_error *error)
{
    return mg_text_to_number(getenv(name), number) ||
           mg_error_set(error, "the launcher's variable %s is missing or not a number", name);
}

/* The first name of a host list such as "gpu[07-09,12]-ib,login". */
static void first_host(const char *list, char *host, size_t size)
{
    MG_AUTO_FREE char *name = mg_text_format("%s", "");
    while (*list && *list != ',') {
        bool is_range = *list == '[';
        list += is_range;
        int length = (int)strcspn(list, is_range ? "-,]" : "[,");
        mg_text_append(&name, "%.*s", length, list);
        list += is_range ? strcspn(list, "]") : (size_t)length;
        list += *list == ']';
    }
    snprintf(host, size, "%s", name);
}

/* One host's entry in a list of task counts such as "8(x3),4", or 0. */
static uint32_t tasks_on_host(const char *list, uint32_t host)
{
    while (list && *list) {
        char *end;
        unsigned long tasks = strtoul(list, &end, 10);
        unsigned long hosts = mg_text_starts_with(end, "(x") ? strtoul(end + 2, &end, 10) : 1;
        if (host < hosts)
            return tasks;
        host -= hosts;
        list = strchr(end, ',');
        list += list != NULL;
    }
    return 0;
}

static bool read_slurm(struct mg_outside_task *task, struct mg_error *error)
{
    uint32_t job, step;
    if (!read_number("SLURM_JOB_ID", &job, error) || !read_number("SLURM_STEP_ID", &step, error) ||
        !read_number("SLURM_PROCID", &task->rank, error) ||
        !read_number("SLURM_LOCALID", &task->local_rank, error) ||
        !read_number("SLURM_NODEID", &task->host_rank, error) ||
        !read_number("SLURM_STEP_NUM_NODES", &task->host_count, error))
        return false;
    task->launcher = "srun";
    task->local_count = tasks_on_host(getenv("SLURM_STEP_TASKS_PER_NODE"), task->host_rank);
    snprintf(task->job, sizeof task->job, "slurm-%u.%u", job, step);
    const char *hosts = getenv("SLURM_STEP_NODELIST");
    first_host(hosts ? hosts : "", task->head, sizeof task->head);
    return true;
}

/* Under `srun -n 8 --pty bash` task 0 has the terminal, and the other shells end at once. What the user types
 * there runs on that task alone, as a job with a process group of its own. A later srun inherits
 * SLURM_PTY_PORT, but its tasks have no terminal. */
static bool was_typed_in_slurm_shell(void)
{
    uint32_t rank, task;
    if (!getenv("SLURM_PTY_PORT") || !mg_text_to_number(getenv("SLURM_PROCID"), &rank) || rank != 0)
        return false;
    pid_t group = mg_text_to_number(getenv("SLURM_TASK_PID"), &task) ? getpgid((pid_t)task) : -1;
    if (group < 0) /* The shell has gone, as it may have under tmux. */
        return true;
    MG_AUTO_FREE char *input = mg_text_format("/proc/%u/fd/0", task);
    MG_AUTO_FREE char *device = realpath(input, NULL);
    return group != getpgrp() && device && mg_text_starts_with(device, "/dev/pts/");
}

/* The part of the PMIx standard's ABI that is needed to ask for a value. */
struct pmix_process {
    char name_space[256];
    uint32_t rank;
};
struct pmix_value {
    uint16_t type;
    union {
        const char *text;
        uint32_t number;
    };
};
typedef int pmix_init(struct pmix_process *self, void *info, size_t info_count);
typedef int pmix_get(const struct pmix_process *process, const char *key, void *info, size_t info_count,
                     struct pmix_value **value);
typedef int pmix_finalize(void *info, size_t info_count);

static void ask_pmix(struct mg_outside_task *task)
{
    void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
    pmix_init *init = library ? dlsym(library, "PMIx_Init") : NULL;
    pmix_get *get = library ? dlsym(library, "PMIx_Get") : NULL;
    pmix_finalize *finalize = library ? dlsym(library, "PMIx_Finalize") : NULL;
    struct pmix_process process;
    if (!init || !get || !finalize || init(&process, NULL, 0) != 0)
        return;
    struct pmix_value *value;
    if (get(&process, "pmix.nodeid", NULL, 0, &value) == 0)
        task->host_rank = value->number;
    process.rank = 0;
    if (get(&process, "pmix.hname", NULL, 0, &value) == 0)
        snprintf(task->head, sizeof task->head, "%s", value->text);
    finalize(NULL, 0);
}

/* Open MPI's variables do not say where rank 0 is, but its PMIx server does. A child asks, because the
 * library starts threads. */
static void locate_through_pmix(struct mg_outside_task *task)
{
    int answer[2];
    if (pipe2(answer, O_CLOEXEC) != 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        ask_pmix(task);
        _exit(write(answer[1], task, sizeof *task) < 0);
    }
    close(answer[1]);
    struct mg_outside_task located;
    if (read(answer[0], &located, sizeof located) == sizeof located)
        *task = located;
    close(answer[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
}

static bool read_open_mpi(struct mg_outside_task *task, struct mg_error *error)
{
    const char *job = getenv("PMIX_NAMESPACE");
    if (!job)
        return mg_error_set(error, "the launcher's variable PMIX_NAMESPACE is missing");
    if (!read_number("OMPI_COMM_WORLD_RANK", &task->rank, error) ||
        !read_number("OMPI_COMM_WORLD_LOCAL_RANK", &task->local_rank, error) ||
        !read_number("OMPI_COMM_WORLD_LOCAL_SIZE", &task->local_count, error))
        return false;
    task->launcher = "mpirun";
    snprintf(task->job, sizeof task->job, "mpirun-%08x", mg_hash(job, strlen(job)));
    task->host_count = 1;
    if (task->local_count == 0 || task->local_count >= task->count)
        return true;
    /* First as if every host had as many tasks as this one, in a row. */
    task->host_rank = task->rank / task->local_count;
    task->host_count = (task->count + task->local_count - 1) / task->local_count;
    if (!mg_text_to_number(getenv("OMPI_MCA_num_nodes"), &task->host_count))
        mg_text_to_number(getenv("OMPI_MCA_orte_num_nodes"), &task->host_count);
    locate_through_pmix(task);
    return true;
}

bool mg_outside_find_task(struct mg_outside_task *task, struct mg_error *error)
{
    *task = (struct mg_outside_task){0};
    /* Inside an allocation mpirun starts its own daemons with srun, so its tasks see both sets. */
    bool under_mpirun = mg_text_to_number(getenv("OMPI_COMM_WORLD_SIZE"), &task->count);
    if (!under_mpirun && !was_typed_in_slurm_shell())
        mg_text_to_number(getenv("SLURM_STEP_NUM_TASKS"), &task->count);
    if (task->count <= 1)
        return true;
    if (!(under_mpirun ? read_open_mpi : read_slurm)(task, error))
        return false;
    if (task->rank >= task->count || task->local_rank >= task->local_count || task->local_count > task->count)
        return mg_error_set(error, "%s's variables do not agree: task %u of %u, and %u of %u on this host",
                            task->launcher, task->rank, task->count, task->local_rank, task->local_count);
    if (task->local_count == task->count)
        strcpy(task->head, "127.0.0.1");
    task->port = MG_FIRST_PORT + mg_hash(task->job, strlen(task->job)) % MG_PORT_COUNT;
    return true;
}
