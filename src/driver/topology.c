/* KFD's topology in sysfs. Node 0 is the host's CPUs, and node 1 + n is GPU n. */
#include "driver/topology.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/sysinfo.h>

#include "driver/debug_abi.h"
#include "driver/save_area.h"
#include "node/identity.h"

#define NODE MG_KFD_SYSFS "/topology/nodes/%u"
#define CAPABILITY_COHERENT_HOST_ACCESS 0x10000000 /* The CPU is on xGMI too. */
#define PCIE_MEGABYTES_PER_SECOND 64000

enum {
    HEAP_SYSTEM = 0,
    HEAP_VRAM_PUBLIC = 1,
};

enum {
    LINK_PCIE = 2,
    LINK_XGMI = 11,
};

enum {
    CACHE_DATA = 1,
    CACHE_INSTRUCTION = 2,
    CACHE_OF_CU = 8,
};

struct property {
    const char *name;
    uint64_t value;
};

/* `tail` is appended as it is. */
static void write_properties(struct mg_tree *tree, const struct property *properties, size_t count,
                             const char *tail)
{
    char text[4096];
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s %" PRIu64 "\n",
                                   properties[i].name, properties[i].value);
    mg_tree_write(tree, "properties", "%s%s", text, tail);
}

static void write_memory(struct mg_tree *tree, unsigned node, unsigned heap, uint64_t size, unsigned width,
                         unsigned mhz)
{
    const struct property properties[] = {
        {"heap_type", heap}, {"size_in_bytes", size}, {"flags", 0}, {"width", width}, {"mem_clk_max", mhz},
    };
    mg_tree_enter(tree, NODE "/mem_banks/0", node);
    write_properties(tree, properties, MG_COUNT(properties), "");
}

struct link {
    unsigned from, to, type, weight, megabytes_per_second;
};

static void write_link(struct mg_tree *tree, const char *folder, unsigned number, struct link link)
{
    const struct property properties[] = {
        {"type", link.type},
        {"version_major", 0},
        {"version_minor", 0},
        {"node_from", link.from},
        {"node_to", link.to},
        {"weight", link.weight},
        {"min_latency", 0},
        {"max_latency", 0},
        {"min_bandwidth", link.megabytes_per_second},
        {"max_bandwidth", link.megabytes_per_second},
        {"recommended_transfer_size", 0},
        {"recommended_sdma_engine_id_mask", 0},
        {"flags", 1}, /* Enabled, with atomics and peer access. */
    };
    mg_tree_enter(tree, NODE "/%s/%u", link.from, folder, number);
    write_properties(tree, properties, MG_COUNT(properties), "");
}

static void write_gpu_links(struct mg_tree *tree, const struct mg_node_config *config, unsigned node)
{
    bool is_coherent = config->profile.capability & CAPABILITY_COHERENT_HOST_ACCESS &&
                       config->profile.xgmi_megabytes_per_second;
    unsigned type = is_coherent ? LINK_XGMI : LINK_PCIE, weight = is_coherent ? 15 : 20;
    write_link(tree, "io_links", node - 1, (struct link){0, node, type, weight, PCIE_MEGABYTES_PER_SECOND});
    write_link(tree, "io_links", 0, (struct link){node, 0, type, weight, PCIE_MEGABYTES_PER_SECOND});
    unsigned written = 0;
    for (unsigned peer = 1; peer <= config->gpu_count; peer++) {
        if (peer == node)
            continue;
        if (mg_identity_has_xgmi(config))
            write_link(tree, "io_links", ++written,
                       (struct link){node, peer, LINK_XGMI, 15, config->profile.xgmi_megabytes_per_second});
        else
            write_link(tree, "p2p_links", written++,
                       (struct link){node, peer, LINK_PCIE, 40, PCIE_MEGABYTES_PER_SECOND});
    }
}

static uint32_t first_simd_id(unsigned gpu)
{
    return 0x80001000 + gpu * 0x1000;
}

/* The real driver lists every CU's caches. Programs read only the first of each kind. Returns how many. */
static unsigned write_caches(struct mg_tree *tree, const struct mg_profile *profile, unsigned gpu)
{
    const struct {
        unsigned level, type;
        uint64_t bytes;
    } caches[] = {
        {1, CACHE_DATA, profile->l1_bytes},
        {1, CACHE_INSTRUCTION, 64 << 10},
        {2, CACHE_DATA, profile->l2_bytes},
        {3, CACHE_DATA, profile->l3_bytes},
    };
    unsigned count = 0;
    for (; count < MG_COUNT(caches) && caches[count].bytes; count++) {
        const struct property properties[] = {
            {"processor_id_low", first_simd_id(gpu)},
            {"level", caches[count].level},
            {"size", caches[count].bytes >> 10},
            {"cache_line_size", profile->cache_line_bytes},
            {"cache_lines_per_tag", 0},
            {"association", 0},
            {"latency", 0},
            {"type", caches[count].type | CACHE_OF_CU},
        };
        mg_tree_enter(tree, NODE "/caches/%u", gpu + 1, count);
        write_properties(tree, properties, MG_COUNT(properties), "sibling_map 1,0,0,0,0,0,0,0\n");
    }
    return count;
}

