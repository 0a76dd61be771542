/* The states of processes as JSON, so that those of several tasks can be shown together. Private to this
 * module. */
#pragma once

#include "monitor/collectives.h"
#include "monitor/peers.h"

/* An array with a view of each process's last snapshot. */
json_t *mg_views_collect(const struct mg_peers *peers, struct mg_collectives *collectives,
                         struct mg_symbols *symbols);

/* For a rank whose task has not answered. */
void mg_views_add_silent(json_t *views, int32_t rank);

/* Adds their lines to `text` and their ranks to `ranks`, unless that is NULL. Returns their descriptions. */
json_t *mg_views_show(const json_t *views, char **text, json_t *ranks);
