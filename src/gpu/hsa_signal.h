/* HSA signals, as the command processor changes them. A handle is the GPU address of the signal. */
#pragma once

#include <stdint.h>

#include "gpu/worker.h"

int64_t mg_signal_load(struct mg_worker *worker, uint64_t handle);

/* The same for a packet that waits on it, which calls the second once it is satisfied. */
int64_t mg_signal_poll(struct mg_worker *worker, uint64_t handle);
void mg_signal_end_wait(struct mg_worker *worker, uint64_t handle);

/* Both wake the signal's waiters. */
void mg_signal_store(struct mg_worker *worker, uint64_t handle, int64_t value);
void mg_signal_decrement(struct mg_worker *worker, uint64_t handle);

void mg_signal_stamp(struct mg_worker *worker, uint64_t handle, uint64_t start_ticks, uint64_t end_ticks);
