/* What the cache remembers of code that is not compiled yet: the time that it has cost, and its C. */
#pragma once

#include "base/text.h"
#include "jit/cache.h"

/* Adds to the time that all ranks and runs have spent interpreting an entry's code, and returns the sum in
 * nanoseconds. It is 0 if the cache cannot be used. */
uint64_t mg_jit_backlog_add_time(struct mg_jit_key key, uint64_t nanoseconds);

/* Leaves the C of an entry for the next run of this program, in case this one does not get to it. */
void mg_jit_backlog_add(struct mg_jit_key key, const char *source);

/* The C that runs of this program have left, if it is for this morgana, compiler and back end. */
struct mg_words mg_jit_backlog_read(const char *backend);

/* For an entry that was compiled, or that cannot be. */
void mg_jit_backlog_remove(struct mg_jit_key key);
