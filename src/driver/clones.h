/* Children that were made by `clone` or `vfork`, and so ran no fork handlers. amdsmi makes one for each
 * question about free memory, so that its caller does not appear among the GPU's processes.
 *
 * Such a child may share its parent's memory, or have a copy with locks that no thread will release. So it is
 * served without the driver's record of the process, and without changing anything in memory. */
#pragma once

#include <sys/types.h>

#include "node/directory.h"

enum mg_clone_kind {
    MG_NOT_A_CLONE,
    MG_CLONE_WITH_OWN_MEMORY,
    MG_CLONE_SHARING_MEMORY,
};

enum mg_clone_kind mg_clones_kind(void);

/* From now on a clone with its own memory counts as any other process. */
void mg_clones_claim_memory(void);

/* Whether this process is to use the two functions below. */
bool mg_clones_are_served_apart(const struct mg_node_config *config);

/* As mg_driver_open. */
int mg_clones_open(const struct mg_node_config *config, dev_t device, int flags);

/* As mg_driver_ioctl. Returns false if the clone must first join the node as a process of its own. */
bool mg_clones_answer(const struct mg_node_config *config, unsigned long request, void *argument, int *error);
