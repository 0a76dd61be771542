/* KFD's buffers: allocation, mapping on GPUs, and sharing with other processes. */
#include "driver/buffers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "driver/ioctls.h"
#include "driver/kfd_abi.h"
#include "driver/mappings.h"
#include "driver/queues.h"
#include "node/identity.h"

#define KINDS (KFD_MEMORY_VRAM | KFD_MEMORY_GTT | KFD_MEMORY_USERPTR | KFD_MEMORY_DOORBELL | KFD_MEMORY_MMIO)
#define AVAILABLE_MEMORY_GRANULE (2U << 20)

struct buffer {
    struct mg_device *device;
    struct mg_backing *backing; /* NULL for the program's own memory. */
    void *host;
    uint64_t address; /* 0 for one that is only ever exported. */
    uint64_t size;
    uint32_t flags;
    uint64_t mapped; /* A bit for each GPU. */
};

/* A handle is the GPU's id above the buffer's number. */
static uint64_t add_buffer(struct buffer buffer)
{
    if (buffer.backing) {
        buffer.host = buffer.backing->host;
        buffer.size = buffer.backing->block.size;
    }
    struct buffer *kept = mg_alloc(sizeof *kept);
    *kept = buffer;
    return (uint64_t)buffer.device->id << 32 | mg_table_add(&buffer.device->process->buffers, kept);
}

static struct buffer *find_buffer(struct mg_process *process, uint64_t handle)
{
    struct buffer *buffer = mg_table_get(&process->buffers, (uint32_t)handle);
    return buffer && buffer->device->id == handle >> 32 ? buffer : NULL;
}

struct mg_backing *mg_buffers_hold(struct mg_process *process, uint64_t handle)
{
    struct buffer *buffer = find_buffer(process, handle);
    if (!buffer || !buffer->backing)
        return NULL;
    buffer->backing->references++;
    return buffer->backing;
}

static int adopt_host_memory(struct buffer *buffer, uint64_t host)
{
    buffer->host = mg_user_pointer(host);
    if (!host || host % MG_PAGE_SIZE)
        return EINVAL;
    return msync(buffer->host, buffer->size, MS_ASYNC) == 0 ? 0 : EFAULT;
}

static int provide_memory(struct buffer *buffer, uint64_t host)
{
    uint32_t kind = buffer->flags & KINDS;
    if (kind != KFD_MEMORY_VRAM &&
        buffer->size > mg_max(mg_identity_host_memory(), buffer->device->process->config->profile.gtt_bytes))
        return ENOMEM;
    switch (kind) {
    case KFD_MEMORY_USERPTR:
        return adopt_host_memory(buffer, host);
    case KFD_MEMORY_DOORBELL:
        return buffer->size == MG_DOORBELL_BYTES ? mg_queues_hold_doorbells(buffer->device, &buffer->backing)
                                                 : EINVAL;
    case KFD_MEMORY_MMIO: /* Its registers flush caches, which we lack, so plain memory serves. */
    case KFD_MEMORY_VRAM:
    case KFD_MEMORY_GTT:
        return mg_backing_allocate(buffer->device, buffer->size, buffer->flags, &buffer->backing);
    default:
        return EINVAL;
    }
}

int mg_kfd_allocate(const struct mg_ioctl_call *call)
{
    struct kfd_allocate *request = call->argument;
    struct buffer buffer = {
        .device = mg_process_find_device(call->process, request->gpu_id),
        .address = request->address,
        /* A ring that is mapped twice in a row is asked for at twice its size. */
        .size = mg_round_up(request->flags & KFD_MEMORY_AQL_RING ? request->size / 2 : request->size,
                            MG_PAGE_SIZE),
        .flags = request->flags,
    };
    if (!buffer.device || !buffer.size)
        return EINVAL;
    if (!buffer.device->acquired)
        return ENODEV;
    int error = provide_memory(&buffer, request->mmap_offset);
    if (error)
        return error;
    request->handle = add_buffer(buffer);
    if (buffer.backing)
        request->mmap_offset = buffer.backing->block.offset;
    return 0;
}

