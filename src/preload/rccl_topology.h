/* Gets past a guard in some builds of RCCL, Debian's among them, that refuses gfx950 for a flaw in caches
 * which the emulated GPU does not have. RCCL looks for a topology at a fixed path unless NCCL_TOPO_FILE
 * names one. Where there is none, such a build is given one that calls the GPUs gfx942. */
#pragma once

#include <stdio.h>

/* For a path that does not exist. Returns NULL, with errno unchanged, unless all of the above holds. */
FILE *mg_rccl_topology_open(const char *path, const void *caller);
