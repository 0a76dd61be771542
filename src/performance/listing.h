/* A kernel's counts, by instruction, by source line and in all. Private to this module. */
#pragma once

#include "performance/sources.h"

/* Adds the totals, `lines` and `assembly` to `kernel`, from all series of its name. */
void mg_listing_add(json_t *kernel, const struct mg_timeline *timeline,
                    const struct mg_job_series *const *series, size_t count, struct mg_sources *sources);
