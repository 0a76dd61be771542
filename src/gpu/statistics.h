/* What each kernel has cost, for `--stats`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mg_kernel_cost {
    uint64_t launches, instructions, interpreted, nanoseconds;
};

/* Returns whether MORGANA_STATS asks for them. The table is then printed when the process exits. */
bool mg_statistics_configure(const char *prefix);

void mg_statistics_add(const char *kernel, struct mg_kernel_cost cost);
