/* The area where a GPU saves a compute queue's waves when it switches queues. The emulated GPU writes
 * nothing there, but the runtime and the driver each work out its size, and must agree. */
#pragma once

#include "profile/profile.h"

/* Of one XCC. */
struct mg_save_area {
    uint32_t bytes; /* With the control stack. */
    uint32_t control_stack_bytes;
};

struct mg_save_area mg_save_area_of(const struct mg_profile *profile);

/* Returns 0, or logs both sizes and returns EINVAL. */
int mg_save_area_check(const struct mg_profile *profile, uint32_t bytes, uint32_t control_stack_bytes);
