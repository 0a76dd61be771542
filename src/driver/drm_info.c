/* amdgpu's answers about a device and its memory. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "driver/backing.h"
#include "driver/drm_abi.h"
#include "driver/ioctls.h"
#include "driver/mappings.h"
#include "driver/sensors.h"
#include "node/identity.h"

#define FLAG_APU 1
#define VBIOS_DESCRIPTION 3
#define MAX_REGISTERS 128

enum {
    FIRMWARE_MEC = 0x08,
    FIRMWARE_SDMA = 0x0b,
};

enum {
    SENSOR_ENGINE_CLOCK = 1,
    SENSOR_MEMORY_CLOCK = 2,
    SENSOR_TEMPERATURE = 3,
    SENSOR_LOAD = 4,
    SENSOR_AVERAGE_POWER = 5,
};

static int answer(const struct amdgpu_info *info, const void *value, size_t size)
{
    return mg_user_write(info->result, value, mg_min(size, info->result_size)) ? 0 : EFAULT;
}

static int answer_word(const struct amdgpu_info *info, uint32_t word)
{
    return answer(info, &word, sizeof word);
}

static int answer_device(const struct amdgpu_info *info, const struct mg_profile *profile)
{
    struct amdgpu_device device = {
        .device_id = profile->device_id,
        .chip_revision = profile->chip_revision,
        .external_revision = profile->chip_revision,
        .pci_revision = profile->revision_id,
        .family = profile->family_id,
        .shader_engines = profile->shader_engines / profile->xccs,
        .arrays_per_engine = profile->arrays_per_engine,
        .counter_khz = MG_CLOCK_GPU_HZ / 1000,
        .engine_khz = profile->engine_mhz * 1000ULL,
        .memory_khz = profile->memory_mhz * 1000ULL,
        .active_cus = profile->compute_units,
        .pcie_generation = 5,
        .flags = profile->gtt_bytes ? FLAG_APU : 0,
        .first_address = MG_FIRST_GPU_ADDRESS,
        .address_limit = MG_GPU_ADDRESS_LIMIT,
        .address_alignment = MG_PAGE_SIZE,
        .fragment_size = 2 << 20,
        .gart_page_size = MG_PAGE_SIZE,
        .vram_type = profile->memory_type,
        .vram_bits = profile->memory_bus_bits,
        .wave_size = profile->wave_size,
        .cus_per_array = profile->cus_per_array,
        .pcie_lanes = 16,
    };
    /* The bitmap is of the first XCC. Engines past the fourth go in the later columns. */
    unsigned arrays = device.shader_engines * device.arrays_per_engine;
    for (unsigned cu = 0; cu < profile->compute_units / profile->xccs; cu++) {
        unsigned engine = cu % arrays / device.arrays_per_engine;
        unsigned column = cu % arrays % device.arrays_per_engine + engine / 4 * device.arrays_per_engine;
        device.cu_bitmap[engine % 4][column % 4] |= 1U << cu / arrays;
    }
    uint8_t padded[2 * sizeof device] = {0}; /* The fields of newer headers read as zero. */
    return answer(info, memcpy(padded, &device, sizeof device), sizeof padded);
}

static struct amdgpu_heap describe_heap(uint64_t size, uint64_t used)
{
    return (struct amdgpu_heap){size, size, used, size / 4 * 3};
}

static int answer_memory(const struct amdgpu_info *info, const struct mg_device *device)
{
    struct mg_message usage;
    int error = mg_backing_usage(device, &usage);
    if (error)
        return error;
    struct amdgpu_heap vram = describe_heap(device->process->config->profile.vram_bytes, usage.vram_used);
    struct amdgpu_heap gtt =
        describe_heap(mg_identity_gtt_size(&device->process->config->profile), usage.gtt_used);
    switch (info->query) {
    case AMDGPU_QUERY_HEAPS: /* The host can reach all of VRAM. */
        return answer(info, (struct amdgpu_heap[]){vram, vram, gtt}, 3 * sizeof vram);
    case AMDGPU_QUERY_SIZES:
        return answer(info, (uint64_t[]){vram.total, vram.total, gtt.total}, 3 * sizeof vram.total);
    case AMDGPU_QUERY_GTT_USAGE:
        return answer(info, &gtt.used, sizeof gtt.used);
    default:
        return answer(info, &vram.used, sizeof vram.used);
    }
}

