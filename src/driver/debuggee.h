/* The driver inside a process that may be debugged: its thread that answers a debugger. */
#pragma once

#include "driver/process.h"

/* Call it when the process opens KFD, before any other thread of morgana's starts. If a debugger already
 * waits for the process, it has attached on return. */
void mg_debuggee_listen(struct mg_process *process);

/* For the child of a fork. */
void mg_debuggee_forget(const struct mg_process *inherited);
