/* KFD's buffers, as the driver's other parts see them. */
#pragma once

#include "driver/backing.h"

/* Takes a reference to the block behind a handle. Returns NULL for a bad handle or the program's own
 * memory. Needs the process's lock. */
struct mg_backing *mg_buffers_hold(struct mg_process *process, uint64_t handle);

/* What KFD reports as free on a GPU, given the reply to MG_REQUEST_USAGE. */
uint64_t mg_buffers_available(const struct mg_profile *profile, const struct mg_message *usage);
