/* The driver inside a debugger. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "node/directory.h"

/* Whether this program has AMD's debugger library, and no runtime that would use a GPU itself. */
bool mg_debugger_is_this_process(void);

/* Call it before PTRACE_ATTACH. Returns false for a thread of morgana's, which must be left running. */
bool mg_debugger_may_attach(pid_t thread);

/* DBG_TRAP, with the caller's own argument. It returns as an ioctl's handler does. */
int mg_debugger_ioctl(const struct mg_node_config *config, void *argument);
