/* Telling the user and the driver what happened on a queue. */
#pragma once

struct mg_dispatch;
struct mg_queue;
struct mg_worker;

/* Logs the worker's incident, and passes it to the driver. */
void mg_report_incident(const struct mg_worker *worker);

/* Logs a kernel that has ended, if MORGANA_LOG_KERNELS asks for it. */
void mg_report_kernel(const struct mg_queue *queue, const struct mg_dispatch *dispatch);

/* Reads the environment. Call it before any worker starts. */
void mg_report_configure(void);
