/* What `morgana report` makes of a timeline. */
#pragma once

#include "timeline/timeline.h"

/* The sums by name, each list with the longest first: `kernels`, `copies` and `collectives`. */
json_t *mg_report_totals(const struct mg_timeline *timeline);

/* One HTML file that needs no other. */
bool mg_report_write_page(const struct mg_timeline *timeline, const char *path, struct mg_error *error);

/* The kernels' totals as CSV. */
bool mg_report_write_table(const struct mg_timeline *timeline, const char *path, struct mg_error *error);
