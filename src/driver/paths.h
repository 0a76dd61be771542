/* Which paths belong to the driver, and where their files really are. Safe before any constructor. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "node/directory.h"

/* The directory of the node that this process belongs to, or NULL. It is settled by the first call. */
const char *mg_paths_node_directory(void);

/* The node's description. Returns NULL if there is no node, or if it cannot be read, which is logged. */
const struct mg_node_config *mg_paths_node_config(void);

bool mg_paths_has_nics(void);

/* Whether the path is one that the driver provides. Quick for all others. */
bool mg_paths_is_ours(const char *path);

/* Where one of our paths really is. `buffer` holds PATH_MAX bytes, and is returned. */
const char *mg_paths_locate(const char *path, char *buffer);

/* The reverse, in place, for a path without links. Leaves any other path as it is. */
void mg_paths_disguise(char *real_path);

/* The device number of /dev/kfd, a DRM node or a NIC's, or 0 for any other path. */
dev_t mg_paths_device(const char *path);

/* Turns a placeholder's status into a character device's. */
void mg_paths_describe_device(dev_t device, struct stat *status);

/* Maps a record about one GPU that the node's processes share. It starts as zeros. Returns NULL on failure.
 */
void *mg_paths_map_usage(const char *name, unsigned gpu, size_t size);
