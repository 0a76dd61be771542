/* The source lines of counted instructions. Private to this module. */
#pragma once

#include <time.h>

#include "monitor/symbolizer.h"
#include "performance/launches.h"

/* A zeroed one is ready. */
struct mg_sources {
    uint64_t image; /* That the symbolizer has, or 0. */
    int file;
    time_t ran_at; /* When that was copied. */
    struct mg_symbolizer symbolizer;
    json_t *texts; /* By path, the lines of each file that has been read. */
};

/* An object with `file` and `line`, or NULL. `offset` is from the kernel's entry. */
json_t *mg_sources_find(struct mg_sources *sources, const struct mg_timeline *timeline,
                        const struct mg_job_series *series, int64_t offset);

/* The text of that line, which stays its own, or NULL if its file is gone or has changed since the code ran.
 */
json_t *mg_sources_text(struct mg_sources *sources, const json_t *place);

void mg_sources_free(struct mg_sources *sources);
