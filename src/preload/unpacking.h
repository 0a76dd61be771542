/* Compressed offload bundles, which this library leaves to the daemon because it links no decompressor. */
#pragma once

#include "bundle/targets.h"
#include "preload/library.h"

/* The targets of the compressed bundle at that place. Returns false if no daemon can tell. */
bool mg_unpacking_list_targets(const struct mg_library_place *place, struct mg_bundle_targets *targets);

/* The bundle's unpacked copy from the cache, cut down to the node's target and if it is large to outlines, or
 * NULL. It stays for good: HIP may still read it after the library is unloaded. */
const void *mg_unpacking_load(const struct mg_library_place *place, const struct mg_packed_bundle *packed);
