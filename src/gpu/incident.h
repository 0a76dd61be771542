/* Telling the user and the driver what stopped a queue. */
#pragma once

struct mg_worker;

void mg_incident_report(const struct mg_worker *worker);
