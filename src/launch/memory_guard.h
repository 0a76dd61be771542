/* Notices a run that is about to exhaust the memory. Linux's OOM killer charges GPU memory to no process that
 * has not mapped it, so it might choose one outside the run, and it explains nothing. */
#pragma once

#include "launch/process.h"

#define MG_MEMORY_LIMIT_VARIABLE "MORGANA_MEMORY_LIMIT"

struct mg_memory_guard {
    bool is_on;
    uint64_t own_limit; /* The user's, or 0. */
    uint64_t due_at;    /* In milliseconds. */
};

/* Reads the variable, and fails if that is no size. */
bool mg_memory_guard_start(struct mg_memory_guard *guard, struct mg_error *error);

/* Returns NULL, or why the processes below this one must be stopped. Release with free. */
char *mg_memory_guard_check(struct mg_memory_guard *guard);

/* The milliseconds until the next check is due, or -1 for never. */
int mg_memory_guard_wait(const struct mg_memory_guard *guard);
