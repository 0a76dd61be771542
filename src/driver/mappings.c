/* Which buffer is mapped where on each GPU. */
#include "driver/mappings.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "check/heap.h"
#include "driver/kfd_abi.h"
#include "quirks/rccl_topology.h"
#include "wave/tlb.h"
#include "wave/weak_memory.h"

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

struct mg_memory_type mg_mappings_choose_type(struct mg_device *device, uint32_t flags, int home)
{
    enum mg_grain grain = flags & KFD_MEMORY_UNCACHED       ? MG_GRAIN_UNCACHED
                          : flags & KFD_MEMORY_EXT_COHERENT ? MG_GRAIN_EXTENDED
                          : flags & KFD_MEMORY_COHERENT     ? MG_GRAIN_FINE
                                                            : MG_GRAIN_COARSE;
    bool is_as_gfx942 = home < 0 && mg_weak_is_on() && mg_rccl_topology_is_given();
    enum mg_target target = is_as_gfx942 ? MG_GFX942 : mg_space_target(mg_gpu_space(mg_process_gpu(device)));
    struct mg_memory_type type = mg_memory_type_of(target, grain,
                                                   home < 0                     ? MG_HOME_HOST
                                                   : home == (int)device->index ? MG_HOME_OWN
                                                                                : MG_HOME_PEER);
    /* To an MI300A, the host's memory is its own. */
    if (home < 0 && device->process->config->profile.gtt_bytes &&
        mg_isa_features(target)->caches_fine_grained)
        type.mtype = mg_memory_type_of(target, grain, MG_HOME_OWN).mtype;
    return type;
}

int mg_mappings_add(struct mg_device *device, struct mg_mapping pages, const struct mg_backing *backing,
                    const void *owner)
{
    uint64_t address = pages.start, size = pages.size;
    int home = mg_backing_home(backing);
    if (!mg_mappings_is_valid_range(address, size) || mg_mappings_find(device, address, size))
        return EINVAL;
    struct mg_mapped_buffer *mapping = mg_alloc(sizeof *mapping);
    *mapping =
        (struct mg_mapped_buffer){address, address + size, (const char *)pages.host, owner, home, NULL};
    pthread_mutex_lock(&device->process->shared_lock);
    bool added = tsearch(mapping, &device->mappings, compare_ranges) != NULL;
    pthread_mutex_unlock(&device->process->shared_lock);
    if (!added) {
        free(mapping);
        return ENOMEM;
    }
    mg_svm_forget(device->process, address, size);
    if (backing) {
        pages.physical = mg_backing_physical(backing, pages.host);
        pages.type = mg_mappings_choose_type(device, backing->block.flags, home);
    }
    mg_space_add(mg_gpu_space(mg_process_gpu(device)), pages);
    return 0;
}

bool mg_mappings_remove(struct mg_device *device, uint64_t address, const void *owner)
{
    const struct mg_mapped_buffer *mapping = mg_mappings_find(device, address, 1);
    if (!mapping || mapping->start != address || mapping->owner != owner)
        return false;
    mg_space_unmap(mg_gpu_space(device->gpu), address, mapping->end - address);
    mg_gpu_flush_caches(device->gpu);
    pthread_mutex_lock(&device->process->shared_lock);
    device->unmapped[device->unmapped_count++ % MG_COUNT(device->unmapped)] =
        (struct mg_unmapped){address, mapping->end};
    tdelete(mapping, &device->mappings, compare_ranges);
    pthread_mutex_unlock(&device->process->shared_lock);
    free((void *)mapping);
    return true;
}

static void fill_outline(const void *node, VISIT visit, void *context)
{
    const struct mg_device *device = context;
    struct mg_mapped_buffer *mapping = *(struct mg_mapped_buffer *const *)node;
    if ((visit != leaf && visit != postorder) || !mapping->text)
        return;
    const struct mg_outline *outline = mapping->outline;
    char *text = memcpy((char *)mapping->host + (mapping->text - mapping->start),
                        outline->whole + outline->text.offset, outline->text.size);
    mg_space_map(mg_gpu_space(device->gpu), mapping->text, outline->text.size, text, MG_READ | MG_EXECUTE);
    mapping->text = 0;
}

void mg_mappings_fill_outlines(struct mg_device *device)
{
    twalk_r(device->mappings, fill_outline, device);
}

bool mg_mappings_complete_outline(uint64_t base, const struct mg_outline *outline)
{
    struct mg_process *process = mg_process_get();
    if (!process)
        return false;
    uint64_t start = base + outline->text.address, size = outline->text.size;
    bool found = false;
    pthread_mutex_lock(&process->lock);
    for (unsigned i = 0; i < process->config->gpu_count; i++) {
        struct mg_device *device = &process->devices[i];
        struct mg_mapped_buffer *mapping = (struct mg_mapped_buffer *)mg_mappings_find(device, base, 1);
        if (!mapping || start + size > mapping->end)
            continue;
        mg_space_map(mg_gpu_space(device->gpu), start, size, (void *)(outline->whole + outline->text.offset),
                     MG_READ | MG_EXECUTE);
        pthread_mutex_lock(&process->shared_lock);
        mapping->outline = outline;
        mapping->text = start;
        pthread_mutex_unlock(&process->shared_lock);
        found = true;
    }
    pthread_mutex_unlock(&process->lock);
    return found;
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
