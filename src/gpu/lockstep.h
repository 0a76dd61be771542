/* Giving a workgroup to the JIT's lockstep code, and taking it back. */
#pragma once

#include "gpu/workgroup.h"

/* Returns true if that has used the workgroup's turn. Otherwise its waves go on one by one. */
bool mg_workgroup_run_in_lockstep(struct mg_worker *worker, struct mg_group_tally *tally);
