/* The record of a run: a directory that says what ran, with what, and how it ended. */
#pragma once

#include <time.h>

#include "launch/job.h"

#define MG_RECORD_FINDINGS "findings.json"

struct mg_record {
    const char *directory; /* NULL if the job keeps no record. */
    json_t *setting;       /* The host, the time and the versions. */
};

/* Makes a new directory, and names it in `outcome->record`. `root` is the SDK's, or "" for the host's. */
bool mg_record_create(struct mg_record *record, const struct mg_job *job, const char *root,
                      struct mg_outcome *outcome, struct mg_error *error);

/* Opens the file for one stream of a rank, or of the launcher if `rank` is NULL. Returns -1 on failure. */
int mg_record_open_output(const struct mg_record *record, const struct mg_rank *rank, int stream,
                          struct mg_error *error);

/* A time as a summary gives it: "2026-01-31T23:59:00Z". */
json_t *mg_record_time(time_t when);

/* Writes the manifest and the summaries as things stand. */
bool mg_record_update(struct mg_record *record, const struct mg_job *job, const struct mg_outcome *outcome,
                      struct mg_error *error);
