/* KFD's table of ioctls, and those that only describe or set up the process. */
#include <errno.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "driver/ioctls.h"
#include "driver/kfd_abi.h"
#include "driver/mappings.h"
#include "driver/xnack.h"
#include "node/identity.h"
#include "quirks/teardown.h"

#define APERTURE_SIZE (1ULL << 32)

static int check_gpu(const struct mg_ioctl_call *call, uint32_t gpu_id)
{
    return mg_process_find_device(call->process, gpu_id) ? 0 : EINVAL;
}

static int get_version(const struct mg_ioctl_call *call)
{
    *(struct kfd_version *)call->argument = (struct kfd_version){KFD_VERSION_MAJOR, KFD_VERSION_MINOR};
    return 0;
}

/* There are no caches, so all memory is coherent whichever policy is chosen. */
static int set_memory_policy(const struct mg_ioctl_call *call)
{
    const struct kfd_memory_policy *policy = call->argument;
    return policy->default_policy > 1 || policy->alternate_policy > 1 ? EINVAL
                                                                      : check_gpu(call, policy->gpu_id);
}

static int get_clock_counters(const struct mg_ioctl_call *call)
{
    struct kfd_clocks *clocks = call->argument;
    clocks->gpu = mg_process_find_device(call->process, clocks->gpu_id) ? mg_clock_gpu_ticks() : 0;
    clocks->system = mg_clock_read(CLOCK_BOOTTIME);
    clocks->cpu = mg_clock_read(CLOCK_MONOTONIC_RAW);
    clocks->system_hz = 1000000000U;
    return 0;
}

static int get_apertures(const struct mg_ioctl_call *call)
{
    struct kfd_apertures *request = call->argument;
    struct kfd_aperture apertures[MG_MAX_GPUS];
    unsigned capacity = request->count;
    request->count = (uint32_t)mg_min(capacity ? capacity : MG_MAX_GPUS, call->process->config->gpu_count);
    for (unsigned i = 0; i < request->count; i++)
        apertures[i] = (struct kfd_aperture){
            .lds_base = MG_GPU_LDS_APERTURE,
            .lds_limit = MG_GPU_LDS_APERTURE + APERTURE_SIZE - 1,
            .scratch_base = MG_GPU_SCRATCH_APERTURE,
            .scratch_limit = MG_GPU_SCRATCH_APERTURE + APERTURE_SIZE - 1,
            .gpuvm_base = MG_FIRST_GPU_ADDRESS,
            .gpuvm_limit = MG_GPU_ADDRESS_LIMIT - 1,
            .gpu_id = call->process->devices[i].id,
        };
    return !capacity || mg_user_write(request->array, apertures, request->count * sizeof *apertures) ? 0
                                                                                                     : EFAULT;
}

/* Since gfx9 the queue says where scratch is, and the driver ignores this address too. */
static int set_scratch_address(const struct mg_ioctl_call *call)
{
    return check_gpu(call, ((const struct kfd_gpu_value *)call->argument)->gpu_id);
}

/* The device does what ROCr's trap handler would, so that is never run. */
static int set_trap_handler(const struct mg_ioctl_call *call)
{
    return check_gpu(call, ((const struct kfd_trap_handler *)call->argument)->gpu_id);
}

/* Tables of tile modes ended with gfx8. */
static int get_tile_config(const struct mg_ioctl_call *call)
{
    struct kfd_tile_config *config = call->argument;
    *config = (struct kfd_tile_config){config->tiles, config->macro_tiles, .gpu_id = config->gpu_id};
    return check_gpu(call, config->gpu_id);
}

static int acquire_vm(const struct mg_ioctl_call *call)
{
    const struct kfd_acquire_vm *request = call->argument;
    struct mg_device *device = mg_process_find_device(call->process, request->gpu_id);
    struct mg_device_file file;
    if (!device || !mg_descriptor_identify((int)request->drm_file, &file) ||
        major(file.device) != MG_DRM_MAJOR || mg_descriptor_gpu(file.device) != device->index)
        return EINVAL;
    device->acquired = true;
    return 0;
}

static int enable_runtime(const struct mg_ioctl_call *call)
{
    struct kfd_runtime *runtime = call->argument;
    bool enable = runtime->mode & KFD_RUNTIME_ENABLE;
    if (enable && call->process->r_debug)
        return EBUSY;
    if (!enable)
        mg_teardown_await_ipc_thread();
    uint64_t r_debug = enable ? runtime->r_debug : 0;
    if (atomic_exchange(&call->process->r_debug, r_debug) != r_debug)
        mg_debugging_announce_runtime(call->process);
    /* Otherwise ROCr would try to dump the waves itself on a fault, through the debugger's ioctls. */
    runtime->capabilities = KFD_RUNTIME_CORE_DUMPS;
    return 0;
}

