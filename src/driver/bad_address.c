/* Explains an address that faulted, from what is and was mapped around it. */
#include "driver/bad_address.h"

#include "check/heap.h"
#include "driver/mappings.h"
#include "driver/xnack.h"

/* Further than this from every buffer, an address is wild and not an overrun. */
#define NEARBY_BYTES (16U << 20)

static bool describe_freed(const struct mg_device *device, uint64_t address, struct mg_finding *finding)
{
    if (mg_mappings_find(device, address, 1))
        return false;
    for (unsigned age = 1; age <= mg_min(device->unmapped_count, MG_COUNT(device->unmapped)); age++) {
        const struct mg_unmapped *old =
            &device->unmapped[(device->unmapped_count - age) % MG_COUNT(device->unmapped)];
        if (address >= old->start && address < old->end) {
            /* A newer buffer that has taken its place, and ends just before the address, was overrun. */
            if (address - old->start >= MG_PAGE_SIZE && mg_mappings_find(device, address - MG_PAGE_SIZE, 1))
                return false;
            mg_finding_note_range(finding, address, old->start, old->end - old->start, "buffer", true);
            return true;
        }
    }
    return false;
}

/* Returns whether it lies so near that it is more likely an overrun than a pointer to what is there. */
static bool describe_nearby(const struct mg_device *device, uint64_t address, struct mg_finding *finding)
{
    uint64_t page = address / MG_PAGE_SIZE * MG_PAGE_SIZE;
    const struct mg_mapped_buffer *near = NULL;
    for (uint64_t distance = 0; distance < NEARBY_BYTES && !near; distance += MG_PAGE_SIZE)
        if (!(near = mg_mappings_find(device, page - distance, 1)))
            near = mg_mappings_find(device, page + distance, 1);
    if (near)
        mg_finding_note_range(finding, address, near->start, near->end - near->start, "buffer", false);
    return near && address - near->end < MG_PAGE_SIZE;
}

static bool describe_on_peer(const struct mg_device *device, uint64_t address, struct mg_finding *finding)
{
    if (mg_mappings_find(device, address, 1))
        return false;
    for (unsigned i = 0; i < device->process->config->gpu_count; i++) {
        const struct mg_mapped_buffer *mapping = mg_mappings_find(&device->process->devices[i], address, 1);
        if (!mapping)
            continue;
        if (mapping->home < 0 || mapping->home == (int)device->index) {
            mg_finding_note(finding, "it is mapped on GPU %u, but not on this one", i);
            mg_finding_advise(finding, "give this GPU access, as with hipMemSetAccess, or check the pointer");
        } else {
            mg_finding_note(finding, "it is memory of GPU %d, to which GPU %u has no peer access",
                            mapping->home, device->index);
            mg_finding_advise(
                finding,
                "check which device is current, or call hipDeviceEnablePeerAccess while this one is; "
                "memory of a pool needs hipMemPoolSetAccess, and mapped memory hipMemSetAccess");
        }
        return true;
    }
    return false;
}

void mg_bad_address_describe(struct mg_device *device, uint64_t address, struct mg_finding *finding)
{
    if (address < NEARBY_BYTES || address >= MG_GPU_ADDRESS_LIMIT) {
        mg_xnack_advise(device, address, finding); /* A program that is not PIE lies this low. */
        return;
    }
    pthread_mutex_lock(&device->process->shared_lock);
    bool is_on_peer = describe_on_peer(device, address, finding);
    bool is_freed = !is_on_peer && describe_freed(device, address, finding);
    bool is_overrun = !is_on_peer && !is_freed && describe_nearby(device, address, finding);
    pthread_mutex_unlock(&device->process->shared_lock);
    if (!is_overrun && !is_freed)
        mg_xnack_advise(device, address, finding);
    if (!is_on_peer) /* Under --check memory, the allocations themselves are known. */
        mg_heap_describe(address, 0, finding);
}
