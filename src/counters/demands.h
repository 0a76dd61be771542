/* What a launch asks of the GPU. Private to this module. */
#pragma once

#include "counters/tally.h"

/* Fills in the event from `demands` on. */
void mg_demands_describe(const struct mg_tally *tally, const struct mg_chip *chip,
                         struct mg_event_launch *event);
