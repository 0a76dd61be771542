/* What the other hooks need to know of those on memory pools. */
#pragma once

#include <stdbool.h>

/* Whether the thread is inside hipMallocAsync, whose pool may grow by far more than it hands out. */
bool mg_pools_is_allocating(void);

/* Whether --check memory follows the blocks of pools, HIP's and PyTorch's. */
bool mg_pools_are_checked(void);
