/* morgana suite: runs the build steps and the tests of a CI job, and reports on them. */
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "cli/cli.h"
#include "launch/installation.h"
#include "launch/outside.h"
#include "launch/process.h"
#include "launch/suite_directory.h"
#include "json/json.h"

struct job {
    struct mg_suite suite;
    struct mg_suite_claim claim;
    const char *junit;
    bool non_gating;
};

static bool all_passed(const struct mg_suite_phase *phase)
{
    return mg_suite_count(phase, MG_VERDICT_PASSED) == phase->count;
}

static void show_failed_build(const struct job *job)
{
    const struct mg_suite_phase *build = &job->suite.build;
    const struct mg_suite_step *step = &build->steps[mg_suite_count(build, MG_VERDICT_PASSED)];
    for (int i = 0; i < 2; i++) {
        MG_AUTO_FREE char *path =
            mg_suite_log_path(build->name, job->claim.directory, job->claim.label, STDOUT_FILENO + i);
        if (step->output[i])
            fprintf(stderr, "----- the end of %s -----\n%s", path, step->output[i]);
    }
    mg_log("the build failed, so the tests were skipped");
}

/* Lists the tests that did not pass on stdout, at the end of the test log, and in `tests-failed`. */
static bool list_failures(const struct job *job, struct mg_error *error)
{
    const struct mg_suite_phase *tests = &job->suite.test;
    MG_AUTO_FREE char *list =
        mg_text_format("=== FAILED / SKIPPED RUNS (%zu of %zu) ===\n",
                       tests->count - mg_suite_count(tests, MG_VERDICT_PASSED), tests->count);
    for (const struct mg_suite_step *test = tests->steps; test < tests->steps + tests->count; test++)
        if (test->verdict != MG_VERDICT_PASSED)
            mg_text_append(&list, "%s: %s (%s)\n", test->name, mg_suite_verdict_name(test->verdict),
                           test->reason);
    if (!mg_cli_wants_json())
        fputs(list, stdout);
    MG_AUTO_FREE char *log_path =
        mg_suite_log_path(tests->name, job->claim.directory, job->claim.label, STDOUT_FILENO);
    FILE *log = fopen(log_path, "ae");
    if (log)
        fprintf(log, "\n%s", list);
    if (!log || fclose(log) != 0)
        return mg_error_set(error, "cannot write %s: %m", log_path);
    return mg_suite_publish_failures(&job->claim, list, error);
}

static json_t *describe_phase(const struct mg_suite_phase *phase)
{
    json_t *steps = json_array();
    for (const struct mg_suite_step *step = phase->steps; step < phase->steps + phase->count; step++) {
        json_t *status = step->verdict == MG_VERDICT_SKIPPED ? json_null() : json_integer(step->status);
        json_array_append_new(steps,
                              json_pack("{s:s, s:s, s:o, s:s?, s:o}", "name", step->name, "outcome",
                                        mg_suite_verdict_name(step->verdict), "exit_status", status, "reason",
                                        step->reason, "seconds", mg_json_seconds(step->nanoseconds)));
    }
    return steps;
}

/* Emptied at once, so that a bad path shows before the tests, and an old report cannot pass for theirs. */
static bool claim_junit(const char *path, struct mg_error *error)
{
    MG_AUTO_FREE char *directory = mg_path_parent(path);
    FILE *file = mg_path_make_directories(directory, 0777, error) ? mg_path_begin_output(path, error) : NULL;
    return file && mg_path_end_output(file, path, error);
}

static int run_job(struct job *job)
{
    const struct mg_suite *suite = &job->suite;
    const char *directory = job->claim.directory, *label = job->claim.label;
    MG_AUTO_FREE char *junit =
        job->junit ? mg_text_format("%s", job->junit) : mg_suite_junit_path(directory, label);
    struct mg_error error;
    int interruption;
    if (!claim_junit(junit, &error) || !mg_suite_run(&job->suite, directory, label, &interruption, &error))
        return mg_cli_fail("%s", error.text);

    bool built = all_passed(&suite->build), passed = all_passed(&suite->test);
    if (!built)
        show_failed_build(job);
    if ((built && !passed && !list_failures(job, &error)) || !mg_suite_write_junit(suite, junit, &error))
        return mg_cli_fail("%s", error.text);

    int status = built && (passed || job->non_gating) ? 0 : MG_EXIT_FAILURE;
    if (interruption)
        status = MG_STATUS_SIGNALED + interruption;
    if (mg_cli_wants_json())
        mg_cli_print_json(json_pack("{s:i, s:o, s:i, s:o, s:o, s:o}", "version", MG_RESULT_VERSION, "name",
                                    mg_json_text(suite->name), "exit_status", status, "junit",
                                    mg_json_text(junit), "build", describe_phase(&suite->build), "tests",
                                    describe_phase(&suite->test)));
    else if (passed)
        printf("All %zu test(s) passed.\n", suite->test.count);
    return status;
}

int mg_cli_suite(char **arguments)
{
    struct job job = {0};
    const char *directory = getenv("SLURM_SUBMIT_DIR"), *id = getenv("SLURM_JOB_ID");
    const struct mg_option options[] = {
        {"output-dir", 0, "DIR", "where the logs go (default: Slurm's submit directory, or here)",
         .text = &directory},
        {"junit", 0, "FILE", "where the JUnit XML goes (default: DIR/junit-ID.xml)", .text = &job.junit},
        {"non-gating", .help = "exit with 0 even if tests fail", .flag = &job.non_gating},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "suite",
        .operands = "FILE.json",
        .summary = "Runs the build steps and then the tests that a file lists, on emulated GPUs.",
        .example = "morgana suite ci/gpu-tests.json --output-dir logs",
        .options = options,
    };
    const char *file = mg_cli_parse_one(&syntax, arguments);
    job.claim.directory = directory && *directory ? directory : ".";
    if (!mg_text_to_number(id, &(uint32_t){0}))
        id = "local";

    struct mg_error error;
    struct mg_outside_task task;
    if (mg_outside_find_task(&task, &error) && task.launcher)
        mg_cli_misuse("a suite starts its own ranks: run it once, not under %s", task.launcher);
    MG_AUTO_FREE char *morgana = mg_installation_find_command(&error);
    if (!morgana)
        return mg_cli_fail("%s", error.text);
    if (!mg_suite_load(file, morgana, &job.suite, &error))
        mg_cli_misuse("%s", error.text);
    int status = mg_suite_claim(&job.claim, &job.suite, file, id, &error) ? run_job(&job)
                                                                          : mg_cli_fail("%s", error.text);
    mg_suite_release(&job.claim);
    mg_suite_free(&job.suite);
    return status;
}