int mg_kfd_free(const struct mg_ioctl_call *call)
{
    uint64_t handle = *(const uint64_t *)call->argument;
    struct buffer *buffer = find_buffer(call->process, handle);
    if (!buffer)
        return EINVAL;
    if (buffer->mapped)
        return EBUSY;
    if (buffer->backing) {
        buffer->backing->is_freed_by_kfd = true;
        mg_backing_release(call->process, buffer->backing);
    }
    mg_table_remove(&call->process->buffers, (uint32_t)handle);
    free(buffer);
    return 0;
}

static int unmap_buffer(struct buffer *buffer, struct mg_device *device)
{
    if (!mg_mappings_remove(device, buffer->address, buffer))
        return EINVAL;
    if (buffer->flags & KFD_MEMORY_AQL_RING)
        mg_mappings_remove(device, buffer->address + buffer->size, buffer);
    buffer->mapped &= ~(1ULL << device->index);
    return 0;
}

static int map_buffer(struct buffer *buffer, struct mg_device *device)
{
    if (buffer->mapped >> device->index & 1)
        return 0;
    unsigned rights = MG_READ | (buffer->flags & KFD_MEMORY_WRITABLE ? MG_WRITE : 0) |
                      (buffer->flags & KFD_MEMORY_EXECUTABLE ? MG_EXECUTE : 0);
    struct mg_mapping pages = {.start = buffer->address,
                               .size = buffer->size,
                               .host = buffer->host,
                               .rights = rights,
                               .type = mg_mappings_choose_type(device, buffer->flags, -1)};
    int error = mg_mappings_add(device, pages, buffer->backing, buffer);
    pages.start += buffer->size;
    if (!error && buffer->flags & KFD_MEMORY_AQL_RING)
        error = mg_mappings_add(device, pages, buffer->backing, buffer);
    if (error)
        unmap_buffer(buffer, device);
    else
        buffer->mapped |= 1ULL << device->index;
    return error;
}

static int on_each_gpu(const struct mg_ioctl_call *call, int (*action)(struct buffer *, struct mg_device *))
{
    struct kfd_map *request = call->argument;
    if (!request->count || request->done > request->count)
        return EINVAL;
    MG_AUTO_FREE uint32_t *gpu_ids = malloc(request->count * sizeof *gpu_ids);
    if (!gpu_ids)
        return ENOMEM;
    if (!mg_user_read(request->gpu_ids, gpu_ids, request->count * sizeof *gpu_ids))
        return EFAULT;
    struct buffer *buffer = find_buffer(call->process, request->handle);
    if (!buffer)
        return ENOMEM; /* Odd, but KFD's answer. */
    for (; request->done < request->count; request->done++) {
        struct mg_device *device = mg_process_find_device(call->process, gpu_ids[request->done]);
        int error = device ? action(buffer, device) : EINVAL;
        if (error)
            return error;
    }
    return 0;
}

int mg_kfd_map(const struct mg_ioctl_call *call)
{
    return on_each_gpu(call, map_buffer);
}

int mg_kfd_unmap(const struct mg_ioctl_call *call)
{
    return on_each_gpu(call, unmap_buffer);
}

uint64_t mg_buffers_available(const struct mg_profile *profile, const struct mg_message *usage)
{
    uint64_t used = mg_profile_prefers_gtt(profile) ? usage->gtt_used : usage->vram_used;
    return (mg_profile_device_memory(profile) - used) / AVAILABLE_MEMORY_GRANULE * AVAILABLE_MEMORY_GRANULE;
}

int mg_kfd_available_memory(const struct mg_ioctl_call *call)
{
    struct kfd_gpu_value *request = call->argument;
    struct mg_device *device = mg_process_find_device(call->process, request->gpu_id);
    struct mg_message usage;
    int error = device ? mg_backing_usage(device, &usage) : EINVAL;
    if (error)
        return error;
    request->value = mg_buffers_available(&call->process->config->profile, &usage);
    return 0;
}

