/* What the other hooks need to know of those on hipMallocAsync. */
#pragma once

#include <stdbool.h>

/* Whether the thread is inside hipMallocAsync, whose pool may grow by far more than it hands out. */
bool mg_pools_is_allocating(void);
