/* Putting one rank of a job under gdb. */
#pragma once

#include "base/text.h"
#include "launch/job.h"

static inline bool mg_gdb_debugs(const struct mg_job *job, const struct mg_rank *rank)
{
    return job->gdb.program && rank && rank->rank == job->gdb.rank;
}

/* Whether gdb reads its commands from the terminal. */
static inline bool mg_gdb_is_interactive(const struct mg_job *job)
{
    return job->gdb.program && !job->gdb.commands;
}

/* The words that go before the rank's own. For a process that gdb attaches to, they are all. */
struct mg_words mg_gdb_command(const struct mg_job *job, const char *ranks_program);
