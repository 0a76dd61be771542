/* morgana exec: runs a command on the nodes of a live run. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/debugging.h"
#include "cli/gdb.h"
#include "cli/workload.h"
#include "launch/session.h"
#include "node/status.h"
#include "json/json.h"

#define EVERY_NODE UINT32_MAX

static const json_t *choose_run(const json_t *runs, const char *wanted, struct mg_error *error)
{
    MG_AUTO_FREE char *choices = NULL;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        const char *id = mg_json_get_text(run, "run_id");
        if (wanted ? strcmp(id, wanted) == 0 : json_array_size(runs) == 1)
            return run;
        mg_text_append(&choices, "%s%s", i ? ", " : "", id);
    }
    if (!choices)
        mg_error_set(error, "no run is live: start one with `morgana run`");
    else if (wanted)
        mg_error_set(error, "no live run is named '%s' (choose from %s)", wanted, choices);
    else
        mg_error_set(error, "several runs are live: name one with -s (choose from %s)", choices);
    return NULL;
}

/* The command stands in for the first rank of each node that it runs on. */
static void place_command(const json_t *run, uint32_t wanted_node, struct mg_job *job)
{
    uint32_t first = job->node.node_rank;
    job->node_count = mg_json_get_number(run, "local_nodes");
    job->world_size = mg_json_get_number(run, "world_size");
    job->local_world_size = mg_json_get_number(run, "local_world_size");
    job->ranks = mg_alloc(job->node_count * sizeof *job->ranks);
    for (uint32_t node = 0; node < job->node_count; node++) {
        uint32_t rank = mg_json_get_number(run, "first_rank") + node * job->local_world_size;
        if (wanted_node == EVERY_NODE || wanted_node == first + node)
            job->ranks[job->rank_count++] = (struct mg_rank){.rank = rank, .node = node};
    }
    if (!job->rank_count)
        mg_cli_misuse("the run %s has no node %u here (choose from %u to %u)", job->join, wanted_node, first,
                      first + job->node_count - 1);
}

/* A rank may be a script or a launcher, with many processes. This prefers one that has queues. */
static pid_t find_gpu_process(const json_t *run, uint32_t node, uint32_t rank)
{
    MG_AUTO_FREE char *directory = mg_registry_node_directory(mg_json_get_text(run, "directory"), node);
    struct mg_node_status status;
    if (!mg_node_query(directory, &status, &(struct mg_error){0}))
        return 0;
    const struct mg_process_status *found = NULL;
    for (const struct mg_process_status *process = status.processes;
         process < status.processes + status.process_count; process++)
        if (process->rank == (int32_t)rank && (!found || process->queue_count > found->queue_count))
            found = process;
    pid_t pid = found ? found->pid : 0;
    free(status.processes);
    return pid;
}

/* gdb is the job's one process, on the node of the rank that it attaches to. */
static void place_gdb(const json_t *run, struct mg_job *job)
{
    uint32_t rank = mg_cli_gdb_rank(), node = 0;
    while (node < job->node_count && !(job->gdb.pid = find_gpu_process(run, node, rank)))
        node++;
    json_auto_t *ranks = mg_session_read_ranks(mg_json_get_text(run, "directory"));
    for (size_t i = 0; !job->gdb.pid && i < json_array_size(ranks); i++) {
        const json_t *started = json_array_get(ranks, i);
        node = mg_json_get_number(started, "node");
        job->gdb.pid =
            mg_json_get_number(started, "rank") == rank ? (pid_t)mg_json_get_number(started, "pid") : 0;
    }
    if (!job->gdb.pid)
        mg_cli_misuse("the run %s has no live process of rank %u here: see `morgana ps`", job->join, rank);
    job->ranks[0] = (struct mg_rank){.rank = rank, .node = node};
    job->rank_count = 1;
    job->world_size = mg_max(job->world_size, rank + 1);
}

int mg_cli_exec(char **arguments)
{
    const char *wanted_run = NULL;
    uint32_t wanted_node = EVERY_NODE;
    const struct mg_option options[] = {
        {"session", 's', "RUN", "the run, as `morgana ps` names it (default: the only one)",
         .text = &wanted_run},
        {"node", 'n', "NODE", "run on this node alone (default: once on each)", .count = &wanted_node,
         .most = UINT16_MAX},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "exec",
        .operands = "-- COMMAND [ARGUMENT...]",
        .summary = "Runs a command on the GPUs of a live run.",
        .example = "morgana exec -- rocm-smi --showmeminfo vram\n"
                   "# A shell on node 1 of the run that has --run-id nightly\n"
                   "morgana exec -s nightly -n 1 -- bash\n"
                   "# Attach gdb to rank 1\n"
                   "morgana exec --gdb-rank 1",
        .options = options,
        .shared_options = {mg_cli_workload_options, mg_cli_debugging_options, mg_cli_gdb_options},
        .takes_command = true,
        .needs_no_command = mg_cli_wants_gdb,
    };
    char *const *gdb = MG_WORDS("gdb");
    struct mg_job job = {.command = mg_cli_parse(&syntax, arguments)};

    struct mg_error error;
    json_auto_t *runs = mg_registry_live_runs(&error);
    const json_t *run = runs ? choose_run(runs, wanted_run, &error) : NULL;
    MG_AUTO_FREE char *node = run ? mg_registry_node_directory(mg_json_get_text(run, "directory"), 0) : NULL;
    if (!run || !mg_node_read_config(node, &job.node, &error))
        return mg_cli_fail("%s", error.text);
    job.join = mg_json_get_text(run, "run_id");
    job.sdk_directory = mg_json_get_text(run, "sdk");
    place_command(run, wanted_node, &job);
    if (!*job.command) {
        job.command = gdb;
        place_gdb(run, &job);
    }
    return mg_cli_run_workload(&job);
}
