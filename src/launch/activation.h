/* Gives this process's environment an emulated GPU, and takes it away again, for a shell to copy.
 * What is needed to undo a change is kept in variables whose names start with _MORGANA_. */
#pragma once

#include "node/directory.h"

/* `venv` may be NULL. */
bool mg_activation_apply(const struct mg_node_config *node, const char *venv, struct mg_error *error);

/* Leaves alone what the user has changed since. */
void mg_activation_undo(void);

/* Finds a virtual environment: `given`, else the active one, else the first .venv* here.
 * Leaves NULL if there is none, and fails only if `given` is not one. Release with free. */
bool mg_activation_find_venv(const char *given, char **venv, struct mg_error *error);
