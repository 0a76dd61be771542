/* The limit of `--timeout`, which leaves out the time for which a run is paused, as by Ctrl-Z. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A zeroed one is never reached. */
struct mg_time_limit {
    uint64_t allowed_ms, used_ms, updated_at;
    pid_t watched;
};

/* The run is paused while the process `watched` or this one is stopped. Blocks SIGCONT, to learn of the
 * latter. */
struct mg_time_limit mg_time_limit_start(uint32_t seconds, pid_t watched);

/* Counts the time since the last call. */
void mg_time_limit_update(struct mg_time_limit *limit);

bool mg_time_limit_is_reached(const struct mg_time_limit *limit);

/* The milliseconds until the next update is due, or -1 for never. */
int mg_time_limit_wait(const struct mg_time_limit *limit);
