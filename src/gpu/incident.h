/* Telling the user and the driver what stopped a queue. */
#pragma once

#include <stdint.h>

struct mg_worker;

void mg_incident_report(struct mg_worker *worker);

/* Its parts, for a wave that halts while its queue goes on. */
void mg_incident_tell_user(const struct mg_worker *worker);
void mg_incident_tell_driver(const struct mg_worker *worker);

/* The queue's exceptions, or 0 for a memory fault. */
uint64_t mg_incident_exceptions(const struct mg_worker *worker);
