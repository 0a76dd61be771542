/* How each GPU of a node is known to Linux: its PCI address, device numbers and serial number. */
#pragma once

#include "node/directory.h"

#define MG_PCI_VENDOR 0x1002
#define MG_VBIOS_VERSION "113-MORGANA-001"

/* A PCI domain of their own keeps the GPUs apart from the host's devices. */
#define MG_PCI_DOMAIN 0x00ad
#define MG_PCI_DOMAIN_TEXT "00ad"

#define MG_KFD_MAJOR 511
#define MG_DRM_MAJOR 226
#define MG_FIRST_RENDER_MINOR 128

/* The part of the node's directory that stands for "/". */
#define MG_ROOT_DIRECTORY "root"

/* Each GPU sits behind a root port, which is on the bus before it. */
static inline unsigned mg_identity_bus(unsigned gpu)
{
    return 2 * gpu + 1;
}

static inline uint64_t mg_identity_hive(const struct mg_node_config *config)
{
    return 0x6d6f726700000000 + ((uint64_t)config->node_rank << 16);
}

static inline uint64_t mg_identity_serial(const struct mg_node_config *config, unsigned gpu)
{
    return mg_identity_hive(config) + 1 + gpu;
}

static inline bool mg_identity_has_xgmi(const struct mg_node_config *config)
{
    return config->gpu_count > 1 && config->profile.xgmi_megabytes_per_second;
}

uint64_t mg_identity_host_memory(void);

/* A discrete GPU may map all of the host's memory. */
static inline uint64_t mg_identity_gtt_size(const struct mg_profile *profile)
{
    return profile->gtt_bytes ? profile->gtt_bytes : mg_identity_host_memory();
}
