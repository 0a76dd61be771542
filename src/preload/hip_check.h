/* Warns when a process has two HIP runtimes, which corrupt each other's memory. */
#pragma once

#include <stdbool.h>

/* Warns once. Costs little unless a library has been loaded since the last call. */
void mg_hip_check_single_runtime(void);

bool mg_hip_check_found_two_runtimes(void);
