/* The arguments of the DRM and amdgpu ioctls that compute programs use, as Linux lays them out. */
#pragma once

#include <stdint.h>

#define DRM_IOCTL_TYPE 'd'

struct drm_text {
    uint64_t length, buffer;
};

struct drm_driver_version {
    int32_t major, minor, patch;
    struct drm_text name, date, description;
};

struct drm_client_info {
    int32_t index, authenticated;
    uint64_t pid, uid, magic, ioctl_count;
};

struct drm_capability {
    uint64_t which, value;
};

struct drm_prime {
    uint32_t handle, flags;
    int32_t dmabuf;
};

/* Sync objects */

#define DRM_SYNC_CREATE_SIGNALLED 1U

#define DRM_SYNC_WAIT_ALL 1U
#define DRM_SYNC_WAIT_FOR_SUBMIT 2U
#define DRM_SYNC_WAIT_AVAILABLE 4U
#define DRM_SYNC_WAIT_DEADLINE 8U /* A hint. */

#define DRM_SYNC_QUERY_LAST_SUBMITTED 1U

struct drm_sync_handle {
    uint32_t handle, flags;
};

struct drm_sync_array {
    uint64_t handles;
    uint32_t count, pad;
};

struct drm_sync_points {
    uint64_t handles, points;
    uint32_t count, flags;
};

struct drm_sync_wait_terms {
    int64_t until_ns; /* On CLOCK_MONOTONIC. */
    uint32_t count, flags, first_signalled, pad;
};

struct drm_sync_wait {
    uint64_t handles;
    struct drm_sync_wait_terms terms;
};

struct drm_sync_timeline_wait {
    uint64_t handles, points;
    struct drm_sync_wait_terms terms;
};

/* Buffers */

#define AMDGPU_DOMAIN_GTT 2U
#define AMDGPU_DOMAIN_VRAM 4U
#define AMDGPU_CPU_ACCESS_REQUIRED 1U

union amdgpu_mmap {
    uint32_t handle;
    uint64_t offset;
};

enum {
    AMDGPU_SET_METADATA = 1,
    AMDGPU_GET_METADATA = 2,
};

struct amdgpu_metadata {
    uint32_t handle, operation;
    uint64_t flags, tiling;
    uint32_t size, words[64];
};

#define AMDGPU_GET_CREATION 0

struct amdgpu_buffer_operation {
    uint32_t handle, operation;
    uint64_t value;
};

struct amdgpu_creation {
    uint64_t size, alignment, domains, flags;
};

enum {
    AMDGPU_VA_MAP = 1,
    AMDGPU_VA_UNMAP = 2,
};

#define AMDGPU_PAGE_READABLE 2U
#define AMDGPU_PAGE_WRITABLE 4U
#define AMDGPU_PAGE_EXECUTABLE 8U

struct amdgpu_va {
    uint32_t handle, pad, operation, flags;
    uint64_t address, offset, size;
    uint64_t timeline_point;
    uint32_t timeline; /* A sync object to signal when the page table has changed, or 0. */
    uint32_t input_count;
    uint64_t inputs; /* Sync objects to wait for first. */
};

/* Queries */

enum amdgpu_query {
    AMDGPU_QUERY_WORKING = 0x00,
    AMDGPU_QUERY_ENGINE_COUNT = 0x03,
    AMDGPU_QUERY_TIMESTAMP = 0x05,
    AMDGPU_QUERY_FIRMWARE = 0x0e,
    AMDGPU_QUERY_VRAM_USAGE = 0x10,
    AMDGPU_QUERY_GTT_USAGE = 0x11,
    AMDGPU_QUERY_SIZES = 0x14,
    AMDGPU_QUERY_REGISTERS = 0x15,
    AMDGPU_QUERY_DEVICE = 0x16,
    AMDGPU_QUERY_VISIBLE_VRAM_USAGE = 0x17,
    AMDGPU_QUERY_HEAPS = 0x19,
    AMDGPU_QUERY_VBIOS = 0x1b,
    AMDGPU_QUERY_SENSOR = 0x1d,
};

struct amdgpu_info {
    uint64_t result;
    uint32_t result_size, query;
    uint32_t parameters[4];
};

struct amdgpu_heap {
    uint64_t total, usable, used, largest_allocation;
};

struct amdgpu_vbios {
    char name[64], part_number[64];
    uint32_t version, pad;
    char version_text[32], date[32];
};

/* Later fields are about graphics, and read as zero. */
struct amdgpu_device {
    uint32_t device_id, chip_revision, external_revision, pci_revision, family;
    uint32_t shader_engines, arrays_per_engine, counter_khz;
    uint64_t engine_khz, memory_khz;
    uint32_t active_cus, always_on_cus, cu_bitmap[4][4];
    uint32_t render_backends[2], graphics_contexts, pcie_generation;
    uint64_t flags, first_address, address_limit;
    uint32_t address_alignment, fragment_size, gart_page_size, constant_ram_size;
    uint32_t vram_type, vram_bits, harvested_video, double_offchip_lds;
    uint64_t graphics_buffers[4];
    uint32_t graphics_buffer_sizes[4];
    uint32_t wave_size, visible_vgprs, cus_per_array, l2_blocks, geometry[3], pcie_lanes;
    uint32_t always_on_cu_bitmap[4][4];
    uint64_t first_high_address, high_address_limit;
};
