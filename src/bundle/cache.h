/* Fills the user's cache of unpacked fat binaries. Without it, every rank would unpack RCCL's 1.2 GB of code
 * for all targets, to keep a tenth. */
#pragma once

#include "isa/bundle.h"

/* Opens a plain bundle of the code objects that suit `target`, having first unpacked it if the cache lacks
 * it or has it damaged. Returns -1 on failure. */
int mg_bundle_cache_open(const struct mg_packed_bundle *packed, const char *target, struct mg_error *error);
