/* The thread that stands for all of a process's NICs, and the lock on all that they have.
 *
 * A doorbell is plain memory, so the thread polls, less often the longer nothing has happened. */
#pragma once

#include "nic/objects.h"

/* It comes before the driver's lock on the process. All below need it. */
void mg_engine_lock(void);
void mg_engine_unlock(void);

/* Joins the fabric and starts the thread, unless that has been done. Sets errno if it fails. */
bool mg_engine_start(void);

/* Does now, on this thread, what hardware would have done by now. Call it before anything is taken away. */
void mg_engine_catch_up(void);

/* Returns 0 or an errno. */
int mg_engine_create_doorbell_page(struct mg_context *context, struct mg_doorbell_page **page);

/* A busy queue pair is visited in each round, until it has nothing left to do. */
void mg_engine_set_busy(struct mg_queue_pair *queue_pair, bool is_busy);

/* It changes whenever a request gets further. */
uint64_t mg_engine_progress(void);

int32_t mg_engine_rank(void);
