/* morgana ps: lists the live runs, with their nodes, ranks, GPU memory and kernels. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/cli.h"
#include "finding/kernel_name.h"
#include "launch/record.h"
#include "launch/session.h"
#include "monitor/monitor.h"
#include "node/status.h"
#include "json/json.h"

#define MEBIBYTE (1024.0 * 1024.0)

static json_t *describe_process(const struct mg_process_status *process, uint32_t gpu_count)
{
    json_t *vram = json_array(), *kernels = json_array();
    for (uint32_t gpu = 0; gpu < gpu_count; gpu++)
        json_array_append_new(vram, json_integer((json_int_t)process->vram_bytes[gpu]));
    for (uint32_t i = 0; i < mg_min(process->kernel_count, MG_STATUS_MAX_KERNELS); i++)
        json_array_append_new(kernels, json_pack("{s:i, s:o}", "gpu", process->kernels[i].gpu, "name",
                                                 mg_json_text(process->kernels[i].name)));
    return json_pack("{s:i, s:o, s:o, s:b, s:i, s:o}", "pid", process->pid, "rank",
                     process->rank < 0 ? json_null() : json_integer(process->rank), "vram_used_bytes", vram,
                     "responding", process->answered, "queues", process->queue_count, "kernels", kernels);
}

/* With no daemon to ask, as under --in-process, the use of memory is null. */
static json_t *describe_node(const json_t *run, uint32_t node, const json_t *all_ranks)
{
    MG_AUTO_FREE char *directory = mg_registry_node_directory(mg_json_get_text(run, "directory"), node);
    struct mg_node_config config;
    struct mg_error error;
    if (!mg_node_read_config(directory, &config, &error))
        return NULL; /* The run has just ended. */
    struct mg_node_status status = {0};
    bool known = !config.in_process && mg_node_query(directory, &status, &error);

    json_t *gpus = json_array(), *ranks = json_array(), *processes = json_array();
    for (uint32_t gpu = 0; gpu < config.gpu_count; gpu++)
        json_array_append_new(
            gpus, json_pack("{s:i, s:I, s:o}", "gpu", gpu, "vram_bytes",
                            (json_int_t)mg_profile_device_memory(&config.profile), "vram_used_bytes",
                            known ? json_integer((json_int_t)status.vram_bytes[gpu]) : json_null()));
    for (size_t i = 0; i < json_array_size(all_ranks); i++) {
        const json_t *rank = json_array_get(all_ranks, i);
        if (mg_json_get_number(rank, "node") == node)
            json_array_append_new(ranks,
                                  json_pack("{s:i, s:i, s:i}", "rank", mg_json_get_number(rank, "rank"),
                                            "local_rank", mg_json_get_number(rank, "local_rank"), "pid",
                                            mg_json_get_number(rank, "pid")));
    }
    for (size_t i = 0; known && i < status.process_count; i++)
        json_array_append_new(processes, describe_process(&status.processes[i], config.gpu_count));
    if (known)
        free(status.processes);
    return json_pack("{s:i, s:o, s:o, s:o}", "node", config.node_rank, "gpus", gpus, "ranks", ranks,
                     "processes", processes);
}

static time_t start_of(const json_t *run)
{
    return (time_t)json_integer_value(json_object_get(run, "started"));
}

static json_t *describe_run(const json_t *run)
{
    json_t *description = json_pack("{s:i}", "version", MG_RESULT_VERSION), *nodes = json_array();
    for (char *const *key =
             MG_WORDS("run_id", "pid", "command", "launcher", "profile", "num_nodes", "gpus_per_node",
                      "world_size", "master_addr", "master_port", "directory");
         *key; key++)
        json_object_set(description, *key, json_object_get(run, *key));
    json_object_set_new(description, "started", mg_record_time(start_of(run)));
    json_auto_t *ranks = mg_session_read_ranks(mg_json_get_text(run, "directory"));
    for (uint32_t node = 0; node < mg_json_get_number(run, "local_nodes"); node++)
        json_array_append_new(nodes, describe_node(run, node, ranks));
    json_object_set_new(description, "nodes", nodes);
    return description;
}

