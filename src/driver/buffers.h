/* KFD's buffers, as the driver's other parts see them. */
#pragma once

#include "driver/backing.h"

/* Takes a reference to the block behind a handle. Returns NULL for a bad handle or the program's own
 * memory. Needs the process's lock. */
struct mg_backing *mg_buffers_hold(struct mg_process *process, uint64_t handle);