const struct mg_ioctl mg_kfd_ioctls[256] = {
    [0x01] = {"GET_VERSION", get_version, sizeof(struct kfd_version)},
    [0x02] = {"CREATE_QUEUE", mg_kfd_create_queue, sizeof(struct kfd_create_queue)},
    [0x03] = {"DESTROY_QUEUE", mg_kfd_destroy_queue, sizeof(struct kfd_id)},
    [0x04] = {"SET_MEMORY_POLICY", set_memory_policy, sizeof(struct kfd_memory_policy)},
    [0x05] = {"GET_CLOCK_COUNTERS", get_clock_counters, sizeof(struct kfd_clocks), .unlocked = true},
    [0x06] = {"GET_PROCESS_APERTURES"},
    [0x07] = {"UPDATE_QUEUE", mg_kfd_update_queue, sizeof(struct kfd_update_queue)},
    [0x08] = {"CREATE_EVENT", mg_kfd_create_event, sizeof(struct kfd_create_event)},
    [0x09] = {"DESTROY_EVENT", mg_kfd_destroy_event, sizeof(struct kfd_id), .unlocked = true},
    [0x0a] = {"SET_EVENT", mg_kfd_set_event, sizeof(struct kfd_id), .unlocked = true},
    [0x0b] = {"RESET_EVENT", mg_kfd_reset_event, sizeof(struct kfd_id), .unlocked = true},
    [0x0c] = {"WAIT_EVENTS", mg_kfd_wait_events, sizeof(struct kfd_wait_events), .unlocked = true},
    [0x11] = {"SET_SCRATCH_BACKING_VA", set_scratch_address, sizeof(struct kfd_gpu_value)},
    [0x12] = {"GET_TILE_CONFIG", get_tile_config, sizeof(struct kfd_tile_config)},
    [0x13] = {"SET_TRAP_HANDLER", set_trap_handler, sizeof(struct kfd_trap_handler)},
    [0x14] = {"GET_PROCESS_APERTURES_NEW", get_apertures, sizeof(struct kfd_apertures)},
    [0x15] = {"ACQUIRE_VM", acquire_vm, sizeof(struct kfd_acquire_vm)},
    [0x16] = {"ALLOC_MEMORY_OF_GPU", mg_kfd_allocate, sizeof(struct kfd_allocate)},
    [0x17] = {"FREE_MEMORY_OF_GPU", mg_kfd_free, sizeof(uint64_t)},
    [0x18] = {"MAP_MEMORY_TO_GPU", mg_kfd_map, sizeof(struct kfd_map)},
    [0x19] = {"UNMAP_MEMORY_FROM_GPU", mg_kfd_unmap, sizeof(struct kfd_map)},
    [0x1a] = {"SET_CU_MASK", mg_kfd_set_cu_mask, sizeof(struct kfd_cu_mask)},
    [0x1b] = {"GET_QUEUE_WAVE_STATE"},
    [0x1c] = {"GET_DMABUF_INFO", mg_kfd_dmabuf_info, sizeof(struct kfd_dmabuf_info)},
    [0x1d] = {"IMPORT_DMABUF", mg_kfd_import_dmabuf, sizeof(struct kfd_import_dmabuf)},
    [0x1e] = {"ALLOC_QUEUE_GWS", mg_kfd_allocate_gws, sizeof(struct kfd_queue_gws)},
    [0x1f] = {"SMI_EVENTS"},
    [0x20] = {"SVM", mg_kfd_svm, sizeof(struct kfd_svm)},
    [0x21] = {"SET_XNACK_MODE", mg_kfd_set_xnack_mode, sizeof(int32_t)},
    [0x22] = {"CRIU_OP"},
    [0x23] = {"AVAILABLE_MEMORY", mg_kfd_available_memory, sizeof(struct kfd_gpu_value)},
    [0x24] = {"EXPORT_DMABUF", mg_kfd_export_dmabuf, sizeof(struct kfd_export_dmabuf)},
    [0x25] = {"RUNTIME_ENABLE", enable_runtime, sizeof(struct kfd_runtime)},
    [0x26] = {"DBG_TRAP"}, /* It goes to debugger.c, since it is about another process. */
    [0x27] = {"CREATE_PROCESS"},
    [0x28] = {"PROFILER"},
    [0x80] = {"IPC_IMPORT_HANDLE", mg_kfd_import_ipc, sizeof(struct kfd_import_ipc)},
    [0x81] = {"IPC_EXPORT_HANDLE", mg_kfd_export_ipc, sizeof(struct kfd_export_ipc)},
    [0x84] = {"RLC_SPM"},
    [0x85] = {"PC_SAMPLE"},
};
