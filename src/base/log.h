/* Messages to stderr, each written whole so that ranks and threads do not interleave. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

/* Prints "morgana: ", the message and a newline. Leaves errno as it was. */
void mg_log(const char *format, ...) MG_PRINTF(1);

/* The same, only when MORGANA_VERBOSE is set to something other than 0. */
void mg_log_verbose(const char *format, ...) MG_PRINTF(1);
bool mg_log_is_verbose(void);

/* For states that nothing can recover from, such as no memory for a small record. Exits with 1. */
_Noreturn void mg_log_fatal(const char *format, ...) MG_PRINTF(1);
