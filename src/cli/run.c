/* morgana run: runs a command on emulated GPUs. */
#include <stdlib.h>

#include "base/alloc.h"
#include "cli/container.h"
#include "cli/debugging.h"
#include "cli/device.h"
#include "cli/gdb.h"
#include "cli/mirage.h"
#include "cli/workload.h"
#include "sdk/sdk.h"

/* A count of 0 was not given. */
struct request {
    const char *launcher;
    uint32_t nodes, procs_per_node, procs;
    bool daemon, sdk;
};

static enum mg_launcher choose_launcher(const struct request *request)
{
    const char *name = request->launcher, *preferred = getenv("ROCSHMEM_LAUNCHER");
    if (!name && request->procs)
        name = preferred && *preferred ? preferred : "mpirun";
    enum mg_launcher launcher = MG_LAUNCHER_NONE;
    struct mg_error error;
    if (name && !mg_launch_parse_launcher(name, &launcher, &error))
        mg_cli_misuse("%s%s", request->launcher ? "" : "ROCSHMEM_LAUNCHER: ", error.text);
    return launcher;
}

/* All ranks are here, on nodes of equal size. */
static void place_ranks(const struct request *request, struct mg_job *job)
{
    uint32_t nodes = request->nodes ? request->nodes : mg_max(job->node.profile.nodes, 1);
    uint32_t per_node = request->procs_per_node ? request->procs_per_node : mg_max(request->procs / nodes, 1);
    if (request->procs && request->procs != nodes * per_node)
        mg_cli_misuse("-n %u is not %u node(s) of %u process(es) each", request->procs, nodes, per_node);
    if (nodes * per_node > MG_MAX_RANKS)
        mg_cli_misuse("%u nodes of %u processes are more than the %d ranks that a run can have", nodes,
                      per_node, MG_MAX_RANKS);
    job->node_count = nodes;
    job->local_world_size = per_node;
    job->world_size = job->rank_count = nodes * per_node;
    job->ranks = mg_alloc(job->rank_count * sizeof *job->ranks);
    for (uint32_t rank = 0; rank < job->rank_count; rank++)
        job->ranks[rank] = (struct mg_rank){rank, rank % per_node, rank / per_node};
}

/* This morgana is one task of many, and its host is one node. */
static void place_task(const struct request *request, const struct mg_outside_task *task, struct mg_job *job)
{
    if (job->launcher || (request->nodes && request->nodes != task->host_count))
        mg_cli_misuse("%s has already placed this task, so %s cannot be used", task->launcher,
                      job->launcher ? "-l and -n" : "--num-nodes");
    uint32_t per_task = mg_max(request->procs_per_node, 1);
    job->task = task;
    job->node_count = 1;
    job->node.node_rank = task->host_rank;
    job->world_size = task->count * per_task;
    job->local_world_size = task->local_count * per_task;
    job->rank_count = per_task;
    job->ranks = mg_alloc(per_task * sizeof *job->ranks);
    for (uint32_t i = 0; i < per_task; i++)
        job->ranks[i] = (struct mg_rank){task->rank * per_task + i, task->local_rank * per_task + i, 0};
}

static void count_gpus(struct mg_job *job)
{
    if (job->node.gpu_count)
        return;
    if (job->local_world_size > MG_MAX_GPUS)
        mg_cli_misuse("a node cannot have a GPU for each of %u processes: give --gpus-per-node, from 1 to %d",
                      job->local_world_size, MG_MAX_GPUS);
    job->node.gpu_count = job->local_world_size;
}

