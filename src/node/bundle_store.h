/* Where unpacked fat binaries are kept: $XDG_CACHE_HOME/morgana/bundles. Nothing here decompresses. */
#pragma once

#include "isa/bundle.h"

#define MG_BUNDLE_STORE "bundles" /* Its name among the user's caches. */

/* Returns the directory, locked against all other processes and threads until it is closed, or -1. */
int mg_bundle_store_lock(struct mg_error *error);

/* Release with free. */
char *mg_bundle_store_name(const struct mg_packed_bundle *packed, const char *target);

/* Returns -1 for an entry that is missing or cut short. */
int mg_bundle_store_open_entry(int directory, const char *name);

/* All three in turn, for a process with no daemon to ask. */
int mg_bundle_store_find(const struct mg_packed_bundle *packed, const char *target);
