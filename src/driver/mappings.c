/* Which buffer is mapped where on each GPU. */
#include "driver/mappings.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "check/heap.h"

/* Ranges that overlap count as equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct mg_mapped_buffer *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

bool mg_mappings_is_valid_range(uint64_t address, uint64_t size)
{
    return size && (address | size) % MG_PAGE_SIZE == 0 && address >= MG_FIRST_GPU_ADDRESS &&
           address < MG_GPU_ADDRESS_LIMIT && size <= MG_GPU_ADDRESS_LIMIT - address;
}

const struct mg_mapped_buffer *mg_mappings_find(const struct mg_device *device, uint64_t address,
                                                uint64_t size)
{
    struct mg_mapped_buffer range = {.start = address, .end = address + size};
    struct mg_mapped_buffer *const *found =
        (struct mg_mapped_buffer **)tfind(&range, &device->mappings, compare_ranges);
    return found ? *found : NULL;
}

int mg_mappings_find_home(struct mg_device *device, uint64_t address)
{
    pthread_mutex_lock(&device->process->shared_lock);
    const struct mg_mapped_buffer *mapping = mg_mappings_find(device, address, 1);
    int home = mapping ? mapping->home : -1;
    pthread_mutex_unlock(&device->process->shared_lock);
    return home;
}

int mg_mappings_add(struct mg_device *device, uint64_t address, uint64_t size, void *host, unsigned rights,
                    const void *owner, int home)
{
    if (!mg_mappings_is_valid_range(address, size) || mg_mappings_find(device, address, size))
        return EINVAL;
    struct mg_mapped_buffer *mapping = mg_alloc(sizeof *mapping);
    *mapping = (struct mg_mapped_buffer){address, address + size, host, owner, home};
    pthread_mutex_lock(&device->process->shared_lock);
    bool added = tsearch(mapping, &device->mappings, compare_ranges) != NULL;
    pthread_mutex_unlock(&device->process->shared_lock);
    if (!added) {
        free(mapping);
        return ENOMEM;
    }
    mg_svm_forget(device->process, address, size);
    mg_space_map(mg_gpu_space(mg_process_gpu(device)), address, size, host, rights);
    return 0;
}

bool mg_mappings_remove(struct mg_device *device, uint64_t address, const void *owner)
{
    const struct mg_mapped_buffer *mapping = mg_mappings_find(device, address, 1);
    if (!mapping || mapping->start != address || mapping->owner != owner)
        return false;
    mg_space_unmap(mg_gpu_space(device->gpu), address, mapping->end - address);
    pthread_mutex_lock(&device->process->shared_lock);
    device->unmapped[device->unmapped_count++ % MG_COUNT(device->unmapped)] =
        (struct mg_unmapped){address, mapping->end};
    tdelete(mapping, &device->mappings, compare_ranges);
    pthread_mutex_unlock(&device->process->shared_lock);
    free((void *)mapping);
    return true;
}

void mg_mappings_poison(uint64_t address, uint64_t size)
{
    struct mg_process *process = mg_process_get();
    uint32_t *host = NULL;
    if (!process)
        return;
    pthread_mutex_lock(&process->shared_lock);
    for (unsigned i = 0; i < process->config->gpu_count && !host; i++) {
        const struct mg_mapped_buffer *mapping = mg_mappings_find(&process->devices[i], address, 1);
        if (mapping && size <= mapping->end - address)
            host = (uint32_t *)(mapping->host + (address - mapping->start));
    }
    pthread_mutex_unlock(&process->shared_lock);
    for (uint64_t i = 0; host && i < size / sizeof *host; i++)
        host[i] = MG_POISON;
}
