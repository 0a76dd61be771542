/* A node's directory: its description, its daemon's socket, and the files that stand for sysfs.
 *
 * To bring up a node: mg_node_create, mg_driver_write_sysfs (driver/sysfs.h), then unless it is
 * in-process mg_node_listen and, in another process, mg_node_serve (node/daemon.h). Programs join it with
 * MORGANA_NODE_DIR set and libmorgana.so preloaded. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define MG_NODE_DIR_VARIABLE "MORGANA_NODE_DIR"

struct mg_node_config {
    struct mg_profile profile;
    uint32_t gpu_count;
    uint32_t node_rank;
    bool in_process; /* No daemon: each process has an arena of its own, and can share nothing. */
};

/* Makes the directory with mode 0700, or takes an empty one of the user's. The path is absolute. */
bool mg_node_create(const char *directory, const struct mg_node_config *config, struct mg_error *error);

bool mg_node_read_config(const char *directory, struct mg_node_config *config, struct mg_error *error);

/* KFD's number for a GPU of a node. */
uint32_t mg_node_gpu_id(const struct mg_node_config *config, unsigned gpu);

/* Below the directory, the daemon keeps the bytes in use as decimal text, for sysfs to link to. */
#define MG_NODE_VRAM_USED_FILE "usage/vram%u"
#define MG_NODE_GTT_USED_FILE "usage/gtt%u"
#define MG_NODE_PROCESSES_DIRECTORY "usage/processes"
