/* From a host address back to the GPU's, for telling whose fault a crash is. */
#pragma once

#include "wave/space.h"

/* Whether the space that `tlb` has entered maps that host byte, and at which GPU address. It is for the
 * handler of a fault on the thread of `tlb`. */
bool mg_space_find_by_host(const struct mg_tlb *tlb, const void *host, uint64_t *address);
