/* DRM's table of ioctls, and those that describe the driver. */
#include <errno.h>
#include <string.h>

#include "driver/drm_abi.h"
#include "driver/ioctls.h"

#define CAPABILITY_PRIME 0x5
#define CAPABILITY_SYNC_OBJECTS 0x13
#define CAPABILITY_TIMELINES 0x14
#define PRIME_IMPORT_AND_EXPORT 3

/* The length is that of the whole text, which is not terminated. */
static bool give_text(struct drm_text *out, const char *text)
{
    size_t size = out->buffer ? mg_min(out->length, strlen(text)) : 0;
    out->length = strlen(text);
    return mg_user_write(out->buffer, text, size);
}

static int get_version(const struct mg_ioctl_call *call)
{
    struct drm_driver_version *version = call->argument;
    version->major = 3;
    version->minor = 64;
    version->patch = 0;
    bool given = give_text(&version->name, "amdgpu") && give_text(&version->date, "0") &&
                 give_text(&version->description, "AMD GPU");
    return given ? 0 : EFAULT;
}

/* Only the caller itself is ever listed. */
static int get_client(const struct mg_ioctl_call *call)
{
    struct drm_client_info *client = call->argument;
    if (client->index != 0)
        return EINVAL;
    *client = (struct drm_client_info){.authenticated = 1, .pid = (uint64_t)call->process->pid};
    return 0;
}

static int get_capability(const struct mg_ioctl_call *call)
{
    struct drm_capability *capability = call->argument;
    if (capability->which == CAPABILITY_PRIME)
        capability->value = PRIME_IMPORT_AND_EXPORT;
    else
        capability->value =
            capability->which == CAPABILITY_SYNC_OBJECTS || capability->which == CAPABILITY_TIMELINES;
    return 0;
}

const struct mg_ioctl mg_drm_ioctls[256] = {
    [0x00] = {"VERSION", get_version, sizeof(struct drm_driver_version)},
    [0x05] = {"GET_CLIENT", get_client, sizeof(struct drm_client_info)},
    [0x09] = {"GEM_CLOSE", mg_drm_close, sizeof(uint32_t)},
    [0x0c] = {"GET_CAP", get_capability, sizeof(struct drm_capability)},
    [0x2d] = {"PRIME_HANDLE_TO_FD", mg_drm_export, sizeof(struct drm_prime)},
    [0x2e] = {"PRIME_FD_TO_HANDLE", mg_drm_import, sizeof(struct drm_prime)},
    [0x40] = {"AMDGPU_GEM_CREATE"},
    [0x41] = {"AMDGPU_GEM_MMAP", mg_drm_mmap, sizeof(union amdgpu_mmap)},
    [0x42] = {"AMDGPU_CTX"},
    [0x43] = {"AMDGPU_BO_LIST"},
    [0x44] = {"AMDGPU_CS"},
    [0x45] = {"AMDGPU_INFO", mg_drm_info, sizeof(struct amdgpu_info)},
    [0x46] = {"AMDGPU_GEM_METADATA", mg_drm_metadata, sizeof(struct amdgpu_metadata)},
    [0x47] = {"AMDGPU_GEM_WAIT_IDLE"},
    [0x48] = {"AMDGPU_GEM_VA", mg_drm_va, sizeof(struct amdgpu_va)},
    [0x50] = {"AMDGPU_GEM_OP", mg_drm_buffer_operation, sizeof(struct amdgpu_buffer_operation)},
    [0x51] = {"AMDGPU_GEM_USERPTR"},
    [0xbf] = {"SYNCOBJ_CREATE", mg_drm_sync_create, sizeof(struct drm_sync_handle)},
    [0xc0] = {"SYNCOBJ_DESTROY", mg_drm_sync_destroy, sizeof(struct drm_sync_handle)},
    [0xc1] = {"SYNCOBJ_HANDLE_TO_FD"},
    [0xc2] = {"SYNCOBJ_FD_TO_HANDLE"},
    [0xc3] = {"SYNCOBJ_WAIT", mg_drm_sync_wait, sizeof(struct drm_sync_wait)},
    [0xc4] = {"SYNCOBJ_RESET", mg_drm_sync_reset, sizeof(struct drm_sync_array)},
    [0xc5] = {"SYNCOBJ_SIGNAL", mg_drm_sync_signal, sizeof(struct drm_sync_array)},
    [0xca] = {"SYNCOBJ_TIMELINE_WAIT", mg_drm_sync_wait_for_points, sizeof(struct drm_sync_timeline_wait)},
    [0xcb] = {"SYNCOBJ_QUERY", mg_drm_sync_query, sizeof(struct drm_sync_points)},
    [0xcc] = {"SYNCOBJ_TRANSFER"},
    [0xcd] = {"SYNCOBJ_TIMELINE_SIGNAL", mg_drm_sync_signal_points, sizeof(struct drm_sync_points)},
    [0xcf] = {"SYNCOBJ_EVENTFD"},
};
