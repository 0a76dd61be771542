/* Warns when a process has two HIP runtimes, which corrupt each other's memory. */
#pragma once

/* Warns once. Costs little unless a library has been loaded since the last call. */
void mg_hip_check_single_runtime(void);
