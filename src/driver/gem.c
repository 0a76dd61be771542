/* Buffers as DRM knows them. ROCr imports a dma-buf here to map parts of it at addresses of its choice. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "driver/backing.h"
#include "driver/drm_abi.h"
#include "driver/ioctls.h"
#include "driver/mappings.h"
#include "driver/sync_objects.h"

/* Known to the program by its number plus one, and only through the file that imported it. */
struct mg_gem_handle {
    uint32_t number;
    uint64_t file;
    struct mg_backing *backing;
    struct mg_gem_handle *next; /* Of the same backing. */
    uint64_t *addresses;        /* Where it is mapped. */
    size_t address_count, address_capacity;
};

static struct mg_gem_handle *find_handle(const struct mg_ioctl_call *call, uint32_t name)
{
    struct mg_gem_handle *handle = mg_table_get(&call->process->gem_handles, name - 1ULL);
    return handle && handle->file == call->file.identity ? handle : NULL;
}

/* A file has one handle for a buffer, however often it imports it. */
int mg_drm_import(const struct mg_ioctl_call *call)
{
    struct drm_prime *request = call->argument;
    struct mg_backing *backing;
    int error = mg_backing_import(call->process, request->dmabuf, &backing);
    if (error)
        return error;
    struct mg_gem_handle *handle = backing->gem_handles;
    while (handle && handle->file != call->file.identity)
        handle = handle->next;
    if (handle) {
        mg_backing_release(call->process, backing);
    } else {
        handle = mg_alloc(sizeof *handle);
        *handle = (struct mg_gem_handle){
            .file = call->file.identity, .backing = backing, .next = backing->gem_handles};
        handle->number = mg_table_add(&call->process->gem_handles, handle);
        backing->gem_handles = handle;
    }
    request->handle = handle->number + 1;
    return 0;
}

int mg_drm_export(const struct mg_ioctl_call *call)
{
    struct drm_prime *request = call->argument;
    const struct mg_gem_handle *handle = find_handle(call, request->handle);
    return handle ? mg_backing_export(call->process, handle->backing, request->flags, &request->dmabuf)
                  : ENOENT;
}

int mg_drm_close(const struct mg_ioctl_call *call)
{
    struct mg_gem_handle *handle = find_handle(call, *(const uint32_t *)call->argument);
    if (!handle)
        return EINVAL;
    for (size_t i = 0; i < handle->address_count; i++)
        mg_mappings_remove(call->device, handle->addresses[i], handle);
    struct mg_gem_handle **link = &handle->backing->gem_handles;
    while (*link != handle)
        link = &(*link)->next;
    *link = handle->next;
    mg_backing_release(call->process, handle->backing);
    mg_table_remove(&call->process->gem_handles, handle->number);
    free(handle->addresses);
    free(handle);
    return 0;
}

int mg_drm_mmap(const struct mg_ioctl_call *call)
{
    union amdgpu_mmap *request = call->argument;
    const struct mg_gem_handle *handle = find_handle(call, request->handle);
    if (!handle)
        return ENOENT;
    request->offset = handle->backing->block.offset;
    return 0;
}

int mg_drm_metadata(const struct mg_ioctl_call *call)
{
    struct amdgpu_metadata *request = call->argument;
    const struct mg_gem_handle *handle = find_handle(call, request->handle);
    if (!handle)
        return ENOENT;
    struct mg_message message = {.kind = MG_REQUEST_SET_METADATA, .block = handle->backing->block};
    struct mg_buffer_metadata *metadata = &message.metadata;
    if (request->operation == AMDGPU_SET_METADATA) {
        *metadata = (struct mg_buffer_metadata){
            .flags = request->flags, .tiling = request->tiling, .size = request->size};
        memcpy(metadata->words, request->words, mg_min(request->size, sizeof request->words));
        return mg_client_call(call->process->node, &message, -1, NULL);
    }
    if (request->operation != AMDGPU_GET_METADATA)
        return EINVAL;
    int error = mg_backing_get_metadata(call->process, handle->backing, metadata);
    request->flags = metadata->flags;
    request->tiling = metadata->tiling;
    request->size = metadata->size;
    memcpy(request->words, metadata->words, metadata->size);
    return error;
}

int mg_drm_buffer_operation(const struct mg_ioctl_call *call)
{
    const struct amdgpu_buffer_operation *request = call->argument;
    const struct mg_gem_handle *handle = find_handle(call, request->handle);
    if (!handle)
        return ENOENT;
    if (request->operation != AMDGPU_GET_CREATION)
        return mg_ioctl_refuse("operation %u of AMDGPU_GEM_OP", request->operation);
    const struct mg_arena_block *block = &handle->backing->block;
    struct amdgpu_creation creation = {
        .size = block->size,
        .alignment = MG_PAGE_SIZE,
        .domains = block->is_vram ? AMDGPU_DOMAIN_VRAM : AMDGPU_DOMAIN_GTT,
        .flags = block->flags & KFD_MEMORY_PUBLIC ? AMDGPU_CPU_ACCESS_REQUIRED : 0,
    };
    return mg_user_write(request->value, &creation, sizeof creation) ? 0 : EFAULT;
}

static int map_part(struct mg_device *device, struct mg_gem_handle *handle, const struct amdgpu_va *request)
{
    uint64_t size = handle->backing->block.size;
    if (request->offset % MG_PAGE_SIZE || request->offset > size || request->size > size - request->offset)
        return EINVAL;
    unsigned rights = (request->flags & AMDGPU_PAGE_READABLE ? MG_READ : 0) |
                      (request->flags & AMDGPU_PAGE_WRITABLE ? MG_WRITE : 0) |
                      (request->flags & AMDGPU_PAGE_EXECUTABLE ? MG_EXECUTE : 0);
    struct mg_mapping pages = {.start = request->address,
                               .size = request->size,
                               .host = (uint8_t *)handle->backing->host + request->offset,
                               .rights = rights};
    int error = mg_mappings_add(device, pages, handle->backing, handle);
    if (error)
        return error;
    handle->backing->was_mapped_by_drm = true;
    handle->addresses = mg_alloc_grow(handle->addresses, &handle->address_capacity, handle->address_count + 1,
                                      sizeof *handle->addresses);
    handle->addresses[handle->address_count++] = request->address;
    return 0;
}

static int unmap_part(struct mg_device *device, struct mg_gem_handle *handle, uint64_t address)
{
    for (size_t i = 0; i < handle->address_count; i++) {
        if (handle->addresses[i] == address) {
            handle->addresses[i] = handle->addresses[--handle->address_count];
            mg_mappings_remove(device, address, handle);
            return 0;
        }
    }
    return ENOENT;
}

int mg_drm_va(const struct mg_ioctl_call *call)
{
    const struct amdgpu_va *request = call->argument;
    if (request->operation != AMDGPU_VA_MAP && request->operation != AMDGPU_VA_UNMAP)
        return mg_ioctl_refuse("operation %u of AMDGPU_GEM_VA", request->operation);
    struct mg_gem_handle *handle = find_handle(call, request->handle);
    struct mg_sync_object *timeline = mg_sync_objects_find(call, request->timeline);
    if (!handle || (request->timeline && !timeline))
        return ENOENT;
    int error = mg_sync_objects_check_inputs(call, request->inputs, request->input_count);
    if (!error)
        error = request->operation == AMDGPU_VA_MAP ? map_part(call->device, handle, request)
                                                    : unmap_part(call->device, handle, request->address);
    if (!error && timeline)
        mg_sync_objects_signal(call->process, timeline, request->timeline_point);
    return error;
}
