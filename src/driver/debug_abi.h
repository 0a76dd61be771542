/* The arguments of KFD's DBG_TRAP ioctl, as Linux lays them out. */
#pragma once

#include <stdint.h>

#define KFD_DEBUG_TRAP 0x26

/* Exceptions, besides enum mg_queue_exception. Each is the bit before its code. */
#define KFD_EXCEPTION_QUEUE_NEW (1ULL << 30)
#define KFD_EXCEPTION_DEVICE_MEMORY_VIOLATION (1ULL << 32)
#define KFD_EXCEPTION_CODE_RUNTIME 48
#define KFD_EXCEPTION_RUNTIME (1ULL << (KFD_EXCEPTION_CODE_RUNTIME - 1))

/* A topology node's capability, and its debug_prop: a watchpoint's mask has bits 0 to 29, and every wave
 * starts with its dispatch in its TTMP registers. */
#define KFD_CAPABILITY_DEBUG 0x8000U
#define KFD_CAPABILITY_PRECISE_MEMORY 0x40000U
#define KFD_DEBUG_PROPERTIES (29U << 4 | 0x400U)

#define KFD_DEBUG_QUEUE_ERROR (1U << 30)
#define KFD_DEBUG_QUEUE_INVALID (1U << 31)
#define KFD_DEBUG_TRAP_ON_WATCHPOINT 128U
#define KFD_DEBUG_PRECISE_MEMORY 1U

enum kfd_debug_operation {
    KFD_DEBUG_ENABLE,
    KFD_DEBUG_DISABLE,
    KFD_DEBUG_SEND_RUNTIME_EVENT,
    KFD_DEBUG_SET_EXCEPTIONS,
    KFD_DEBUG_SET_LAUNCH_OVERRIDE,
    KFD_DEBUG_SET_LAUNCH_MODE,
    KFD_DEBUG_SUSPEND_QUEUES,
    KFD_DEBUG_RESUME_QUEUES,
    KFD_DEBUG_SET_WATCH,
    KFD_DEBUG_CLEAR_WATCH,
    KFD_DEBUG_SET_FLAGS,
    KFD_DEBUG_QUERY_EVENT,
    KFD_DEBUG_QUERY_EXCEPTION,
    KFD_DEBUG_SNAPSHOT_QUEUES,
    KFD_DEBUG_SNAPSHOT_DEVICES,
    KFD_DEBUG_OPERATIONS,
};

enum kfd_launch_mode {
    KFD_LAUNCH_NORMALLY,
    KFD_LAUNCH_HALTED,
};

struct kfd_debug_trap {
    uint32_t pid, operation;
    union {
        struct {
            uint64_t exceptions, runtime;
            uint32_t runtime_size, notifier;
        } enable;
        struct {
            uint64_t exceptions;
            uint32_t gpu_id, queue_id;
        } event; /* Also of SET_EXCEPTIONS. */
        struct {
            uint32_t mode, enabled, requested;
        } override;
        uint32_t launch_mode, flags;
        struct {
            uint64_t cleared, ids;
            uint32_t count, grace_period;
        } suspend;
        struct {
            uint64_t ids;
            uint32_t count;
        } resume;
        struct {
            uint64_t address;
            uint32_t mode, mask, gpu_id, id;
        } set_watch;
        struct {
            uint32_t gpu_id, id;
        } clear_watch;
        struct {
            uint64_t address;
            uint32_t size, source, code, clears;
        } exception;
        struct {
            uint64_t cleared, entries;
            uint32_t count, entry_size;
        } snapshot;
    };
};

struct kfd_runtime_info {
    uint64_t r_debug;
    uint32_t is_enabled, sets_up_ttmps;
};

struct kfd_queue_snapshot {
    uint64_t exceptions, ring, write_pointer, read_pointer, save_area;
    uint32_t queue_id, gpu_id, ring_size, type, save_area_size, pad;
};

struct kfd_device_snapshot {
    uint64_t exceptions, lds_base, lds_limit, scratch_base, scratch_limit, gpuvm_base, gpuvm_limit;
    uint32_t gpu_id, location, vendor, device, revision, subsystem_vendor, subsystem_device, firmware;
    uint32_t gfx_target_version, simds, waves_per_simd, arrays, arrays_per_engine, xccs;
    uint32_t capability, debug_properties;
};
