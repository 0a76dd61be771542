/* Tells from the name of a variable, an option or a field whether its value is a secret. */
#pragma once

#include <stdbool.h>

/* A shorter value, such as "1" or "false", is a secret only under a name that leaves no doubt. */
#define MG_SHORTEST_SECRET 6

bool mg_secrets_is_secret(const char *name, const char *value);
