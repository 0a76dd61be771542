/* The arguments of KFD's ioctls, as Linux lays them out. Pointers travel as 64-bit numbers. */
#pragma once

#include <stdint.h>

#define KFD_IOCTL_TYPE 'K'
#define KFD_VERSION_MAJOR 1
#define KFD_VERSION_MINOR 18

struct kfd_version {
    uint32_t major, minor;
};

struct kfd_memory_policy {
    uint64_t alternate_base, alternate_size;
    uint32_t gpu_id, default_policy, alternate_policy, flags;
};

struct kfd_clocks {
    uint64_t gpu, cpu, system, system_hz;
    uint32_t gpu_id, pad;
};

struct kfd_aperture {
    uint64_t lds_base, lds_limit, scratch_base, scratch_limit, gpuvm_base, gpuvm_limit;
    uint32_t gpu_id, pad;
};

struct kfd_apertures {
    uint64_t array;
    uint32_t count, pad;
};

/* SET_SCRATCH_BACKING_VA gives an address, and AVAILABLE_MEMORY takes back a size. */
struct kfd_gpu_value {
    uint64_t value;
    uint32_t gpu_id, pad;
};

struct kfd_trap_handler {
    uint64_t code, memory;
    uint32_t gpu_id, pad;
};

struct kfd_tile_config {
    uint64_t tiles, macro_tiles;
    uint32_t tile_count, macro_tile_count, gpu_id, address_config, banks, ranks;
};

struct kfd_acquire_vm {
    uint32_t drm_file, gpu_id;
};

#define KFD_RUNTIME_ENABLE 1U
#define KFD_RUNTIME_CORE_DUMPS (1U << 31)

struct kfd_runtime {
    uint64_t r_debug;
    uint32_t mode, capabilities;
};

/* Queues */

enum kfd_queue_type {
    KFD_QUEUE_PM4,
    KFD_QUEUE_SDMA,
    KFD_QUEUE_AQL,
    KFD_QUEUE_SDMA_XGMI,
    KFD_QUEUE_SDMA_ON_ENGINE,
};

struct kfd_create_queue {
    uint64_t ring, write_pointer, read_pointer, doorbell_offset;
    uint32_t ring_size, gpu_id, type, percentage, priority, queue_id;
    uint64_t end_of_pipe, end_of_pipe_size, save_area;
    uint32_t save_area_size, control_stack_size, sdma_engine, pad;
};

struct kfd_update_queue {
    uint64_t ring;
    uint32_t queue_id, ring_size, percentage, priority;
};

/* Names a queue or an event. */
struct kfd_id {
    uint32_t id, pad;
};

struct kfd_cu_mask {
    uint32_t queue_id, bits;
    uint64_t mask;
};

struct kfd_queue_gws {
    uint32_t queue_id, count, first, pad;
};

/* The start of a compute queue's context-save area. */
struct kfd_save_area_header {
    uint32_t wave_state[4];
    uint32_t debug_offset, debug_size;
    uint64_t error_payload;
    uint32_t error_event, pad;
};

/* Events */

#define KFD_SIGNAL_EVENTS 4096
#define KFD_WAIT_FOREVER UINT32_MAX

enum kfd_event_type {
    KFD_EVENT_SIGNAL = 0,
    KFD_EVENT_HARDWARE_EXCEPTION = 3,
    KFD_EVENT_DEBUG = 5,
    KFD_EVENT_MEMORY = 8,
};

enum kfd_wait_result {
    KFD_WAIT_COMPLETE,
    KFD_WAIT_TIMEOUT,
    KFD_WAIT_FAILED,
};

struct kfd_create_event {
    uint64_t page; /* In: the handle of the buffer that holds the slots, or 0. Out: its mmap offset. */
    uint32_t trigger_data, type, auto_reset, node, event_id, slot;
};

union kfd_event_payload {
    struct {
        uint32_t not_present, read_only, no_execute, imprecise;
        uint64_t address;
        uint32_t gpu_id, error_type;
    } memory;
    struct {
        uint32_t reset_type, reset_cause, memory_lost, gpu_id;
    } hardware;
    uint64_t age;
};

struct kfd_awaited_event {
    union kfd_event_payload payload;
    uint64_t extension;
    uint32_t event_id, pad;
};

struct kfd_wait_events {
    uint64_t events;
    uint32_t count, wait_for_all, timeout_ms, result;
};

/* Memory */

#define KFD_MEMORY_VRAM (1U << 0)
#define KFD_MEMORY_GTT (1U << 1)
#define KFD_MEMORY_USERPTR (1U << 2)
#define KFD_MEMORY_DOORBELL (1U << 3)
#define KFD_MEMORY_MMIO (1U << 4)
#define KFD_MEMORY_EXT_COHERENT (1U << 24)
#define KFD_MEMORY_UNCACHED (1U << 25)
#define KFD_MEMORY_COHERENT (1U << 26)
#define KFD_MEMORY_AQL_RING (1U << 27)
#define KFD_MEMORY_PUBLIC (1U << 29)
#define KFD_MEMORY_EXECUTABLE (1U << 30)
#define KFD_MEMORY_WRITABLE (1U << 31)

struct kfd_allocate {
    uint64_t address, size, handle;
    uint64_t mmap_offset; /* For a user pointer, the host address comes in here. */
    uint32_t gpu_id, flags;
};

struct kfd_map {
    uint64_t handle, gpu_ids;
    uint32_t count, done;
};

struct kfd_dmabuf_info {
    uint64_t size, metadata;
    uint32_t metadata_size, gpu_id, flags, dmabuf;
};

struct kfd_import_dmabuf {
    uint64_t address, handle;
    uint32_t gpu_id, dmabuf;
};

struct kfd_export_dmabuf {
    uint64_t handle;
    uint32_t flags, dmabuf;
};

/* These two are only in AMD's own build of the driver. */
struct kfd_export_ipc {
    uint64_t handle;
    uint32_t key[4], gpu_id, flags;
};

struct kfd_import_ipc {
    uint64_t handle, address, mmap_offset;
    uint32_t key[4], gpu_id, flags;
};

/* Shared virtual memory */

#define KFD_SVM_HOST_ACCESS 0x1U
#define KFD_SVM_COHERENT 0x2U
#define KFD_SVM_READ_ONLY 0x8U
#define KFD_SVM_EXECUTABLE 0x10U
#define KFD_SVM_READ_MOSTLY 0x20U
#define KFD_SVM_EXT_COHERENT 0x80U
#define KFD_SVM_IN_HOST_MEMORY 0U
#define KFD_SVM_NO_LOCATION UINT32_MAX

enum kfd_svm_operation {
    KFD_SVM_SET,
    KFD_SVM_GET,
};

enum kfd_svm_attribute_type {
    KFD_SVM_PREFERRED_LOCATION,
    KFD_SVM_PREFETCH_LOCATION,
    KFD_SVM_ACCESS,
    KFD_SVM_ACCESS_IN_PLACE,
    KFD_SVM_NO_ACCESS,
    KFD_SVM_SET_FLAGS,
    KFD_SVM_CLEAR_FLAGS,
    KFD_SVM_GRANULARITY,
};

struct kfd_svm_attribute {
    uint32_t type, value;
};

struct kfd_svm {
    uint64_t address, size;
    uint32_t operation, count;
    struct kfd_svm_attribute attributes[];
};
