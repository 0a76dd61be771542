/* Turns --check, --inject and their kin into a job's settings. */
#include "cli/debugging.h"

#include "base/log.h"
#include "check/settings.h"
#include "gpu/gpu.h"
#include "inject/inject.h"
#include "wave/weak_memory.h"

#define NOT_GIVEN UINT32_MAX

static struct mg_words checks, checked_kernels, injections, suppression_files;
static const char *seed;
static bool weak_memory;
static uint32_t hang_seconds, error_status = NOT_GIVEN;

const struct mg_option mg_cli_debugging_options[] = {
    {"check", 0, "LIST", "look for mistakes: collectives, memory, race, wait, or all", .list = &checks,
     .choices = "collectives memory race wait all"},
    {"check-kernels", 0, "NAME", "check only these kernels, and run the others at full speed (repeatable)",
     .list = &checked_kernels},
    {"suppressions", 0, "FILE", "silence the findings that this file lists (repeatable)",
     .list = &suppression_files},
    {"error-exitcode", 0, "N", "exit with N after any finding (default: 1, after those of a check)",
     .count = &error_status, .most = UINT8_MAX},
    {"hang-timeout", 0, "SECONDS", "stop a run that has hung for this long, and exit with 124",
     .count = &hang_seconds, .least = 1, .most = UINT32_MAX},
    {"schedule-seed", 0, "N", "shuffle the order of workgroups and waves", .text = &seed},
    {"weak-memory", 0, NULL, "let loads return stale data, and hold stores back until they are released",
     .flag = &weak_memory},
    {"inject", 0, "WHAT", "cause a failure, such as kill,rank=1,launch=5 (repeatable)", .list = &injections},
    {0},
};

static void add_setting(struct mg_words *settings, const char *variable, const struct mg_words *values,
                        const char *separator)
{
    MG_AUTO_FREE char *joined = NULL;
    for (size_t i = 0; i < values->count; i++)
        mg_text_append(&joined, "%s%s", i ? separator : "", values->items[i]);
    if (joined)
        mg_words_add(settings, "%s=%s", variable, joined);
}

static void check_settings(const struct mg_job *job)
{
    struct mg_error error;
    unsigned chosen;
    if (!mg_check_parse(mg_launch_variable(job, MG_CHECK_VARIABLE), &chosen, &error))
        mg_cli_misuse("%s: %s", checks.count ? "--check" : MG_CHECK_VARIABLE, error.text);
    if (checked_kernels.count && !(chosen & MG_CHECKS_OF_WAVES))
        mg_cli_misuse("--check-kernels needs --check with memory, race, wait or all");
    if (chosen & MG_CHECK_COLLECTIVES && job->join)
        mg_log("collectives are not checked: this morgana does not see the job's other ranks");

    struct mg_injections parsed;
    const char *origin = injections.count ? "--inject" : MG_INJECT_VARIABLE;
    if (!mg_inject_parse(mg_launch_variable(job, MG_INJECT_VARIABLE), &parsed, &error))
        mg_cli_misuse("%s: %s", origin, error.text);

    uint32_t number;
    const char *text = mg_launch_variable(job, MG_SCHEDULE_SEED_VARIABLE);
    if (text && *text && !mg_text_to_number(text, &number))
        mg_cli_misuse("%s takes a number from 0 to %u, not '%s'",
                      seed ? "--schedule-seed" : MG_SCHEDULE_SEED_VARIABLE, UINT32_MAX, text);
}

static void read_suppressions(struct mg_job *job)
{
    struct mg_error error;
    const char *inherited = mg_launch_variable(job, MG_SUPPRESSIONS_VARIABLE);
    if (inherited && *inherited && !mg_suppressions_read(&job->suppressions, inherited, &error))
        mg_cli_misuse(MG_SUPPRESSIONS_VARIABLE ": %s", error.text);
    for (size_t i = 0; i < suppression_files.count; i++)
        if (!mg_suppressions_read(&job->suppressions, suppression_files.items[i], &error))
            mg_cli_misuse("--suppressions: %s", error.text);
}

void mg_cli_apply_debugging(struct mg_job *job, struct mg_words *settings)
{
    add_setting(settings, MG_CHECK_VARIABLE, &checks, ",");
    add_setting(settings, MG_CHECK_KERNELS_VARIABLE, &checked_kernels, ";");
    add_setting(settings, MG_INJECT_VARIABLE, &injections, ";");
    if (seed)
        mg_words_add(settings, MG_SCHEDULE_SEED_VARIABLE "=%s", seed);
    if (weak_memory)
        mg_words_add(settings, MG_WEAK_MEMORY_VARIABLE "=1");
    job->settings = settings->items;
    job->hang_seconds = hang_seconds;
    job->error_status = error_status == NOT_GIVEN ? -1 : (int)error_status;
    check_settings(job);
    read_suppressions(job);
}
