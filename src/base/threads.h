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

/* How many cores the calling thread may run on. */
unsigned mg_threads_core_count(void);

/* For each turn of a spin. On one core, as mpirun and Slurm often give a rank, the thread that it waits for
 * can run only if it yields. */
void mg_threads_relax(void);

/* Returns once each other thread of this process that was ready to run has gone to sleep, ended, or had a
 * turn on a core, as it would have at once on a machine with cores to spare. Gives up after two seconds. */
void mg_threads_let_others_run(uint64_t turn_ns);