static int answer_firmware(const struct amdgpu_info *info, const struct mg_profile *profile)
{
    uint32_t version_and_feature[2] = {0};
    if (info->parameters[0] == FIRMWARE_MEC)
        version_and_feature[0] = profile->mec_firmware;
    if (info->parameters[0] == FIRMWARE_SDMA)
        version_and_feature[0] = profile->sdma_firmware;
    return answer(info, version_and_feature, sizeof version_and_feature);
}

static int answer_vbios(const struct amdgpu_info *info, const struct mg_profile *profile)
{
    struct amdgpu_vbios vbios = {.part_number = MG_VBIOS_VERSION, .version_text = MG_VBIOS_VERSION};
    snprintf(vbios.name, sizeof vbios.name, "%s", profile->product);
    return info->parameters[0] == VBIOS_DESCRIPTION ? answer(info, &vbios, sizeof vbios) : EINVAL;
}

static int answer_sensor(const struct amdgpu_info *info, const struct mg_profile *profile, unsigned gpu)
{
    switch (info->parameters[0]) {
    case SENSOR_ENGINE_CLOCK:
        return answer_word(info, profile->engine_mhz);
    case SENSOR_MEMORY_CLOCK:
        return answer_word(info, profile->memory_mhz);
    case SENSOR_TEMPERATURE:
        return answer_word(info, mg_sensors_read(profile, gpu).edge_celsius * 1000);
    case SENSOR_LOAD:
        return answer_word(info, mg_sensors_read(profile, gpu).busy_percent);
    case SENSOR_AVERAGE_POWER:
        return answer_word(info, mg_sensors_read(profile, gpu).watts);
    default:
        return EINVAL;
    }
}

int mg_drm_info(const struct mg_ioctl_call *call)
{
    static const uint32_t registers[MAX_REGISTERS]; /* libdrm reads tiling registers, which stay 0. */
    const struct amdgpu_info *info = call->argument;
    const struct mg_profile *profile = &call->process->config->profile;
    if (!info->result || !info->result_size)
        return EINVAL;
    switch (info->query) {
    case AMDGPU_QUERY_WORKING:
        return answer_word(info, true);
    case AMDGPU_QUERY_ENGINE_COUNT: /* None takes work through DRM. */
        return answer_word(info, 0);
    case AMDGPU_QUERY_TIMESTAMP:
        return answer(info, &(uint64_t){mg_clock_gpu_ticks()}, sizeof(uint64_t));
    case AMDGPU_QUERY_FIRMWARE:
        return answer_firmware(info, profile);
    case AMDGPU_QUERY_REGISTERS:
        return info->parameters[1] > MAX_REGISTERS
                   ? EINVAL
                   : answer(info, registers, info->parameters[1] * sizeof *registers);
    case AMDGPU_QUERY_DEVICE:
        return answer_device(info, profile);
    case AMDGPU_QUERY_VRAM_USAGE:
    case AMDGPU_QUERY_VISIBLE_VRAM_USAGE:
    case AMDGPU_QUERY_GTT_USAGE:
    case AMDGPU_QUERY_SIZES:
    case AMDGPU_QUERY_HEAPS:
        return answer_memory(info, call->device);
    case AMDGPU_QUERY_VBIOS:
        return answer_vbios(info, profile);
    case AMDGPU_QUERY_SENSOR:
        return answer_sensor(info, profile, call->device->index);
    default:
        return mg_ioctl_refuse("AMDGPU_INFO query %#x", info->query);
    }
}
