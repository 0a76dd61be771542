/* The calls of RCCL that HIP's graphs hold. A `graph` here is a hipGraph_t or a hipGraphExec_t. */
#pragma once

#include "rccl/calls.h"

/* Adds a call to its capture. Those of one batch become one part. */
void mg_graphs_capture(const struct mg_host_call *made, uint64_t batch);

/* Whether any capture or graph holds a call. */
bool mg_graphs_are_in_use(void);

/* Moves a capture's calls to its graph, which is NULL if the capture failed. */
void mg_graphs_end_capture(uint64_t capture, const void *graph);

void mg_graphs_append(const void *graph, const void *source);
void mg_graphs_forget(const void *graph);

/* The calls that a replay makes, in the order of their capture, or NULL. Release them with free. */
struct mg_host_call *mg_graphs_list(const void *graph, size_t *count);
