/* How many workgroups of a launch a real GPU holds at once. */
#pragma once

#include "counters/events.h"

struct mg_occupancy {
    uint32_t waves_per_group;
    uint32_t groups_per_site, sites; /* A site is a CU, or the pair of them that a workgroup can span. */
    const char *limit;               /* "waves", "vgprs", "sgprs" or "lds" */
};

struct mg_occupancy mg_occupancy_of(const struct mg_chip *chip, const struct mg_launch_shape *shape);

/* The workgroups that share the busiest site. */
uint32_t mg_occupancy_resident(struct mg_occupancy occupancy, uint64_t groups);
