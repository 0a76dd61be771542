/* The environment of a job's ranks. */
#pragma once

#include "base/text.h"
#include "launch/session.h"

/* Set to 0. Otherwise HIP 7 only returns an error after a GPU fault, unless core dumps happen to be on. */
#define MG_ABORT_ON_FAULT_VARIABLE "HIP_SKIP_ABORT_ON_GPU_ERROR"

/* Changes this process's environment into the one that all ranks share. `library` is libmorgana.so, and
 * `record` the directory of the run's record or NULL. */
bool mg_environment_prepare(const struct mg_job *job, const struct mg_session *session, const char *library,
                            const char *record, struct mg_error *error);

/* What one rank has on top of that, as NAME=VALUE. */
struct mg_words mg_environment_of_rank(const struct mg_job *job, const struct mg_session *session,
                                       const struct mg_rank *rank, const char *record);

/* Sets each NAME=VALUE. */
void mg_environment_apply(char *const *assignments);

/* LD_PRELOAD has no quoting, so a path that would need it gets a link in `directory`. Returns the path to
 * use, or NULL. Release with free. */
char *mg_environment_preload_name(const char *library, const char *directory, struct mg_error *error);
