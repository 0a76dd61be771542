/* The options that look for a program's mistakes, or provoke them. */
#pragma once

#include "cli/cli.h"
#include "launch/job.h"

extern const struct mg_option mg_cli_debugging_options[];

/* Checks them, adds what the ranks need to `settings`, and makes those the job's. */
void mg_cli_apply_debugging(struct mg_job *job, struct mg_words *settings);
