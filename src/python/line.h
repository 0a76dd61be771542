/* The line of the user's Python that led to the call that this thread is in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mg_python_line {
    const char *file, *function;
    uint32_t number;
};

/* NULL in a process or a thread that is not Python's. It is kept for good, and each call on a line has an
 * address of its own. */
const struct mg_python_line *mg_python_current_line(void);

/* Whether a file belongs to Python itself, or to an installed package. */
bool mg_python_is_installed(const char *path);
