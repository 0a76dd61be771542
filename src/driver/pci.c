/* Writes PCI functions with their configuration space, and the bridges between them. */
#include "driver/pci.h"

#include <linux/pci_regs.h>
#include <stdio.h>
#include <string.h>

#include "node/identity.h"

#define DEVICES "sys/bus/pci/devices"
#define CLASS_BRIDGE 0x060400

enum {
    EXPRESS_CAPABILITY = 0x40, /* Its place in configuration space. */
    LINK_32_GT_X16 = 5 | 16 << 4,
};

struct model {
    unsigned vendor, device, class, revision;
    unsigned express_type;
};

static const struct model root_port = {MG_PCI_VENDOR, 0x1501, CLASS_BRIDGE, 0, PCI_EXP_TYPE_ROOT_PORT};
/* Broadcom's PEX890xx. */
static const struct model upstream_port = {0x1000, 0xc030, CLASS_BRIDGE, 0, PCI_EXP_TYPE_UPSTREAM};
static const struct model downstream_port = {0x1000, 0xc030, CLASS_BRIDGE, 0, PCI_EXP_TYPE_DOWNSTREAM};
static const struct model nic_model = {MG_NIC_VENDOR, MG_NIC_DEVICE, 0x020700, 0, PCI_EXP_TYPE_ENDPOINT};

struct place {
    const char *parent;
    unsigned bus, slot;
    unsigned secondary_bus, subordinate_bus; /* Of a bridge: the first and last below it. */
};

static void store(uint8_t *space, unsigned offset, unsigned size, uint32_t value)
{
    memcpy(space + offset, &value, size);
}

