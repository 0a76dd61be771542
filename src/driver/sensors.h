/* A GPU's sensors. Only its activity is measured: power and temperatures are made up from that. */
#pragma once

#include "driver/tree.h"
#include "profile/profile.h"

struct mg_readings {
    unsigned busy_percent, memory_busy_percent;
    unsigned watts;
    unsigned edge_celsius, junction_celsius, memory_celsius;
    uint64_t millijoules;
};

struct mg_readings mg_sensors_read(const struct mg_profile *profile, unsigned gpu);

/* Writes their files below the GPU's directory, with the readings of an idle GPU. */
void mg_sensors_write(struct mg_tree *tree, const struct mg_profile *profile, const char *device,
                      unsigned gpu);

/* If `path`, a file in the node's directory, is a sensor's, opens one with the present reading. Else -1. */
int mg_sensors_open(const char *path, int flags);
