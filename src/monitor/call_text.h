/* Calls of RCCL in words. */
#pragma once

#include "link/call.h"

/* "ncclAllReduce" */
const char *mg_call_function(enum mg_operation operation);

/* "ncclAllReduce(count 1024, float32, sum)". Release with free. */
char *mg_call_text(const struct mg_call *call);
