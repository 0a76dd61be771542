/* The PCI and DRM devices in sysfs, and the placeholders in /dev. */
#include "driver/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/metrics.h"
#include "driver/topology.h"
#include "node/identity.h"

#define PCI_CLASS_BRIDGE 0x060400

/* A PCI function: "00ad:01:00.0", and its directory. */
struct function {
    char address[24];
    char path[96];
};

static void write_pci_function(struct mg_tree *tree, const struct function *function, unsigned class,
                               unsigned device, unsigned revision)
{
    mg_tree_enter(tree, "sys/bus/pci/devices");
    mg_tree_link(tree, function->address, "%s", function->path);
    mg_tree_enter(tree, "%s", function->path);
    mg_tree_link(tree, "subsystem", "sys/bus/pci");
    mg_tree_write(tree, "class", "0x%06x\n", class);
    mg_tree_write(tree, "vendor", "0x%04x\n", MG_PCI_VENDOR);
    mg_tree_write(tree, "device", "0x%04x\n", device);
    mg_tree_write(tree, "subsystem_vendor", "0x%04x\n", MG_PCI_VENDOR);
    mg_tree_write(tree, "subsystem_device", "0x%04x\n", device);
    mg_tree_write(tree, "revision", "0x%02x\n", revision);
    mg_tree_write(tree, "numa_node", "0\n");
    mg_tree_write(tree, "max_link_speed", "32.0 GT/s PCIe\n");
    mg_tree_write(tree, "current_link_speed", "32.0 GT/s PCIe\n");
    mg_tree_write(tree, "max_link_width", "16\n");
    mg_tree_write(tree, "current_link_width", "16\n");
}

static void write_bus(struct mg_tree *tree, const char *parent, unsigned bus)
{
    char name[24];
    snprintf(name, sizeof name, MG_PCI_DOMAIN_TEXT ":%02x", bus);
    mg_tree_enter(tree, "%s/pci_bus/%s", parent, name);
    mg_tree_enter(tree, "sys/class/pci_bus");
    mg_tree_link(tree, name, "%s/pci_bus/%s", parent, name);
}

/* `path` is the device's directory in sysfs, and ends in the name that it has in /dev. */
static void write_character_device(struct mg_tree *tree, const char *path, const char *class,
                                   const char *dev_folder, unsigned major, unsigned minor)
{
    const char *name = strrchr(path, '/') + 1;
    char number[24];
    snprintf(number, sizeof number, "%u:%u", major, minor);
    mg_tree_enter(tree, "dev/%s", dev_folder);
    mg_tree_write(tree, name, "%s", "");
    mg_tree_enter(tree, "sys/dev/char");
    mg_tree_link(tree, number, "%s", path);
    mg_tree_enter(tree, "sys/class/%s", class);
    mg_tree_link(tree, name, "%s", path);
    mg_tree_enter(tree, "%s", path);
    mg_tree_link(tree, "subsystem", "sys/class/%s", class);
    mg_tree_write(tree, "dev", "%s\n", number);
    mg_tree_write(tree, "uevent", "MAJOR=%u\nMINOR=%u\nDEVNAME=%s%s\n", major, minor, dev_folder, name);
}

static void write_drm_minor(struct mg_tree *tree, const struct function *gpu, const char *kind,
                            unsigned minor)
{
    char path[MG_TREE_PATH_SIZE];
    snprintf(path, sizeof path, "%s/drm/%s%u", gpu->path, kind, minor);
    write_character_device(tree, path, "drm", "dri/", MG_DRM_MAJOR, minor);
    mg_tree_link(tree, "device", "%s", gpu->path);
}

/* Sensors are left out, so tools show "N/A" and not a made-up temperature. */
static void write_amdgpu_attributes(struct mg_tree *tree, const struct mg_node_config *config, unsigned gpu,
                                    const struct function *function)
{
    const struct mg_profile *profile = &config->profile;
    mg_tree_enter(tree, "sys/bus/pci/drivers/amdgpu");
    mg_tree_link(tree, function->address, "%s", function->path);

    mg_tree_enter(tree, "%s", function->path);
    mg_tree_link(tree, "driver", "sys/bus/pci/drivers/amdgpu");
    mg_tree_write(
        tree, "uevent",
        "DRIVER=amdgpu\nPCI_CLASS=%X\nPCI_ID=%04X:%04X\nPCI_SUBSYS_ID=%04X:%04X\nPCI_SLOT_NAME=%s\n",
        profile->pci_class, MG_PCI_VENDOR, profile->device_id, MG_PCI_VENDOR, profile->device_id,
        function->address);
    mg_tree_write(tree, "product_name", "%s\n", profile->product);
    mg_tree_write(tree, "unique_id", "%016" PRIx64 "\n", mg_identity_serial(config, gpu));
    mg_tree_write(tree, "serial_number", "%016" PRIx64 "\n", mg_identity_serial(config, gpu));
    mg_tree_write(tree, "vbios_version", MG_VBIOS_VERSION "\n");
    mg_tree_write(tree, "mem_info_vram_total", "%" PRIu64 "\n", profile->vram_bytes);
    mg_tree_write(tree, "mem_info_vis_vram_total", "%" PRIu64 "\n", profile->vram_bytes);
    mg_tree_write(tree, "mem_info_gtt_total", "%" PRIu64 "\n", mg_identity_gtt_size(profile));
    mg_tree_link(tree, "mem_info_vram_used", "../" MG_NODE_VRAM_USED_FILE, gpu);
    mg_tree_link(tree, "mem_info_vis_vram_used", "../" MG_NODE_VRAM_USED_FILE, gpu);
    mg_tree_link(tree, "mem_info_gtt_used", "../" MG_NODE_GTT_USED_FILE, gpu);
    mg_tree_write(tree, "gpu_busy_percent", "0\n");
    mg_tree_write(tree, "mem_busy_percent", "0\n");
    mg_tree_write(tree, "power_dpm_force_performance_level", "auto\n");
    mg_tree_write(tree, "pp_dpm_sclk", "0: %uMhz *\n", profile->engine_mhz);
    mg_tree_write(tree, "pp_dpm_mclk", "0: %uMhz *\n", profile->memory_mhz);
    mg_metrics_write(tree, profile);
    if (profile->xccs > 1) {
        mg_tree_write(tree, "current_compute_partition", "SPX\n");
        mg_tree_write(tree, "available_compute_partition", "SPX\n");
        mg_tree_write(tree, "current_memory_partition", "NPS1\n");
        mg_tree_write(tree, "available_memory_partition", "NPS1\n");
    }
    if (mg_identity_has_xgmi(config)) {
        mg_tree_write(tree, "xgmi_physical_id", "%u\n", gpu);
        mg_tree_write(tree, "xgmi_device_id", "%" PRIu64 "\n", mg_identity_serial(config, gpu));
    }

    mg_tree_enter(tree, "%s/fw_version", function->path);
    mg_tree_write(tree, "mec_fw_version", "0x%08x\n", profile->mec_firmware);
    mg_tree_write(tree, "sdma_fw_version", "0x%08x\n", profile->sdma_firmware);
    mg_tree_enter(tree, "%s/power", function->path);
    mg_tree_write(tree, "runtime_status", "active\n");
    mg_tree_write(tree, "runtime_enabled", "forbidden\n");
    mg_tree_enter(tree, "%s/hwmon/hwmon%u", function->path, gpu);
    mg_tree_write(tree, "name", "amdgpu\n");
    mg_tree_write(tree, "power1_cap", "%u000000\n", profile->power_cap_watts);
}