/* What an importer learns of how a buffer was made. */
static uint32_t shared_flags(const struct mg_backing *backing)
{
    return backing->block.is_vram ? backing->block.flags & (KFD_MEMORY_VRAM | KFD_MEMORY_PUBLIC)
                                  : KFD_MEMORY_GTT;
}

static uint64_t add_imported(struct mg_device *device, struct mg_backing *backing, uint64_t address)
{
    uint32_t flags = shared_flags(backing) | KFD_MEMORY_WRITABLE | KFD_MEMORY_EXECUTABLE;
    return add_buffer(
        (struct buffer){.device = device, .backing = backing, .address = address, .flags = flags});
}

int mg_kfd_dmabuf_info(const struct mg_ioctl_call *call)
{
    struct kfd_dmabuf_info *info = call->argument;
    struct mg_backing *backing;
    int error = mg_backing_import(call->process, (int)info->dmabuf, &backing);
    if (error)
        return error;
    info->size = backing->block.size;
    info->gpu_id = call->process->devices[backing->block.gpu].id;
    info->flags = shared_flags(backing);

    struct mg_buffer_metadata metadata;
    error = mg_backing_get_metadata(call->process, backing, &metadata);
    mg_backing_release(call->process, backing);
    if (!error && info->metadata && info->metadata_size < metadata.size)
        error = EINVAL;
    if (!error && info->metadata && !mg_user_write(info->metadata, metadata.words, metadata.size))
        error = EFAULT;
    info->metadata_size = metadata.size;
    return error;
}

int mg_kfd_import_dmabuf(const struct mg_ioctl_call *call)
{
    struct kfd_import_dmabuf *request = call->argument;
    struct mg_device *device = mg_process_find_device(call->process, request->gpu_id);
    struct mg_backing *backing;
    int error = device ? mg_backing_import(call->process, (int)request->dmabuf, &backing) : EINVAL;
    if (!error)
        request->handle = add_imported(device, backing, request->address);
    return error;
}

static int find_exportable(struct mg_process *process, uint64_t handle, const struct mg_backing **backing)
{
    const struct buffer *buffer = find_buffer(process, handle);
    if (!buffer)
        return EINVAL;
    *backing = buffer->backing;
    return buffer->backing ? 0 : EPERM;
}

int mg_kfd_export_dmabuf(const struct mg_ioctl_call *call)
{
    struct kfd_export_dmabuf *request = call->argument;
    const struct mg_backing *backing;
    int error = find_exportable(call->process, request->handle, &backing);
    return error ? error : mg_backing_export(call->process, backing, request->flags, (int *)&request->dmabuf);
}

int mg_kfd_export_ipc(const struct mg_ioctl_call *call)
{
    struct kfd_export_ipc *request = call->argument;
    const struct mg_backing *backing;
    int error = find_exportable(call->process, request->handle, &backing);
    if (error)
        return error;
    struct mg_message message = {
        .kind = MG_REQUEST_EXPORT_KEY, .block = backing->block, .key_flags = request->flags};
    error = mg_client_call(call->process->node, &message, -1, NULL);
    memcpy(request->key, message.key, sizeof request->key);
    return error;
}

int mg_kfd_import_ipc(const struct mg_ioctl_call *call)
{
    struct kfd_import_ipc *request = call->argument;
    struct mg_message message = {.kind = MG_REQUEST_IMPORT_KEY};
    memcpy(message.key, request->key, sizeof message.key);
    struct mg_backing *backing;
    int error = mg_backing_obtain(call->process, &message, -1, &backing);
    if (error)
        return error;
    struct mg_device *device = &call->process->devices[backing->block.gpu];
    request->handle = add_imported(device, backing, request->address);
    request->gpu_id = device->id;
    request->mmap_offset = backing->block.offset;
    request->flags = message.key_flags;
    return 0;
}
