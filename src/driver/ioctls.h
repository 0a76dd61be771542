/* The handlers of the ioctls. Each returns 0, an errno, or minus a count for the caller, and gets a copy of
 * the argument that is at least as long as its structure. */
#pragma once

#include "driver/descriptor.h"
#include "driver/process.h"

struct mg_ioctl_call {
    struct mg_process *process;
    struct mg_device *device; /* That of a DRM node. */
    struct mg_device_file file;
    void *argument;
    size_t argument_size; /* As the caller gave it. */
};

typedef int mg_ioctl_handler(const struct mg_ioctl_call *call);

struct mg_ioctl {
    const char *name;
    mg_ioctl_handler *handler; /* NULL for one that is not implemented. */
    size_t size;
    bool unlocked; /* It runs without the process's lock. */
};

/* By the request's number. */
extern const struct mg_ioctl mg_kfd_ioctls[256], mg_drm_ioctls[256];

/* Says that the thing named is not implemented, the first time that it is asked for. Returns EINVAL. */
int mg_ioctl_refuse(const char *format, ...) MG_PRINTF(1);

/* buffers.c */
mg_ioctl_handler mg_kfd_allocate, mg_kfd_free, mg_kfd_map, mg_kfd_unmap, mg_kfd_available_memory;
mg_ioctl_handler mg_kfd_dmabuf_info, mg_kfd_import_dmabuf, mg_kfd_export_dmabuf;
mg_ioctl_handler mg_kfd_import_ipc, mg_kfd_export_ipc;

/* events.c */
mg_ioctl_handler mg_kfd_create_event, mg_kfd_destroy_event, mg_kfd_set_event, mg_kfd_reset_event;
mg_ioctl_handler mg_kfd_wait_events;

/* queues.c */
mg_ioctl_handler mg_kfd_create_queue, mg_kfd_destroy_queue, mg_kfd_update_queue, mg_kfd_set_cu_mask;
mg_ioctl_handler mg_kfd_allocate_gws;

/* svm.c */
mg_ioctl_handler mg_kfd_svm;

/* gem.c */
mg_ioctl_handler mg_drm_import, mg_drm_export, mg_drm_close, mg_drm_mmap, mg_drm_metadata;
mg_ioctl_handler mg_drm_buffer_operation, mg_drm_va;

/* sync_objects.c */
mg_ioctl_handler mg_drm_sync_create, mg_drm_sync_destroy, mg_drm_sync_reset, mg_drm_sync_query;
mg_ioctl_handler mg_drm_sync_signal, mg_drm_sync_signal_points, mg_drm_sync_wait, mg_drm_sync_wait_for_points;

/* drm_info.c */
mg_ioctl_handler mg_drm_info;
