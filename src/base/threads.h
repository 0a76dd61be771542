/* Threads and processes as /proc shows them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct mg_thread_status {
    char name[16];
    char state; /* A letter of proc(5). */
    pid_t parent, group;
    uint32_t threads;
    uint64_t minor_faults, ticks;
};

/* The caller frees the ids. A process that has gone has none. */
pid_t *mg_threads_list(pid_t process, size_t *count);

/* The text of one of a thread's files, or NULL. */
char *mg_threads_read_file(pid_t process, pid_t thread, const char *name);

/* Returns false if the thread has gone. */
bool mg_threads_read_status(pid_t process, pid_t thread, struct mg_thread_status *status);
