/* Writes what Linux's ib_core, ib_uverbs and mlx5_ib show of each NIC. */
#include "driver/infiniband.h"

#include <stdio.h>

#include "node/identity.h"

#define GUID_FORMAT "%04x:%04x:%04x:%04x\n"
#define GUID_PARTS(guid) \
    (uint16_t)((guid) >> 48), (uint16_t)((guid) >> 32), (uint16_t)((guid) >> 16), (uint16_t)(guid)

static void write_port(struct mg_tree *tree, const char *device, unsigned lid)
{
    mg_tree_enter(tree, "%s/ports/1", device);
    mg_tree_write(tree, "lid", "0x%x\n", lid);
    mg_tree_write(tree, "lid_mask_count", "0\n");
    mg_tree_write(tree, "sm_lid", "0x1\n");
    mg_tree_write(tree, "sm_sl", "0\n");
    mg_tree_write(tree, "state", "4: ACTIVE\n");
    mg_tree_write(tree, "phys_state", "5: LinkUp\n");
    mg_tree_write(tree, "rate", "400 Gb/sec (4X NDR)\n");
    mg_tree_write(tree, "link_layer", "InfiniBand\n");
    mg_tree_enter(tree, "%s/ports/1/gids", device);
    mg_tree_write(tree, "0", "fe80:0000:0000:0000:" GUID_FORMAT, GUID_PARTS(mg_identity_guid(lid)));
    mg_tree_enter(tree, "%s/ports/1/gid_attrs/types", device);
    mg_tree_write(tree, "0", "IB/RoCE v1\n");
    mg_tree_enter(tree, "%s/ports/1/pkeys", device);
    mg_tree_write(tree, "0", "0xffff\n");
}

static void write_nic(struct mg_tree *tree, const struct mg_node_config *config, unsigned nic,
                      const struct mg_pci_function *function)
{
    unsigned lid = mg_identity_lid(config->node_rank, nic);
    char name[16], path[MG_TREE_PATH_SIZE];
    snprintf(name, sizeof name, MG_NIC_NAME, nic);
    mg_tree_enter(tree, "sys/bus/pci/drivers/mlx5_core");
    mg_tree_link(tree, function->address, "%s", function->path);
    mg_tree_enter(tree, "%s", function->path);
    mg_tree_link(tree, "driver", "sys/bus/pci/drivers/mlx5_core");
    mg_tree_write(tree, "uevent", "DRIVER=mlx5_core\nPCI_ID=%04X:%04X\nPCI_SLOT_NAME=%s\n", MG_NIC_VENDOR,
                  MG_NIC_DEVICE, function->address);

    snprintf(path, sizeof path, "%s/infiniband/%s", function->path, name);
    mg_tree_enter(tree, "sys/class/infiniband");
    mg_tree_link(tree, name, "%s", path);
    mg_tree_enter(tree, "%s", path);
    mg_tree_link(tree, "device", "%s", function->path);
    mg_tree_link(tree, "subsystem", "sys/class/infiniband");
    mg_tree_write(tree, "node_type", "1: CA\n");
    mg_tree_write(tree, "node_desc", "node%u %s\n", config->node_rank, name);
    mg_tree_write(tree, "node_guid", GUID_FORMAT, GUID_PARTS(mg_identity_guid(lid)));
    mg_tree_write(tree, "sys_image_guid", GUID_FORMAT, GUID_PARTS(mg_identity_guid(lid)));
    mg_tree_write(tree, "fw_ver", "%u.%u.%u\n", (uint16_t)(MG_NIC_FIRMWARE >> 32),
                  (uint16_t)(MG_NIC_FIRMWARE >> 16), (uint16_t)MG_NIC_FIRMWARE);
    mg_tree_write(tree, "hca_type", "MT%u\n", MG_NIC_DEVICE);
    mg_tree_write(tree, "hw_rev", "0x0\n");
    mg_tree_write(tree, "board_id", "MORGANA\n");
    write_port(tree, path, lid);

    snprintf(path, sizeof path, "%s/infiniband_verbs/uverbs%u", function->path, nic);
    mg_tree_write_character_device(tree, path, "infiniband_verbs", "infiniband/", MG_UVERBS_MAJOR,
                                   MG_FIRST_UVERBS_MINOR + nic);
    mg_tree_link(tree, "device", "%s", function->path);
    mg_tree_write(tree, "ibdev", "%s\n", name);
    mg_tree_write(tree, "abi_version", "1\n");
}

void mg_infiniband_write(struct mg_tree *tree, const struct mg_node_config *config,
                         const struct mg_pci_function *nics)
{
    mg_tree_enter(tree, "sys/class/infiniband_verbs");
    mg_tree_write(tree, "abi_version", "6\n");
    /* By this RCCL learns that GPU memory can be registered by its address. */
    mg_tree_enter(tree, "sys/kernel/mm/memory_peers/amdkfd");
    mg_tree_write(tree, "version", "1.0\n");
    /* libibverbs lists NICs in the order of the directory, and tmpfs lists the newest entry first. */
    for (unsigned nic = config->profile.nics_per_node; nic-- > 0;)
        write_nic(tree, config, nic, &nics[nic]);
}
