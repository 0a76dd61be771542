/* Gets past RCCL's refusal of gfx950, by giving it a topology that calls the GPUs gfx942. RCCL looks for one
 * at a fixed path, unless NCCL_TOPO_FILE names another.
 *
 * Cause: RCCL refuses gfx950 if it was built without HIP_HOST_UNCACHED_MEMORY, because of caches that the
 * emulated GPU does not have. It has them under --weak-memory, where such a build hangs between nodes, so
 * the host's memory that is mapped from then on is uncached, as on gfx942.
 * Versions: Debian's 2.27.7. The guard is still in 2.30.4, for builds without that flag.
 * Tests: test_quirks.py (test_the_users_rccl_topology_is_not_replaced), and each run of RCCL on mi350x. */
#pragma once

#include <stdio.h>

#include "node/directory.h"

bool mg_rccl_topology_is_default_path(const char *path);

/* For when that path does not exist. Returns NULL unless the library that asks would refuse the node's GPUs.
 */
FILE *mg_rccl_topology_open(const char *library, const struct mg_node_config *config);

bool mg_rccl_topology_is_given(void);
