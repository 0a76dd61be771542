/* Where a run's events go, and the files that `--trace` and `--counters` make of them. */
#pragma once

#include "launch/job.h"

/* Beside the first of those, a directory gathers a part from each of the job's tasks: its record, or as much
 * of one as a timeline needs. */
struct mg_tracing {
    char *trace, *counters; /* NULL where they are not wanted. */
    char *parts;            /* NULL if neither is. */
    char *directory;        /* For events and findings. NULL if the job keeps no record either. */
    bool is_record;
};

/* Also sets the variable that makes the job's processes keep journals. `record` may be NULL. */
bool mg_tracing_begin(struct mg_tracing *tracing, const struct mg_job *job, const struct mg_outcome *outcome,
                      const char *record, uint64_t start_ns, struct mg_error *error);

/* Writes the files, when the processes have ended and the record is complete. */
bool mg_tracing_finish(const struct mg_tracing *tracing, const struct mg_job *job, struct mg_outcome *outcome,
                       struct mg_error *error);

void mg_tracing_free(struct mg_tracing *tracing);
