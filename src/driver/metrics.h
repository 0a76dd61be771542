/* A GPU's table of metrics, from which amdsmi answers for its activity, power and clocks. */
#pragma once

#include "driver/tree.h"
#include "profile/profile.h"

/* Writes gpu_metrics in the current directory. */
void mg_metrics_write(struct mg_tree *tree, const struct mg_profile *profile);
