/* Where unpacked fat binaries are kept: $XDG_CACHE_HOME/morgana/bundles. Nothing here decompresses. */
#pragma once

#include "isa/bundle.h"

#define MG_BUNDLE_STORE "bundles" /* Its name among the user's caches. */

/* Where the entry is or would be, or NULL if the cache cannot be used. Release with free. */
char *mg_bundle_store_path(const struct mg_packed_bundle *packed, const char *target, struct mg_error *error);

/* Completes a file, open for reading and writing, that will become the entry at `path`. Sets errno. */
bool mg_bundle_store_add_checksum(int file, const char *path);

/* Opens the entry, and returns -1 if it is missing or damaged. Entries appear whole, so it takes no lock. */
int mg_bundle_store_find(const struct mg_packed_bundle *packed, const char *target);
