/* How much memory is left before Linux's OOM killer acts. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mg_memory_room {
    uint64_t limit, free; /* Both count swap. Files' pages are free, since Linux can drop them. */
    bool is_cgroup;       /* The limit is that of a cgroup, and not the host's memory. */
};

/* The tightest of the host's limit and those of this process's cgroup and its ancestors. `root` goes before
 * /proc and /sys. Without /proc/meminfo the room is boundless. */
struct mg_memory_room mg_memory_room_measure(const char *root);

/* The number on the line that starts with `label`, as /proc and cgroups write them, in bytes. 0 if there is
 * none. `text` may be NULL. */
uint64_t mg_memory_room_field(const char *text, const char *label);
