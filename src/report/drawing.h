/* A timeline as the page draws it: thinned, if need be, to what a browser can hold. Private to this module.
 */
#pragma once

#include "timeline/timeline.h"

/* Returns `labels`, `groups`, `tracks`, `arrows`, `gauges`, `merged_below_ns` and `end`. A slice is the array
 * [id, start, duration, label, details], and the label is -1 for several that are merged. */
json_t *mg_report_drawing(const struct mg_timeline *timeline);
