/* Which buffer is mapped where on each GPU. */
#include "driver/mappings.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "check/heap.h"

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

int mg_mappings_find_home(struct mg_device *device, uint64_t address)
{
    pthread_mutex_lock(&device->process->shared_lock);
    const struct mg_mapping *mapping = mg_mappings_find(device, address, 1);
    int home = mapping ? mapping->home : -1;
    pthread_mutex_unlock(&device->process->shared_lock);
    return home;
}

int mg_mappings_add(struct mg_device *device, uint64_t address, uint64_t size, void *host, unsigned rights,
                    const void *owner, int home)
{
    if (!mg_mappings_is_valid_range(address, size) || mg_mappings_find(device, address, size))
        return EINVAL;
    struct mg_mapping *mapping = mg_alloc(sizeof *mapping);
    *mapping = (struct mg_mapping){address, address + size, host, owner, home};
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
    device->unmapped[device->unmapped_count++ % MG_COUNT(device->unmapped)] =
        (struct mg_unmapped){address, mapping->end};
    tdelete(mapping, &device->mappings, compare_ranges);
    pthread_mutex_unlock(&device->process->shared_lock);
    free((void *)mapping);
    return true;
}

static bool describe_freed(const struct mg_device *device, uint64_t address, struct mg_finding *finding)
{
    if (mg_mappings_find(device, address, 1))
        return false;
    for (unsigned age = 1; age <= mg_min(device->unmapped_count, MG_COUNT(device->unmapped)); age++) {
        const struct mg_unmapped *old =
            &device->unmapped[(device->unmapped_count - age) % MG_COUNT(device->unmapped)];
        if (address >= old->start && address < old->end) {
            mg_finding_note_range(finding, address, old->start, old->end - old->start, "buffer", true);
            return true;
        }
    }
    return false;
}

static void describe_nearby(const struct mg_device *device, uint64_t address, struct mg_finding *finding)
{
    uint64_t page = address / MG_PAGE_SIZE * MG_PAGE_SIZE;
    const struct mg_mapping *near = NULL;
    for (uint64_t distance = 0; distance < NEARBY_BYTES && !near; distance += MG_PAGE_SIZE)
        if (!(near = mg_mappings_find(device, page - distance, 1)))
            near = mg_mappings_find(device, page + distance, 1);
    if (near)
        mg_finding_note_range(finding, address, near->start, near->end - near->start, "buffer", false);
}

static bool describe_on_peer(const struct mg_device *device, uint64_t address, struct mg_finding *finding)
{
    if (mg_mappings_find(device, address, 1))
        return false;
    for (unsigned i = 0; i < device->process->config->gpu_count; i++) {
        if (mg_mappings_find(&device->process->devices[i], address, 1)) {
            mg_finding_note(finding, "it is mapped on GPU %u but not on this one: is peer access enabled?",
                            i);
            return true;
        }
    }
    return false;
}

void mg_mappings_describe(struct mg_device *device, uint64_t address, struct mg_finding *finding)
{
    if (address < NEARBY_BYTES || address >= MG_GPU_ADDRESS_LIMIT)
        return;
    pthread_mutex_lock(&device->process->shared_lock);
    bool is_on_peer = describe_on_peer(device, address, finding);
    if (!is_on_peer && !describe_freed(device, address, finding))
        describe_nearby(device, address, finding);
    pthread_mutex_unlock(&device->process->shared_lock);
    if (!is_on_peer) /* Under --check memory, the allocations themselves are known. */
        mg_heap_describe(address, finding);
}

void mg_mappings_poison(uint64_t address, uint64_t size)
{
    struct mg_process *process = mg_process_get();
    uint32_t *host = NULL;
    if (!process)
        return;
    pthread_mutex_lock(&process->shared_lock);
    for (unsigned i = 0; i < process->config->gpu_count && !host; i++) {
        const struct mg_mapping *mapping = mg_mappings_find(&process->devices[i], address, 1);
        if (mapping && size <= mapping->end - address)
            host = (uint32_t *)(mapping->host + (address - mapping->start));
    }
    pthread_mutex_unlock(&process->shared_lock);
    for (uint64_t i = 0; host && i < size / sizeof *host; i++)
        host[i] = MG_POISON;
}
