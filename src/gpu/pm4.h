/* PM4 commands, the compute command processor's own language: in a queue of their own, or in the buffers
 * that an AQL queue's vendor packets name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "gpu/worker.h"

/* Runs a PM4 queue until a command has to wait or the budget is spent. Returns whether anything happened. */
bool mg_pm4_process(struct mg_worker *worker);

/* Runs the buffer that an INDIRECT_BUFFER command names. Returns false until that has ended, and must then
 * be called again with the same command. */
bool mg_pm4_run_indirect(struct mg_worker *worker, const uint32_t command[4]);
