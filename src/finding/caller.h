/* Who made a call: its return address, and in a Python program the user's line. Both fit one opaque pointer,
 * which is the same for the same caller and stays valid for good. */
#pragma once

#include "python/line.h"

/* Call it on the thread that makes the call. */
const void *mg_caller_find(const void *return_address);

const void *mg_caller_return_address(const void *caller);

/* Or NULL. */
const struct mg_python_line *mg_caller_python_line(const void *caller);
