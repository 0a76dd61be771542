/* The environment of a job's ranks. */
#pragma once

#include "base/text.h"
#include "launch/session.h"

/* Changes this process's environment into the one that all ranks share. `library` is libmorgana.so, and
 * `record` the directory of the run's record or NULL. */
bool mg_environment_prepare(const struct mg_job *job, const struct mg_session *session, const char *library,
                            const char *record, struct mg_error *error);

/* What one rank has on top of that, as NAME=VALUE. */
struct mg_words mg_environment_of_rank(const struct mg_job *job, const struct mg_session *session,
                                       const struct mg_rank *rank, const char *record);

/* Sets each NAME=VALUE. */
void mg_environment_apply(char *const *assignments);

/* libmorgana.so, found from the place of this executable, or NULL. Release with free. */
char *mg_environment_find_library(struct mg_error *error);
