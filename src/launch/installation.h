/* The parts of this morgana. Each is found from the place of the executable, so an installation can move.
 * All return a real path, to be released with free, or NULL. */
#pragma once

#include "base/error.h"

#define MG_LIBRARY_NAME "libmorgana.so"

char *mg_installation_find_command(struct mg_error *error);
char *mg_installation_find_library(struct mg_error *error);
char *mg_installation_find_examples(struct mg_error *error);
