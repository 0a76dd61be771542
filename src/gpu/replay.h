/* Recovering the registers of a wave that has faulted in compiled code. */
#pragma once

#include "gpu/worker.h"

/* For the worker's incident, outside mg_worker_run. Returns whether the wave's registers and its workgroup's
 * LDS are now as the interpreter would have left them. */
bool mg_replay_make_exact(struct mg_worker *worker);