static double mebibytes(const json_t *bytes)
{
    return json_number_value(bytes) / MEBIBYTE;
}

static void print_process(const json_t *process)
{
    size_t i;
    const json_t *item;
    double used = 0;
    json_array_foreach (json_object_get(process, "vram_used_bytes"), i, item)
        used += mebibytes(item);
    printf("    process %u", mg_json_get_number(process, "pid"));
    if (json_is_integer(json_object_get(process, "rank")))
        printf(" of rank %u", mg_json_get_number(process, "rank"));
    if (json_is_true(json_object_get(process, "responding")))
        printf(": %.0f MiB, %u queue(s)\n", used, mg_json_get_number(process, "queues"));
    else
        printf(": %.0f MiB, not responding\n", used);
    json_array_foreach (json_object_get(process, "kernels"), i, item) {
        MG_AUTO_FREE char *whole = mg_json_show(json_object_get(item, "name"));
        MG_AUTO_FREE char *name = mg_kernel_name_shorten(whole);
        printf("      on GPU %u: %s\n", mg_json_get_number(item, "gpu"), name);
    }
}

static void print_node(const json_t *node)
{
    size_t i;
    const json_t *item;
    printf("  node %u\n", mg_json_get_number(node, "node"));
    json_array_foreach (json_object_get(node, "gpus"), i, item) {
        const json_t *used = json_object_get(item, "vram_used_bytes");
        printf("    GPU %zu: ", i);
        if (!json_is_null(used))
            printf("%.0f of ", mebibytes(used));
        printf("%.0f MiB\n", mebibytes(json_object_get(item, "vram_bytes")));
    }
    json_array_foreach (json_object_get(node, "ranks"), i, item)
        printf("    rank %u: process %u\n", mg_json_get_number(item, "rank"),
               mg_json_get_number(item, "pid"));
    json_array_foreach (json_object_get(node, "processes"), i, item)
        print_process(item);
}

static void print_run(const json_t *run, long long seconds)
{
    MG_AUTO_FREE char *command = mg_json_show(json_object_get(run, "command"));
    printf("run %s: %u rank(s) on %u node(s) of %u %s, for %lld s: %s\n", mg_json_get_text(run, "run_id"),
           mg_json_get_number(run, "world_size"), mg_json_get_number(run, "num_nodes"),
           mg_json_get_number(run, "gpus_per_node"), mg_json_get_text(run, "profile"), seconds, command);
    size_t i;
    const json_t *node;
    json_array_foreach (json_object_get(run, "nodes"), i, node)
        print_node(node);
}

int mg_cli_ps(char **arguments)
{
    bool shows_waves = false;
    const struct mg_option options[] = {
        {"waves", .help = "also show what each queue and its waves are waiting for", .flag = &shows_waves},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "ps",
        .options = options,
        .summary =
            "Lists your live runs on this host, with their nodes, ranks, GPU memory and running kernels.",
        .example = "morgana ps\n"
                   "# Why a run makes no progress\n"
                   "morgana ps --waves",
    };
    mg_cli_parse(&syntax, arguments);
    struct mg_error error;
    json_auto_t *runs = mg_registry_live_runs(&error);
    if (!runs)
        return mg_cli_fail("%s", error.text);

    json_auto_t *listing = json_array();
    size_t i;
    const json_t *run;
    json_array_foreach (runs, i, run) {
        json_t *description = describe_run(run);
        MG_AUTO_FREE char *waves = NULL;
        if (shows_waves)
            json_object_set_new(description, "waves",
                                mg_monitor_ask_for_waves(mg_json_get_text(run, "directory"), &waves));
        json_array_append_new(listing, description);
        if (!mg_cli_wants_json())
            print_run(description, time(NULL) - start_of(run));
        if (!mg_cli_wants_json() && waves && *waves)
            puts(waves + strlen("\n"));
    }
    if (mg_cli_wants_json())
        mg_cli_print_json(json_incref(listing));
    else if (!json_array_size(listing))
        puts("No run is live.");
    return 0;
}
