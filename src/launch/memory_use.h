/* What a run's processes hold of the host's memory, leaving out the pages of files. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct mg_memory_use {
    uint64_t total;
    uint64_t gpu;     /* The touched pages of the nodes' arenas. */
    uint64_t shared;  /* Other shared memory, such as RCCL's in /dev/shm. */
    uint64_t private; /* Of all processes. */
    size_t process_count;
    pid_t largest; /* The process with the most private memory. */
    uint64_t largest_private;
};

struct mg_memory_use mg_memory_use_measure(const pid_t *pids, size_t count);

/* Adds lines, each after a newline, on what holds the memory and on how to need less. */
void mg_memory_use_explain(const struct mg_memory_use *use, char **text);

/* Such as "1.5 GiB". Release with free. */
char *mg_memory_use_size_text(uint64_t bytes);
