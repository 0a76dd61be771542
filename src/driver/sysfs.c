/* The node's sysfs, and amdgpu's part of it. */
#include "driver/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/infiniband.h"
#include "driver/sensors.h"
#include "driver/topology.h"
#include "node/identity.h"

static void write_drm_minor(struct mg_tree *tree, const struct mg_pci_function *gpu, const char *kind,
                            unsigned minor)
{
    char path[MG_TREE_PATH_SIZE];
    snprintf(path, sizeof path, "%s/drm/%s%u", gpu->path, kind, minor);
    mg_tree_write_character_device(tree, path, "drm", "dri/", MG_DRM_MAJOR, minor);
    mg_tree_link(tree, "device", "%s", gpu->path);
}

static void write_amdgpu_attributes(struct mg_tree *tree, const struct mg_node_config *config, unsigned gpu,
                                    const struct mg_pci_function *function)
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
    mg_tree_write(tree, "power_dpm_force_performance_level", "auto\n");
    mg_tree_write(tree, "pp_dpm_sclk", "0: %uMhz *\n", profile->engine_mhz);
    mg_tree_write(tree, "pp_dpm_mclk", "0: %uMhz *\n", profile->memory_mhz);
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
    mg_sensors_write(tree, profile, function->path, gpu);
}

/* Runtimes that do without ROCr choose their register layouts by these. */
static void write_ip_versions(struct mg_tree *tree, const struct mg_profile *profile,
                              const struct mg_pci_function *gpu)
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

static void write_devices(struct mg_tree *tree, const struct mg_node_config *config)
{
    struct mg_pci_function gpus[MG_MAX_GPUS], nics[MG_MAX_NICS];
    mg_pci_write(tree, config, gpus, nics);
    for (unsigned gpu = 0; gpu < config->gpu_count; gpu++) {
        write_amdgpu_attributes(tree, config, gpu, &gpus[gpu]);
        write_ip_versions(tree, &config->profile, &gpus[gpu]);
        write_drm_minor(tree, &gpus[gpu], "card", gpu);
        write_drm_minor(tree, &gpus[gpu], "renderD", MG_FIRST_RENDER_MINOR + gpu);
    }
    if (config->profile.nics_per_node)
        mg_infiniband_write(tree, config, nics);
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
    mg_tree_write_character_device(&tree, MG_KFD_SYSFS, "kfd", "", MG_KFD_MAJOR, 0);
    mg_tree_link(&tree, "proc", "../" MG_NODE_PROCESSES_DIRECTORY);
    /* amd-smi complains where the host has no such directory. */
    mg_tree_link_hosts_entries(&tree, "sys/class/scsi_host");
    mg_topology_write(&tree, config);
    write_devices(&tree, config);
    close(tree.root);
    return !tree.failed;
}
