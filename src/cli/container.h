/* The options that move a run into a container. */
#pragma once

#include "cli/cli.h"
#include "launch/job.h"

extern const struct mg_option mg_cli_container_options[];

bool mg_cli_wants_container(void);

/* Has a morgana in the container repeat this command line, less those options. Returns the exit status. */
int mg_cli_run_in_container(const struct mg_job *job);
