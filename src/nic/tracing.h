/* Transfers in the process's journal. */
#pragma once

#include "nic/work_requests.h"

/* For the oldest request, which is about to complete without an error. */
void mg_nic_tracing_note(struct mg_queue_pair *queue_pair, const struct mg_work_request *request);
