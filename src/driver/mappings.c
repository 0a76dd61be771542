/* Which buffer is mapped where on each GPU. */
#include "driver/mappings.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

/* Further than this from every buffer, an address is wild and not an overrun. */
#define NEARBY_BYTES (16U << 20)

/* Ranges that overlap count as equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct mg_mapping *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

bool mg_mappings_is_valid_range(uint64_t address, uint64_t size)
{
    return size && (address | size) % MG_PAGE_SIZE == 0 && address >= MG_FIRST_GPU_ADDRESS &&
           address < MG_GPU_ADDRESS_LIMIT && size <= MG_GPU_ADDRESS_LIMIT - address;
}

const struct mg_mapping *mg_mappings_find(const struct mg_device *device, uint64_t address, uint64_t size)
{
    struct mg_mapping range = {.start = address, .end = address + size};
    struct mg_mapping *const *found = (struct mg_mapping **)tfind(&range, &device->mappings, compare_ranges);
    return found ? *found : NULL;
}

int mg_mappings_add(struct mg_device *device, uint64_t address, uint64_t size, void *host, unsigned rights,
                    const void *owner)
{
    if (!mg_mappings_is_valid_range(address, size) || mg_mappings_find(device, address, size))
        return EINVAL;
    struct mg_mapping *mapping = mg_alloc(sizeof *mapping);
    *mapping = (struct mg_mapping){address, address + size, host, owner};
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
    const struct mg_mapping *mapping = mg_mappings_find(device, address, 1);
    if (!mapping || mapping->start != address || mapping->owner != owner)
        return false;
    mg_space_unmap(mg_gpu_space(device->gpu), address, mapping->end - address);
    pthread_mutex_lock(&device->process->shared_lock);
    tdelete(mapping, &device->mappings, compare_ranges);
    pthread_mutex_unlock(&device->process->shared_lock);
    free((void *)mapping);
    return true;
}

static bool describe_nearby(const struct mg_device *device, uint64_t address, char *text, size_t size)
{
    uint64_t page = address / MG_PAGE_SIZE * MG_PAGE_SIZE;
    for (uint64_t distance = 0; distance < NEARBY_BYTES; distance += MG_PAGE_SIZE) {
        const struct mg_mapping *near = mg_mappings_find(device, page - distance, 1);
        if (!near)
            near = mg_mappings_find(device, page + distance, 1);
        if (!near)
            continue;
        const char *relation = "into";
        uint64_t bytes = address - near->start;
        if (address >= near->end) {
            relation = "past the end of";
            bytes = address - near->end;
        } else if (address < near->start) {
            relation = "before";
            bytes = near->start - address;
        }
        snprintf(text, size, "%" PRIu64 " bytes %s a %" PRIu64 "-byte buffer at %#" PRIx64, bytes, relation,
                 near->end - near->start, near->start);
        return true;
    }
    return false;
}

static bool describe_on_peer(const struct mg_device *device, uint64_t address, char *text, size_t size)
{
    if (mg_mappings_find(device, address, 1))
        return false;
    for (unsigned i = 0; i < device->process->config->gpu_count; i++) {
        if (mg_mappings_find(&device->process->devices[i], address, 1)) {
            snprintf(text, size, "it is mapped on GPU %u but not on this one: is peer access enabled?", i);
            return true;
        }
    }
    return false;
}

bool mg_mappings_describe(struct mg_device *device, uint64_t address, char *text, size_t size)
{
    if (address < NEARBY_BYTES || address >= MG_GPU_ADDRESS_LIMIT)
        return false;
    pthread_mutex_lock(&device->process->shared_lock);
    bool described =
        describe_on_peer(device, address, text, size) || describe_nearby(device, address, text, size);
    pthread_mutex_unlock(&device->process->shared_lock);
    return described;
}
