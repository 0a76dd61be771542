/* What `run` and `exec` share: the options that surround a command, and the report of its end. */
#pragma once

#include "cli/cli.h"
#include "launch/job.h"

extern const struct mg_option mg_cli_workload_options[];

/* Completes the job from those options, runs it, and returns the exit status. */
int mg_cli_run_workload(struct mg_job *job);
