/* A suspended queue's waves in its context-save area, where debuggers read and change them. Both functions
 * need the pool's lock. */
#pragma once

#include "gpu/debug.h"
#include "gpu/worker.h"

/* Of the worker's queue. Returns false if the area cannot be written. */
bool mg_context_save(struct mg_worker *worker, const struct mg_debug_area *area);

void mg_context_restore(struct mg_queue *queue);
