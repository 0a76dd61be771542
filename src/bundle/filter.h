/* Reads a compressed offload bundle as a stream, so that one target's code can be had without holding
 * that of all the others. */
#pragma once

#include "bundle/targets.h"

/* Lists the bundle's targets. Unless `output` is -1, also writes there a plain bundle of the code objects
 * that suit `target`. */
bool mg_bundle_filter(const struct mg_packed_bundle *packed, const char *target, int output,
                      struct mg_bundle_targets *targets, struct mg_error *error);
