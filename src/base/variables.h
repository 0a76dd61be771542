/* Environment variables, for morgana's own threads inside a program. getenv can crash there, since the
 * program may add a variable at any time, which frees the list. */
#pragma once

#include <stdbool.h>

/* Call it once, on a thread of the program's, before starting any. Later changes are not seen. */
void mg_variables_freeze(void);

const char *mg_variables_get(const char *name);

/* Set, and neither empty nor "0". */
bool mg_variables_value_is_on(const char *value);
bool mg_variables_is_on(const char *name);
