/* Opens device files, and takes their ioctls to the handlers. */
#include "driver/driver.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/untraced.h"
#include "base/wakeup.h"
#include "driver/clones.h"
#include "driver/debuggee.h"
#include "driver/debugger.h"
#include "driver/drm_abi.h"
#include "driver/ioctls.h"
#include "driver/kernel_names.h"
#include "driver/kfd_abi.h"
#include "driver/paths.h"
#include "driver/queues.h"
#include "node/arena.h"
#include "node/identity.h"

static bool exists(dev_t device, const struct mg_node_config *config)
{
    if (major(device) == MG_UVERBS_MAJOR)
        return minor(device) - MG_FIRST_UVERBS_MINOR < config->profile.nics_per_node;
    return major(device) == MG_KFD_MAJOR ||
           (minor(device) < 2 * MG_FIRST_RENDER_MINOR && mg_descriptor_gpu(device) < config->gpu_count);
}

static int start_computing(struct mg_process *process)
{
    mg_debuggee_listen(process);
    mg_kernel_names_prepare();
    mg_gpu_link_to_monitor();
    pthread_mutex_lock(&process->lock);
    int error = mg_client_announce(process->node, mg_queues_describe, process);
    pthread_mutex_unlock(&process->lock);
    process->has_opened_kfd = !error;
    return error;
}

/* A debugger is none of the GPU's processes. */
static bool is_served_apart(const struct mg_node_config *config)
{
    return mg_clones_are_served_apart(config) || (mg_debugger_is_this_process() && !mg_process_peek());
}

int mg_driver_open(dev_t device, int flags)
{
    int saved_errno = errno;
    const struct mg_node_config *config = mg_paths_node_config();
    if (!config || !exists(device, config)) {
        errno = config ? ENOENT : ENODEV;
        return -1;
    }
    if (is_served_apart(config))
        return mg_clones_open(config, device, flags);
    struct mg_process *process = mg_process_get();
    int error = !process ? ENODEV : major(device) == MG_KFD_MAJOR ? start_computing(process) : 0;
    int arena = error ? -1 : mg_client_arena(process->node);
    if (!error && arena < 0)
        error = EIO;
    errno = error ? error : saved_errno;
    return error ? -1 : mg_descriptor_open(arena, device, flags);
}

void mg_driver_correct_status(int descriptor, struct stat *status)
{
    struct mg_device_file file;
    if (status->st_size == MG_ARENA_SIZE && mg_descriptor_identify(descriptor, &file))
        mg_paths_describe_device(file.device, status);
}

int mg_ioctl_refuse(const char *format, ...)
{
    static _Atomic uint32_t told[256]; /* Hashes of the messages. Once it is full, new ones are repeated. */
    char what[96];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    uint32_t hash = mg_hash(what, strlen(what)) | 1;
    for (size_t i = 0; i < MG_COUNT(told); i++) {
        uint32_t earlier = 0;
        if (atomic_compare_exchange_strong(&told[i], &earlier, hash))
            break;
        if (earlier == hash)
            return EINVAL;
    }
    mg_log("%s is not implemented", what);
    return EINVAL;
}

struct handling {
    const struct mg_ioctl *ioctl;
    const struct mg_ioctl_call *call;
    int error;
};

static void handle_ioctl(void *argument)
{
    struct handling *handling = argument;
    pthread_mutex_t *lock = handling->ioctl->unlocked ? NULL : &handling->call->process->lock;
    if (lock)
        pthread_mutex_lock(lock);
    handling->error = handling->ioctl->handler(handling->call);
    if (lock)
        pthread_mutex_unlock(lock);
}

/* As in Linux, an argument from an older or newer header is extended with zeros or partly ignored. */
static int run_handler(const struct mg_ioctl *ioctl, struct mg_ioctl_call call, unsigned long request,
                       void *argument)
{
    uint64_t copy[mg_max(ioctl->size, _IOC_SIZE(request)) / sizeof(uint64_t) + 1];
    call.argument = memset(copy, 0, sizeof copy);
    call.argument_size = _IOC_SIZE(request);
    if (_IOC_DIR(request) & _IOC_WRITE && !mg_user_read((uintptr_t)argument, copy, call.argument_size))
        return EFAULT;

    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    struct handling handling = {ioctl, &call, 0};
    mg_untraced_call(handle_ioctl, &handling);
    int error = handling.error;
    pthread_setcancelstate(cancellation, NULL);

    if (_IOC_DIR(request) & _IOC_READ && !mg_user_write((uintptr_t)argument, copy, call.argument_size))
        error = EFAULT;
    if (error)
        mg_log_verbose("ioctl %s: %s", ioctl->name, strerror(error));
    return error;
}

static int dispatch(const struct mg_device_file *file, unsigned long request, void *argument)
{
    bool is_kfd = major(file->device) == MG_KFD_MAJOR;
    if (major(file->device) == MG_UVERBS_MAJOR ||
        _IOC_TYPE(request) != (is_kfd ? KFD_IOCTL_TYPE : DRM_IOCTL_TYPE))
        return ENOTTY;
    if (is_kfd && file->opener != getpid())
        return EBADF; /* KFD refuses a descriptor that another process opened. */
    const struct mg_node_config *config = mg_paths_node_config();
    int error = 0;
    if (config && request == _IOWR(KFD_IOCTL_TYPE, KFD_DEBUG_TRAP, struct kfd_debug_trap))
        return mg_debugger_ioctl(config, argument);
    if (config && is_served_apart(config) && mg_clones_answer(config, request, argument, &error))
        return error;
    struct mg_ioctl_call call = {.process = mg_process_get(), .file = *file};
    if (!call.process)
        return ENODEV;
    if (is_kfd && !call.process->has_opened_kfd && (error = start_computing(call.process)))
        return error;
    if (!is_kfd) {
        if (mg_descriptor_gpu(file->device) >= call.process->config->gpu_count)
            return ENODEV;
        call.device = &call.process->devices[mg_descriptor_gpu(file->device)];
    }
    const struct mg_ioctl *ioctl = &(is_kfd ? mg_kfd_ioctls : mg_drm_ioctls)[_IOC_NR(request)];
    if (!ioctl->handler)
        return mg_ioctl_refuse("%s ioctl %#04x (%s)", is_kfd ? "KFD" : "DRM", (unsigned)_IOC_NR(request),
                               ioctl->name ? ioctl->name : "unknown");
    return run_handler(ioctl, call, request, argument);
}

bool mg_driver_ioctl(int descriptor, unsigned long request, void *argument, int *error)
{
    struct mg_device_file file;
    if ((_IOC_TYPE(request) != KFD_IOCTL_TYPE && _IOC_TYPE(request) != DRM_IOCTL_TYPE) ||
        !mg_descriptor_identify(descriptor, &file))
        return false;
    int saved_errno = errno;
    /* ROCr rings doorbells of its own around most of its ioctls. */
    mg_wakeup_worker(MG_WAKEUP_EVENTUALLY);
    *error = dispatch(&file, request, argument);
    errno = saved_errno;
    return true;
}
