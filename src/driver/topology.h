/* KFD's topology in sysfs: the CPU, the GPUs, their memory and caches, and the links between them. */
#pragma once

#include "driver/tree.h"
#include "node/directory.h"

#define MG_KFD_SYSFS "sys/devices/virtual/kfd/kfd"

void mg_topology_write(struct mg_tree *tree, const struct mg_node_config *config);
