/* The options that surround a command, and the report of its end. */
#include "cli/workload.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "cli/debugging.h"
#include "cli/gdb.h"
#include "jit/jit.h"
#include "launch/ports.h"
#include "performance/performance.h"
#include "wave/wave.h"
#include "json/json.h"

#define MOST_THREADS 1024

static struct mg_words settings;
static bool clear_environment, statistics;
static const char *working_directory, *engine;
static uint32_t threads, timeout_seconds;

const struct mg_option mg_cli_workload_options[] = {
    {"env", 0, "NAME=VALUE", "set a variable for the command (repeatable)", .list = &settings},
    {"clear-env-vars", .help = "start from an almost empty environment", .flag = &clear_environment},
    {"workdir", 0, "DIR", "run the command in this directory", .text = &working_directory},
    {"threads", 0, "N", "host threads that run each process's kernels (default: all cores)",
     .count = &threads, .least = 1, .most = MOST_THREADS},
    {"engine", 0, "NAME", "auto (compile hot kernels), interp or jit (compile all)", .text = &engine,
     .choices = "auto interp jit"},
    {"stats", .help = "print what each kernel has cost, as each process exits", .flag = &statistics},
    {"timeout", 0, "SECONDS", "stop the command after this long, and exit with 124",
     .count = &timeout_seconds, .least = 1, .most = UINT32_MAX},
    {0},
};

static void check_choice(const struct mg_job *job, const char *variable, const char *what,
                         const char *(*select)(const char *))
{
    const char *choice = mg_launch_setting(job, variable);
    if (!choice)
        choice = getenv(variable);
    const char *refusal = select(choice);
    if (refusal)
        mg_cli_misuse("cannot use %s '%s': %s", what, choice, refusal);
}

static void check_port(const struct mg_job *job)
{
    const char *text = mg_launch_setting(job, "MASTER_PORT");
    uint32_t port;
    struct mg_error error;
    if (text && !mg_ports_read(text, &port, &error))
        mg_cli_misuse("%s", error.text);
}

static void log_counters(const char *path)
{
    json_auto_t *counters = mg_performance_read(path, &(struct mg_error){0});
    if (counters)
        mg_performance_log(counters);
    mg_log("the counters are in %s", path);
}

int mg_cli_run_workload(struct mg_job *job)
{
    for (size_t i = 0; i < settings.count; i++)
        if (!strchr(settings.items[i], '=') || settings.items[i][0] == '=')
            mg_cli_misuse("--env takes NAME=VALUE, not '%s'", settings.items[i]);
    if (threads)
        mg_words_add(&settings, "MORGANA_THREADS=%u", threads);
    if (engine)
        mg_words_add(&settings, "MORGANA_ENGINE=%s", engine);
    if (statistics)
        mg_words_add(&settings, "MORGANA_STATS=1");
    mg_cli_apply_debugging(job, &settings);
    job->clear_environment = clear_environment;
    job->working_directory = working_directory;
    job->timeout_seconds = timeout_seconds;
    if (job->counters_path && mg_launch_has_weak_memory(job))
        mg_cli_misuse("--counters cannot be used with --weak-memory, which makes waves repeat their waits");
    check_port(job);
    check_choice(job, "MORGANA_SIMD", "MORGANA_SIMD", mg_wave_select_backend);
    check_choice(job, "MORGANA_ENGINE", engine ? "--engine" : "MORGANA_ENGINE", mg_jit_select_engine);
    mg_cli_apply_gdb(job);
    mg_log_verbose("kernels run on the %s back end", mg_wave_backend_name());

    MG_AUTO_FREE struct mg_outcome *outcome = mg_alloc(sizeof *outcome);
    mg_launch_run(job, outcome);
    mg_suppressions_free(&job->suppressions);
    if (mg_cli_wants_json()) {
        /* On stderr, because stdout is the workload's. */
        json_t *report = mg_launch_describe(job, outcome);
        if (outcome->ending == MG_ENDING_ERROR)
            json_object_set(report, "error", json_object_get(report, "reason"));
        mg_json_log(report);
        return outcome->status;
    }
    if (*outcome->counters)
        log_counters(outcome->counters);
    if (*outcome->record)
        mg_log("the record is in %s", outcome->record);
    if (*outcome->trace)
        mg_log("the trace is in %s", outcome->trace);
    if (*outcome->reason.text && !outcome->self_evident)
        mg_log("%s", outcome->reason.text);
    return outcome->status;
}
