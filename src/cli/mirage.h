/* Command lines that were written for AMD's mirage. */
#pragma once

#include "cli/cli.h"

/* The options of its `run` that morgana has no other use for. */
extern const struct mg_option mg_cli_mirage_options[];

/* Checks those that were given, and returns whether they ask for a daemon. */
bool mg_cli_read_mirage_options(void);

/* The whole command, when it is started under that name. */
int mg_cli_as_mirage(char **arguments);
