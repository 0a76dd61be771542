/* What `--counters` tells of a job: its kernels' counts, advice, and the times that real GPUs would take.
 * docs/counters.md describes the document. */
#pragma once

#include <stdio.h>

#include "timeline/timeline.h"

#define MG_PERFORMANCE_VERSION 1

/* It has no kernels if the job did not count. */
json_t *mg_performance_describe(const struct mg_timeline *timeline);

/* Fails unless the job ran with counters. */
bool mg_performance_check_counted(const struct mg_timeline *timeline, struct mg_error *error);

bool mg_performance_write(const struct mg_timeline *timeline, const char *path, struct mg_error *error);

/* The job on real GPUs, in the Trace Event Format. */
bool mg_performance_write_trace(const struct mg_timeline *timeline, const char *path, struct mg_error *error);

/* Reads such a document from its file, or makes it from a record. NULL on failure. */
json_t *mg_performance_read(const char *path, struct mg_error *error);

/* The table for the end of a run. */
void mg_performance_log(const json_t *document);

/* Lists the counts that differ: each change has `kernel`, `field`, `old`, `new` and `regression`. One is a
 * regression if it has grown by more than `tolerance`, a fraction. NULL if the two cannot be compared. */
json_t *mg_performance_compare(const json_t *old, const json_t *new, double tolerance,
                               struct mg_error *error);
