/* The host's cores, and giving way to other threads that want them. */
#pragma once

#include <stdint.h>

/* How many cores the calling thread may run on, or fewer if a cgroup's quota pays for fewer. */
unsigned mg_cores_count(void);

/* For each turn of a spin. On one core, as mpirun and Slurm often give a rank, the thread that it waits for
 * can run only if it yields. */
void mg_cores_relax(void);

/* Returns once each other thread of this process that was ready to run has gone to sleep, ended, or had a
 * turn on a core, as it would have at once on a machine with cores to spare. Gives up after about 2 s. */
void mg_cores_let_others_run(uint64_t turn_ns);
