/* What each kernel has cost, for `--stats` and MORGANA_LOG_KERNELS. */
#pragma once

struct mg_dispatch;
struct mg_queue;

/* Reads the environment. Call it before any worker starts. The table is printed when the process exits. */
void mg_statistics_configure(void);

/* For a kernel that has ended. */
void mg_statistics_add_kernel(const struct mg_queue *queue, const struct mg_dispatch *dispatch);

/* Prints the table now instead, with the kernels that are still running, for a process that will be killed.
 */
void mg_statistics_print(void);
