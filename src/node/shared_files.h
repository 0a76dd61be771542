/* The list of the files that a node's processes have made in /dev/shm, which would outlive a killed one. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define MG_SHARED_DIRECTORY "/dev/shm"

/* Makes the empty list. A node without one, such as that of `morgana env`, keeps track of nothing. */
bool mg_shared_files_begin(const char *node_directory, struct mg_error *error);

/* `name` is that of a file in /dev/shm. */
void mg_shared_files_add(const char *node_directory, const char *name);

/* Removes the files that are still there. Call it when the processes have ended. */
void mg_shared_files_remove(const char *node_directory);
