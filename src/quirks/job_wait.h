/* Makes a thread that waits for RCCL's own threads sleep longer the longer it has waited.
 *
 * Cause: while a communicator is made or connected, the calling thread looks at a flag and calls usleep(1),
 * again and again. That wakes it 15,000 times a second, on every rank. Versions: RCCL 2.27.
 * Test: test_budget.c (sleeps_of_a_microsecond_grow). */
#pragma once

#include <unistd.h>

/* For RCCL's calls of usleep alone. */
int mg_job_wait_usleep(useconds_t microseconds);
