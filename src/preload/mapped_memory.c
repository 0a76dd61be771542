/* Lets --check memory see memory that a program maps: another process's through IPC, and its own through the
 * virtual memory API. */
#include <unistd.h>

#include "check/heap.h"
#include "check/settings.h"
#include "driver/backing.h"
#include "driver/mappings.h"
#include "finding/caller.h"
#include "preload/library.h"
#include "preload/next.h"
#include "preload/pools.h"

struct ipc_handle {
    char bytes[64];
};

static bool is_checked(void)
{
    return mg_check_enabled() & MG_CHECK_MEMORY;
}

/* The owner has left a red zone, unless it runs with no check or had no memory to spare. */
static uint64_t red_zone_after(uint64_t start, uint64_t size)
{
    struct mg_process *process = mg_process_get();
    uint64_t end = start + size;
    pthread_mutex_lock(&process->shared_lock);
    for (unsigned i = 0; i < process->config->gpu_count; i++) {
        const struct mg_mapped_buffer *mapping = mg_mappings_find(&process->devices[i], start, 1);
        end = mapping ? mg_max(end, mapping->end) : end;
    }
    pthread_mutex_unlock(&process->shared_lock);
    return mg_min(end - start - size, MG_HEAP_RED_ZONE);
}

MG_EXPORT int hsa_amd_ipc_memory_attach(const void *handle, size_t size, uint32_t agent_count,
                                        const void *agents, void **pointer)
{
    int status = MG_LIBRARY_NEXT(hsa_amd_ipc_memory_attach, MG_LIBRARY_ROCR)(handle, size, agent_count,
                                                                             agents, pointer);
    if (!status && size && is_checked() && mg_process_get())
        mg_heap_add_mapped(MG_ALLOCATION_OF_PEER, (uintptr_t)*pointer, size,
                           size + red_zone_after((uintptr_t)*pointer, size));
    return status;
}

MG_EXPORT int hsa_amd_ipc_memory_detach(void *pointer)
{
    if (is_checked())
        mg_heap_remove((uintptr_t)pointer);
    return MG_LIBRARY_NEXT(hsa_amd_ipc_memory_detach, MG_LIBRARY_ROCR)(pointer);
}

MG_EXPORT int hipIpcOpenMemHandle(void **pointer, struct ipc_handle handle, unsigned flags)
{
    int status = MG_LIBRARY_NEXT(hipIpcOpenMemHandle, MG_LIBRARY_HIP)(pointer, handle, flags);
    if (!status && is_checked())
        mg_heap_claim((uintptr_t)*pointer, UINT64_MAX, mg_caller_find(__builtin_return_address(0)));
    return status;
}

static int note_reservation(int status, void *const *pointer, size_t size)
{
    if (!status && size && is_checked())
        mg_heap_add_mapped(MG_ALLOCATION_ADDRESS_RANGE, (uintptr_t)*pointer, size,
                           mg_round_up(size, MG_PAGE_SIZE));
    return status;
}

MG_EXPORT int hsa_amd_vmem_address_reserve(void **pointer, size_t size, uint64_t address, uint64_t flags)
{
    int status =
        MG_LIBRARY_NEXT(hsa_amd_vmem_address_reserve, MG_LIBRARY_ROCR)(pointer, size, address, flags);
    return note_reservation(status, pointer, size);
}

MG_EXPORT int hsa_amd_vmem_address_reserve_align(void **pointer, size_t size, uint64_t address,
                                                 uint64_t alignment, uint64_t flags)
{
    int status = MG_LIBRARY_NEXT(hsa_amd_vmem_address_reserve_align, MG_LIBRARY_ROCR)(pointer, size, address,
                                                                                      alignment, flags);
    return note_reservation(status, pointer, size);
}

MG_EXPORT int hsa_amd_vmem_address_free(void *pointer, size_t size)
{
    if (is_checked())
        mg_heap_remove((uintptr_t)pointer);
    return MG_LIBRARY_NEXT(hsa_amd_vmem_address_free, MG_LIBRARY_ROCR)(pointer, size);
}

MG_EXPORT int hipMemAddressReserve(void **pointer, size_t size, size_t alignment, void *address,
                                   unsigned long long flags)
{
    int status =
        MG_LIBRARY_NEXT(hipMemAddressReserve, MG_LIBRARY_HIP)(pointer, size, alignment, address, flags);
    if (!status && is_checked())
        mg_heap_claim((uintptr_t)*pointer, UINT64_MAX, mg_caller_find(__builtin_return_address(0)));
    return status;
}

int hsa_amd_vmem_export_shareable_handle(int *dmabuf, uint64_t handle, uint64_t flags);

/* It has no address yet, and to wait for one would be too late: a peer may map and write it first. */
static void poison(uint64_t handle)
{
    struct mg_process *process = mg_process_get();
    struct mg_backing *backing;
    int dmabuf;
    if (!process ||
        MG_LIBRARY_NEXT(hsa_amd_vmem_export_shareable_handle, MG_LIBRARY_ROCR)(&dmabuf, handle, 0))
        return;
    pthread_mutex_lock(&process->lock);
    if (mg_backing_import(process, dmabuf, &backing) == 0) {
        uint32_t *dwords = (uint32_t *)backing->host;
        for (uint64_t i = 0; i < mg_min(backing->block.size, MG_MOST_POISONED_BYTES) / 4; i++)
            dwords[i] = MG_POISON;
        mg_backing_release(process, backing);
    }
    pthread_mutex_unlock(&process->lock);
    close(dmabuf);
}

/* With flags it is uncached, and so for communication, as with hipExtMallocWithFlags. */
MG_EXPORT int hsa_amd_vmem_handle_create(uint64_t pool, size_t size, int type, uint64_t flags,
                                         uint64_t *handle)
{
    int status =
        MG_LIBRARY_NEXT(hsa_amd_vmem_handle_create, MG_LIBRARY_ROCR)(pool, size, type, flags, handle);
    if (!status && !flags && is_checked() && !mg_pools_is_allocating())
        poison(*handle);
    return status;
}
