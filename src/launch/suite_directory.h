/* The directory that takes a suite's results, and that several suites may share.
 *
 * A suite's files carry the job's ID, and replace those of its own last run. Another suite's files of that
 * name are first renamed to carry that suite's name too, unless it is running: then the newcomer's do. */
#pragma once

#include "launch/suite.h"

struct mg_suite_claim {
    const char *directory;
    char *label; /* What stands for ID in the names of its files. */
    int running; /* A locked descriptor, which tells others that the files are in use. */
};

/* `path` is the suite's file, and `job` the ID. Call mg_suite_release even after a failure. */
bool mg_suite_claim(struct mg_suite_claim *claim, const struct mg_suite *suite, const char *path,
                    const char *job, struct mg_error *error);

/* Adds the suite's list of failed tests to `tests-failed`. */
bool mg_suite_publish_failures(const struct mg_suite_claim *claim, const char *list, struct mg_error *error);

void mg_suite_release(struct mg_suite_claim *claim);

/* The default place of the JUnit report. Release with free. */
char *mg_suite_junit_path(const char *directory, const char *label);
