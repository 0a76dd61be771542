/* The engine behind an SDMA queue. */
#pragma once

#include <stdbool.h>

#include "gpu/worker.h"

/* Runs packets until one has to wait or the worker's budget is spent. Returns whether anything happened. */
bool mg_sdma_process(struct mg_worker *worker);