static void write_configuration_space(struct mg_tree *tree, const struct model *model, struct place place)
{
    uint8_t space[PCI_CFG_SPACE_SIZE] = {0};
    store(space, PCI_VENDOR_ID, 4, model->device << 16 | model->vendor);
    store(space, PCI_COMMAND, 2, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    store(space, PCI_STATUS, 2, PCI_STATUS_CAP_LIST);
    store(space, PCI_CLASS_REVISION, 4, model->class << 8 | model->revision);
    if (model->class == CLASS_BRIDGE) {
        space[PCI_HEADER_TYPE] = PCI_HEADER_TYPE_BRIDGE;
        store(space, PCI_PRIMARY_BUS, 3, place.subordinate_bus << 16 | place.secondary_bus << 8 | place.bus);
    } else {
        store(space, PCI_SUBSYSTEM_VENDOR_ID, 4, model->device << 16 | model->vendor);
    }
    space[PCI_CAPABILITY_LIST] = EXPRESS_CAPABILITY;
    space[EXPRESS_CAPABILITY] = PCI_CAP_ID_EXP;
    store(space, EXPRESS_CAPABILITY + PCI_EXP_FLAGS, 2, model->express_type << 4 | 2);
    store(space, EXPRESS_CAPABILITY + PCI_EXP_LNKCAP, 4, LINK_32_GT_X16);
    store(space, EXPRESS_CAPABILITY + PCI_EXP_LNKSTA, 2, LINK_32_GT_X16);
    mg_tree_write_bytes(tree, "config", space, sizeof space);
}

static void write_bus(struct mg_tree *tree, const char *parent, unsigned bus)
{
    char name[24];
    snprintf(name, sizeof name, MG_PCI_DOMAIN_TEXT ":%02x", bus);
    mg_tree_enter(tree, "%s/pci_bus/%s", parent, name);
    mg_tree_enter(tree, "sys/class/pci_bus");
    mg_tree_link(tree, name, "%s/pci_bus/%s", parent, name);
}

static struct mg_pci_function write_function(struct mg_tree *tree, const struct model *model,
                                             struct place place)
{
    struct mg_pci_function function;
    snprintf(function.address, sizeof function.address, MG_PCI_DOMAIN_TEXT ":%02x:%02x.0", place.bus,
             place.slot);
    snprintf(function.path, sizeof function.path, "%.100s/%s", place.parent, function.address);
    if (model->class == CLASS_BRIDGE)
        write_bus(tree, function.path, place.secondary_bus);
    mg_tree_enter(tree, DEVICES);
    mg_tree_link(tree, function.address, "%s", function.path);
    mg_tree_enter(tree, "%s", function.path);
    mg_tree_link(tree, "subsystem", "sys/bus/pci");
    mg_tree_write(tree, "class", "0x%06x\n", model->class);
    mg_tree_write(tree, "vendor", "0x%04x\n", model->vendor);
    mg_tree_write(tree, "device", "0x%04x\n", model->device);
    mg_tree_write(tree, "subsystem_vendor", "0x%04x\n", model->vendor);
    mg_tree_write(tree, "subsystem_device", "0x%04x\n", model->device);
    mg_tree_write(tree, "revision", "0x%02x\n", model->revision);
    mg_tree_write(tree, "modalias", "pci:v%08Xd%08Xsv%08Xsd%08Xbc%02Xsc%02Xi%02X\n", model->vendor,
                  model->device, model->vendor, model->device, model->class >> 16,
                  (uint8_t)(model->class >> 8), (uint8_t)model->class);
    mg_tree_write(tree, "irq", "0\n");
    mg_tree_write(tree, "resource", "%s", "");
    mg_tree_write(tree, "numa_node", "0\n");
    mg_tree_write(tree, "max_link_speed", "32.0 GT/s PCIe\n");
    mg_tree_write(tree, "current_link_speed", "32.0 GT/s PCIe\n");
    mg_tree_write(tree, "max_link_width", "16\n");
    mg_tree_write(tree, "current_link_width", "16\n");
    write_configuration_space(tree, model, place);
    return function;
}

static struct mg_pci_function write_behind_switch(struct mg_tree *tree, const struct model *model,
                                                  const char *switch_path, unsigned switch_bus, unsigned bus)
{
    struct mg_pci_function port = write_function(
        tree, &downstream_port, (struct place){switch_path, switch_bus, bus - switch_bus - 1, bus, bus});
    return write_function(tree, model, (struct place){port.path, bus});
}

static void write_root_complex(struct mg_tree *tree, const struct mg_node_config *config, unsigned gpu,
                               struct mg_pci_function *gpu_function, struct mg_pci_function *nics)
{
    const struct mg_profile *profile = &config->profile;
    const struct model gpu_model = {MG_PCI_VENDOR, profile->device_id, profile->pci_class,
                                    profile->revision_id, PCI_EXP_TYPE_ENDPOINT};
    unsigned root = mg_identity_root_bus(config, gpu), last = mg_identity_root_bus(config, gpu + 1) - 1;
    unsigned bus = mg_identity_bus(config, gpu);
    char host_bridge[40];
    snprintf(host_bridge, sizeof host_bridge, "sys/devices/pci" MG_PCI_DOMAIN_TEXT ":%02x", root);
    write_bus(tree, host_bridge, root);
    struct mg_pci_function port =
        write_function(tree, &root_port, (struct place){host_bridge, root, 1, root + 1, last});
    if (!profile->nics_per_node) {
        *gpu_function = write_function(tree, &gpu_model, (struct place){port.path, bus});
        return;
    }
    struct mg_pci_function pcie_switch =
        write_function(tree, &upstream_port, (struct place){port.path, root + 1, 0, root + 2, last});
    *gpu_function = write_behind_switch(tree, &gpu_model, pcie_switch.path, root + 2, bus);
    for (unsigned nic = mg_identity_first_nic(config, gpu); bus < last; nic++)
        nics[nic] = write_behind_switch(tree, &nic_model, pcie_switch.path, root + 2, ++bus);
}

void mg_pci_write(struct mg_tree *tree, const struct mg_node_config *config, struct mg_pci_function *gpus,
                  struct mg_pci_function *nics)
{
    mg_tree_link_hosts_entries(tree, DEVICES);
    for (unsigned gpu = 0; gpu < config->gpu_count; gpu++)
        write_root_complex(tree, config, gpu, &gpus[gpu], nics);
}
