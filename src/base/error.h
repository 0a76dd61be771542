/* The reason for a failure, carried to whoever decides how to show it. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

struct mg_error {
    char text[1024];
};

/* Sets the text, keeps errno, and returns false so that a caller can `return mg_error_set(...)`. */
bool mg_error_set(struct mg_error *error, const char *format, ...) MG_PRINTF(2);
