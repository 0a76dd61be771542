/* A suite: build steps, and then tests, each of which is one `morgana run`. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

enum mg_verdict {
    MG_VERDICT_SKIPPED, /* It did not run. */
    MG_VERDICT_PASSED,
    MG_VERDICT_FAILED,
    MG_VERDICT_TIMED_OUT,
    MG_VERDICT_MISSING,
};

struct mg_suite_step {
    char *name;
    struct mg_words command; /* All of it, from the morgana or the srun that starts it. */
    uint32_t timeout_seconds;

    enum mg_verdict verdict;
    int status;
    char *reason; /* NULL if it passed. */
    uint64_t nanoseconds;
    char *output[2]; /* The end of its stdout and its stderr, unless it passed. */
};

struct mg_suite_phase {
    const char *name; /* "build" or "test" */
    struct mg_suite_step *steps;
    size_t count;
};

struct mg_suite {
    char *name;
    struct mg_suite_phase build, test;
};

/* `morgana` is the path of the executable that is to run the steps. */
bool mg_suite_load(const char *path, const char *morgana, struct mg_suite *suite, struct mg_error *error);
void mg_suite_free(struct mg_suite *suite);

/* Runs the steps, with their output in `directory`/{build,test}-`id`.{out,err} and a line for each on
 * stderr. It stops at a failed build step, or at a signal, whose number it leaves in `interruption`. */
bool mg_suite_run(struct mg_suite *suite, const char *directory, const char *id, int *interruption,
                  struct mg_error *error);

/* The log of one stream of a phase. Release with free. */
char *mg_suite_log_path(const char *phase, const char *directory, const char *id, int stream);

const char *mg_suite_verdict_name(enum mg_verdict verdict);
size_t mg_suite_count(const struct mg_suite_phase *phase, enum mg_verdict verdict);

bool mg_suite_write_junit(const struct mg_suite *suite, const char *path, struct mg_error *error);
