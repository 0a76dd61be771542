/* The files under /sys and /dev through which ROCm finds a node's GPUs. */
#pragma once

#include "base/error.h"
#include "node/directory.h"

/* Writes them into a directory made by mg_node_create. */
bool mg_driver_write_sysfs(const char *directory, const struct mg_node_config *config,
                           struct mg_error *error);