int mg_cli_run(char **arguments)
{
    struct request request = {0};
    struct mg_job job = {0};
    const struct mg_option options[] = {
        {"num-nodes", 0, "N", "nodes (default: the profile's, or 1)", .count = &request.nodes, 1,
         MG_MAX_NODES},
        {"nproc-per-node", 0, "N", "processes on each node (default: 1)", .count = &request.procs_per_node, 1,
         MG_MAX_RANKS},
        {"launcher", 'l', "NAME", "start the processes with mpirun or torchrun", .text = &request.launcher,
         .choices = "mpirun torchrun"},
        {"nprocs", 'n', "N", "processes in all, started by the launcher", .count = &request.procs, 1,
         MG_MAX_RANKS},
        {"command", 'c', .help = "COMMAND is a line for the shell", .flag = &job.shell_command},
        {"sdk", .help = "run inside the SDK, with its ROCm", .flag = &request.sdk},
        {"daemon", .help = "share GPU memory through a daemon on each node (default)",
         .flag = &request.daemon},
        {"in-process", .help = "run without daemons, and so without sharing", .flag = &job.node.in_process},
        {"record", 0, "DIR", "keep a record of the run in DIR/ID", .text = &job.record_directory},
        {"trace", 0, "FILE", "write a timeline of the job, for Perfetto", .text = &job.trace_path},
        {"counters", 0, "FILE", "count what each kernel does, and predict its time on the chip",
         .text = &job.counters_path},
        {"count-all", .help = "count every workgroup, and not a sample", .flag = &job.counts_all},
        {"run-id", 0, "ID", "the name of the run (default for a record: the time, in UTC)",
         .text = &job.run_id},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "run",
        .operands = "-- COMMAND [ARGUMENT...]",
        .summary = "Runs a command on emulated GPUs.",
        .example = "# Two ranks of a HIP program, with the ROCm of the SDK\n"
                   "morgana run --sdk --profile mi350x --nproc-per-node 2 -- ./train\n"
                   "# A program that brings its own ROCm, and starts its own ranks\n"
                   "morgana run --gpus-per-node 2 -- torchrun --standalone --nproc_per_node=2 train.py\n"
                   "# Two nodes of four ranks, through MPI\n"
                   "morgana run --sdk --num-nodes 2 -l mpirun -n 8 -- ./mpi_program\n"
                   "# Look for races, bad accesses and mismatched collectives\n"
                   "morgana run --sdk --check all --nproc-per-node 2 -- ./train\n"
                   "# Stop rank 1 in a kernel\n"
                   "morgana run --sdk --nproc-per-node 2 --gdb-rank 1 --gdb-ex 'break scale' --gdb-ex run -- "
                   "./train\n"
                   "# In a container that sees this directory\n"
                   "morgana run --image my-rocm-image --mount .:/work -- pytest tests",
        .options = options,
        .shared_options = {mg_cli_device_options, mg_cli_workload_options, mg_cli_debugging_options,
                           mg_cli_gdb_options, mg_cli_container_options, mg_cli_mirage_options},
        .takes_command = true,
    };
    job.command = mg_cli_parse(&syntax, arguments);

    struct mg_error error;
    request.daemon |= mg_cli_read_mirage_options();
    if (request.daemon && job.node.in_process)
        mg_cli_misuse("choose one of --daemon and --in-process");
    if (job.counts_all && !job.counters_path)
        mg_cli_misuse("--count-all needs --counters FILE");
    if (job.run_id && !mg_launch_check_run_id(job.run_id, &error))
        mg_cli_misuse("%s", error.text);
    mg_cli_choose_device(&job.node, 0);
    job.launcher = choose_launcher(&request);

    struct mg_outside_task task;
    if (!mg_outside_find_task(&task, &error))
        return mg_cli_fail("%s", error.text);
    if (task.launcher)
        place_task(&request, &task, &job);
    else
        place_ranks(&request, &job);
    MG_AUTO_FREE struct mg_rank *ranks = job.ranks;
    count_gpus(&job);
    if (mg_cli_wants_container())
        return mg_cli_run_in_container(&job);
    MG_AUTO_FREE char *sdk_directory = request.sdk ? mg_sdk_directory() : NULL;
    job.sdk_directory = sdk_directory;
    return mg_cli_run_workload(&job);
}