/* A CPU node has the same properties as a GPU's, all zero where they do not apply. */
static void write_node(struct mg_tree *tree, const struct mg_node_config *config, unsigned node)
{
    static const struct mg_profile no_gpu;
    bool is_gpu = node > 0;
    unsigned gpu = node - 1;
    const struct mg_profile *profile = is_gpu ? &config->profile : &no_gpu;
    unsigned xgmi_peers = is_gpu && mg_identity_has_xgmi(config) ? config->gpu_count - 1 : 0;
    struct mg_save_area save_area = mg_save_area_of(&config->profile);
    unsigned caches = is_gpu ? write_caches(tree, profile, gpu) : 0;
    const struct property properties[] = {
        {"cpu_cores_count", is_gpu ? 0 : (unsigned)get_nprocs()},
        {"simd_count", profile->compute_units * profile->simds_per_cu},
        {"mem_banks_count", 1},
        {"caches_count", caches},
        {"io_links_count", is_gpu ? 1 + xgmi_peers : config->gpu_count},
        {"p2p_links_count", is_gpu ? config->gpu_count - 1 - xgmi_peers : 0},
        {"cpu_core_id_base", 0},
        {"simd_id_base", is_gpu ? first_simd_id(gpu) : 0},
        {"max_waves_per_simd", profile->waves_per_simd},
        {"lds_size_in_kb", profile->lds_bytes >> 10},
        {"gds_size_in_kb", 0},
        {"num_gws", profile->gws_entries},
        {"wave_front_size", profile->wave_size},
        {"array_count", profile->shader_engines * profile->arrays_per_engine},
        {"simd_arrays_per_engine", profile->arrays_per_engine},
        {"cu_per_simd_array", profile->cus_per_array},
        {"simd_per_cu", profile->simds_per_cu},
        {"max_slots_scratch_cu", profile->scratch_slots_per_cu},
        {"gfx_target_version", profile->gfx_target_version},
        {"vendor_id", is_gpu ? MG_PCI_VENDOR : 0},
        {"device_id", profile->device_id},
        {"location_id", is_gpu ? mg_identity_bus(config, gpu) << 8 : 0},
        {"domain", is_gpu ? MG_PCI_DOMAIN : 0},
        {"drm_render_minor", is_gpu ? MG_FIRST_RENDER_MINOR + gpu : 0},
        {"hive_id", xgmi_peers ? mg_identity_hive(config) : 0},
        {"num_sdma_engines", profile->sdma_engines},
        {"num_sdma_xgmi_engines", profile->sdma_xgmi_engines},
        {"num_sdma_queues_per_engine", profile->sdma_queues_per_engine},
        {"num_cp_queues", profile->compute_queues},
        {"max_engine_clk_ccompute", 0},
        /* Only a GPU has the rest. */
        {"max_engine_clk_fcompute", profile->engine_mhz},
        {"local_mem_size", 0},
        {"fw_version", profile->mec_firmware},
        {"capability", profile->capability},
        {"debug_prop", KFD_DEBUG_PROPERTIES},
        {"sdma_fw_version", profile->sdma_firmware},
        {"unique_id", mg_identity_serial(config, gpu)},
        {"num_xcc", profile->xccs},
        {"cwsr_size", save_area.bytes},
        {"ctl_stack_size", save_area.control_stack_bytes},
    };
    enum {
        GPU_ONLY_PROPERTIES = 10
    };
    mg_tree_enter(tree, NODE, node);
    write_properties(tree, properties, MG_COUNT(properties) - (is_gpu ? 0 : GPU_ONLY_PROPERTIES), "");
    mg_tree_write(tree, "gpu_id", "%u\n", is_gpu ? mg_node_gpu_id(config, gpu) : 0);
    mg_tree_write(tree, "name", "%s\n", is_gpu ? "ip discovery" : "");
    mg_tree_enter(tree, NODE "/caches", node);
    mg_tree_enter(tree, NODE "/p2p_links", node);
}

void mg_topology_write(struct mg_tree *tree, const struct mg_node_config *config)
{
    const struct mg_profile *profile = &config->profile;
    mg_tree_enter(tree, MG_KFD_SYSFS "/topology");
    mg_tree_write(tree, "generation_id", "%u\n", config->gpu_count + 1);
    mg_tree_write(tree, "system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0\n");

    write_node(tree, config, 0);
    write_memory(tree, 0, HEAP_SYSTEM, mg_identity_host_memory(), 64, 0);
    for (unsigned node = 1; node <= config->gpu_count; node++) {
        write_node(tree, config, node);
        write_memory(tree, node, HEAP_VRAM_PUBLIC, mg_profile_device_memory(profile),
                     profile->memory_bus_bits, profile->memory_mhz);
        write_gpu_links(tree, config, node);
    }
}
