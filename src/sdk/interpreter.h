/* A virtual environment that was made from the host's /usr/bin/python3 would get the SDK's, which is of
 * another version. Private to this module. */
#pragma once

#include "sdk/step.h"

/* The name, such as "python3.11", of the interpreter that it would not get, or NULL. Release with free. */
char *mg_sdk_missing_interpreter(const char *venv, const char *root);

/* Links the host's interpreter into the draft, if it has none of that name, and makes the environment ask for
 * it by that name. */
bool mg_sdk_add_interpreter(const struct mg_sdk_draft *draft, const char *venv, const char *name);
