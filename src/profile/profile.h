/* A device as data. The record is flat, so that it can be stored and read back without a parser. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MG_MAX_GPUS 64
#define MG_MAX_NICS 16
#define MG_MAX_NODES 256
#define MG_PROFILE_NAME_SIZE 64
#define MG_DEFAULT_PROFILE "mi350x"

struct mg_profile {
    char name[MG_PROFILE_NAME_SIZE]; /* "mi350x" */
    char product[64];                /* "AMD Instinct MI350X" */
    char target[16];                 /* "gfx950" */
    char first_rocm[16];             /* The oldest ROCm that knows the device: "7.0". */

    uint32_t nodes; /* Defaults for a run, or 0 where the profile gives none. */
    uint32_t gpus_per_node;
    uint32_t nics_per_node;

    uint32_t device_id; /* PCI */
    uint32_t revision_id;
    uint32_t pci_class;
    uint32_t family_id; /* amdgpu's AMDGPU_FAMILY_* */
    uint32_t chip_revision;
    uint32_t gfx_target_version;
    uint32_t gc_version, sdma_version,
        nbio_version;    /* Of the IP blocks: major << 16 | minor << 8 | revision. */
    uint32_t capability; /* KFD's HSA_CAP_* bits */

    uint32_t compute_units; /* Enabled, in the whole device. */
    uint32_t xccs;
    uint32_t shader_engines; /* In the whole device. */
    uint32_t arrays_per_engine;
    uint32_t cus_per_array; /* Including disabled ones. */
    uint32_t simds_per_cu;
    uint32_t waves_per_simd;
    uint32_t wave_size;
    uint32_t scratch_slots_per_cu;
    uint32_t gws_entries;
    uint32_t engine_mhz;

    uint32_t compute_queues;
    uint32_t sdma_engines;
    uint32_t sdma_xgmi_engines;
    uint32_t sdma_queues_per_engine;
    uint32_t mec_firmware;
    uint32_t sdma_firmware;

    uint32_t memory_type; /* amdgpu's AMDGPU_VRAM_TYPE_* */
    uint32_t memory_mhz;
    uint32_t memory_bus_bits;
    uint32_t cache_line_bytes;
    uint32_t xgmi_megabytes_per_second; /* Of each link of a full mesh, or 0 for PCIe only. */
    uint32_t power_cap_watts;

    uint64_t vram_bytes; /* On an APU, the carve-out. */
    uint64_t gtt_bytes;  /* The system memory that an APU may use, or 0 for a discrete GPU. */
    uint64_t vgpr_bytes; /* Of a CU. */
    uint64_t lds_bytes;  /* Of a CU, and the most that a workgroup can have. */
    uint64_t l1_bytes;   /* Of a CU. */
    uint64_t l2_bytes;   /* Of an XCC. */
    uint64_t l3_bytes;
};

/* As in Linux: on an APU whose carve-out is the smaller, what programs ask of VRAM comes from GTT. */
static inline bool mg_profile_prefers_gtt(const struct mg_profile *profile)
{
    return profile->gtt_bytes > profile->vram_bytes;
}

/* The size of the memory that hipMalloc draws on. */
static inline uint64_t mg_profile_device_memory(const struct mg_profile *profile)
{
    return mg_profile_prefers_gtt(profile) ? profile->gtt_bytes : profile->vram_bytes;
}

/* The name of a built-in profile with that target, or NULL. */
const char *mg_profile_for_target(const char *target);
