/* What --help prints. */
#pragma once

#include "cli/cli.h"

/* The first commands to try, in the form of a verb's example. */
extern const char mg_cli_first_steps[];

void mg_cli_print_help(const struct mg_syntax *syntax);
void mg_cli_print_verbs(const char *group, const struct mg_verb *verbs);
