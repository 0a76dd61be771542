/* What the user is told of a process's NICs: findings, and their part of a hang's report. */
#pragma once

#include "nic/work_requests.h"

/* For a request that is about to complete with an error. */
void mg_reports_failure(const struct mg_queue_pair *queue_pair, const struct mg_work_request *request,
                        enum mlx5_syndrome syndrome, const char *reason);

void mg_reports_overrun(const struct mg_queue_pair *queue_pair, const struct mg_completion_queue *queue);

void mg_reports_link_to_monitor(void);
