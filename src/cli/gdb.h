/* --gdb and its kin, for `run` and `exec`. */
#pragma once

#include "cli/cli.h"
#include "launch/job.h"

extern const struct mg_option mg_cli_gdb_options[];

bool mg_cli_wants_gdb(void);
uint32_t mg_cli_gdb_rank(void);

/* Fills in the job's `gdb`, after building one if the SDK has none. Ends the process on a failure. */
void mg_cli_apply_gdb(struct mg_job *job);
