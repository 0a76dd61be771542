/* The NICs' InfiniBand devices in sysfs. */
#pragma once

#include "driver/pci.h"

void mg_infiniband_write(struct mg_tree *tree, const struct mg_node_config *config,
                         const struct mg_pci_function *nics);