/* Runtimes that do without ROCr choose their register layouts by these. */
static void write_ip_versions(struct mg_tree *tree, const struct mg_profile *profile,
                              const struct function *gpu)
{
    const struct {
        unsigned hardware_id, version;
    } blocks[] = {{11, profile->gc_version}, {42, profile->sdma_version}, {108, profile->nbio_version}};
    for (size_t i = 0; i < MG_COUNT(blocks); i++) {
        mg_tree_enter(tree, "%s/ip_discovery/die/0/%u/0", gpu->path, blocks[i].hardware_id);
        mg_tree_write(tree, "major", "%u\n", (uint8_t)(blocks[i].version >> 16));
        mg_tree_write(tree, "minor", "%u\n", (uint8_t)(blocks[i].version >> 8));
        mg_tree_write(tree, "revision", "%u\n", (uint8_t)blocks[i].version);
    }
}

static void write_gpu(struct mg_tree *tree, const struct mg_node_config *config, unsigned gpu)
{
    unsigned bus = mg_identity_bus(gpu);
    char host_bridge[40];
    struct function port, device;
    snprintf(host_bridge, sizeof host_bridge, "sys/devices/pci" MG_PCI_DOMAIN_TEXT ":%02x", bus - 1);
    snprintf(port.address, sizeof port.address, MG_PCI_DOMAIN_TEXT ":%02x:01.0", bus - 1);
    snprintf(device.address, sizeof device.address, MG_PCI_DOMAIN_TEXT ":%02x:00.0", bus);
    snprintf(port.path, sizeof port.path, "%s/%s", host_bridge, port.address);
    snprintf(device.path, sizeof device.path, "%s/%s/%s", host_bridge, port.address, device.address);

    write_bus(tree, host_bridge, bus - 1);
    write_pci_function(tree, &port, PCI_CLASS_BRIDGE, 0x1501, 0);
    write_bus(tree, port.path, bus);
    write_pci_function(tree, &device, config->profile.pci_class, config->profile.device_id,
                       config->profile.revision_id);
    write_amdgpu_attributes(tree, config, gpu, &device);
    write_ip_versions(tree, &config->profile, &device);
    write_drm_minor(tree, &device, "card", gpu);
    write_drm_minor(tree, &device, "renderD", MG_FIRST_RENDER_MINOR + gpu);
}

bool mg_driver_write_sysfs(const char *directory, const struct mg_node_config *config, struct mg_error *error)
{
    struct mg_tree tree = {.root = -1, .error = error};
    int node = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (node >= 0 && mkdirat(node, MG_ROOT_DIRECTORY, 0755) == 0)
        tree.root = openat(node, MG_ROOT_DIRECTORY, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (tree.root < 0)
        mg_error_set(error, "cannot write below %s: %s", directory, strerror(errno));
    if (node >= 0)
        close(node);
    if (tree.root < 0)
        return false;

    mg_tree_enter(&tree, "sys/module/amdgpu");
    mg_tree_write(&tree, "initstate", "live\n");
    mg_tree_write(&tree, "version", "6.14.14\n");
    mg_tree_enter(&tree, "sys/module/ttm/parameters");
    mg_tree_write(&tree, "pages_limit", "%" PRIu64 "\n", mg_identity_gtt_size(&config->profile) >> 12);
    write_character_device(&tree, MG_KFD_SYSFS, "kfd", "", MG_KFD_MAJOR, 0);
    mg_tree_link(&tree, "proc", "../" MG_NODE_PROCESSES_DIRECTORY);
    mg_topology_write(&tree, config);
    for (unsigned gpu = 0; gpu < config->gpu_count; gpu++)
        write_gpu(&tree, config, gpu);
    close(tree.root);
    return !tree.failed;
}
