/* How each GPU and NIC of a node is known to Linux: its PCI address, device numbers and serial number. */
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
#define MG_UVERBS_MAJOR 231
#define MG_FIRST_UVERBS_MINOR 192

/* A ConnectX-7. */
#define MG_NIC_VENDOR 0x15b3
#define MG_NIC_DEVICE 0x1021
#define MG_NIC_FIRMWARE (28ULL << 32 | 43 << 16 | 1014)
#define MG_NIC_NAME "mlx5_%u"
#define MG_LAST_UNICAST_LID 0xbfff

/* The part of the node's directory that stands for "/". */
#define MG_ROOT_DIRECTORY "root"

/* NICs are spread evenly over the GPUs. Those from this one up to the next GPU's first are beside `gpu`. */
static inline unsigned mg_identity_first_nic(const struct mg_node_config *config, unsigned gpu)
{
    return (gpu * config->profile.nics_per_node + config->gpu_count - 1) / config->gpu_count;
}

/* Each GPU has a root port of its own. In a node with NICs a switch follows, which takes two buses, and has
 * the GPU and its NICs behind it. */
static inline unsigned mg_identity_root_bus(const struct mg_node_config *config, unsigned gpu)
{
    return config->profile.nics_per_node ? 4 * gpu + mg_identity_first_nic(config, gpu) : 2 * gpu;
}

static inline unsigned mg_identity_bus(const struct mg_node_config *config, unsigned gpu)
{
    return mg_identity_root_bus(config, gpu) + (config->profile.nics_per_node ? 3 : 1);
}

/* A port's address in the InfiniBand subnet. */
static inline unsigned mg_identity_lid(unsigned node, unsigned nic)
{
    return 1 + node * MG_MAX_NICS + nic;
}

static inline unsigned mg_identity_node_of(unsigned lid)
{
    return (lid - 1) / MG_MAX_NICS;
}

static inline unsigned mg_identity_nic_of(unsigned lid)
{
    return (lid - 1) % MG_MAX_NICS;
}

static inline uint64_t mg_identity_guid(unsigned lid)
{
    return 0x026d6f7267000000 + lid;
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
