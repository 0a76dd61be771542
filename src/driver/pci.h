/* The node's PCI hierarchy in sysfs. */
#pragma once

#include "driver/tree.h"
#include "node/directory.h"

/* A PCI function: "00ad:01:00.0", and its directory. */
struct mg_pci_function {
    char address[24];
    char path[128];
};

/* Writes the bridges, the GPUs and the NICs as PCI knows them, and says where the last two are. */
void mg_pci_write(struct mg_tree *tree, const struct mg_node_config *config, struct mg_pci_function *gpus,
                  struct mg_pci_function *nics);
