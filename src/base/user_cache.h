/* The directories in $XDG_CACHE_HOME/morgana that hold what can be made again. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Makes the directory `name` there, and returns its path. NULL if it cannot be made, or if anyone but this
 * user could write to it. Release with free. */
char *mg_user_cache_make(const char *name, struct mg_error *error);

/* Removes files that have not been modified for a month, and then the oldest until `most_bytes` are left. */
void mg_user_cache_trim(const char *name, uint64_t most_bytes);
