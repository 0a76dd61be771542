/* Shared virtual memory. All memory is the host's, so locations are remembered and nothing migrates. */
#include "driver/svm.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "driver/ioctls.h"
#include "driver/mappings.h"
#include "quirks/host_mark.h"

#define MAX_GRANULARITY 0x3fU

struct attributes {
    uint64_t access, access_in_place; /* A bit for each GPU. */
    uint32_t preferred_location, prefetch_location, flags;
    uint16_t granularity;
    uint16_t marked; /* See quirks/host_mark.h. */
};

struct mg_svm_range {
    uint64_t start, end;
    struct attributes attributes;
};

static const struct attributes defaults = {
    .preferred_location = KFD_SVM_NO_LOCATION,
    .prefetch_location = KFD_SVM_NO_LOCATION,
    .flags = KFD_SVM_HOST_ACCESS | KFD_SVM_COHERENT,
    .granularity = 9,
};

/* With XNACK, memory is accessible until the program says otherwise. */
static struct attributes initial_attributes(const struct mg_process *process)
{
    struct attributes attributes = defaults;
    attributes.access = process->has_xnack ? UINT64_MAX : 0;
    return attributes;
}

/* The first range that ends after the address. */
static size_t first_after(const struct mg_svm *svm, uint64_t address)
{
    size_t low = 0;
    for (size_t high = svm->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (svm->ranges[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert_range(struct mg_svm *svm, size_t index, struct mg_svm_range range)
{
    svm->ranges = mg_alloc_grow(svm->ranges, &svm->capacity, svm->count + 1, sizeof range);
    memmove(&svm->ranges[index + 1], &svm->ranges[index], (svm->count++ - index) * sizeof range);
    svm->ranges[index] = range;
}

static void remove_range(struct mg_svm *svm, size_t index)
{
    memmove(&svm->ranges[index], &svm->ranges[index + 1], (--svm->count - index) * sizeof *svm->ranges);
}

/* Makes sure that no range straddles the address, and returns the first one that starts at or after it. */
static size_t split_at(struct mg_svm *svm, uint64_t address)
{
    size_t index = first_after(svm, address);
    if (index == svm->count || svm->ranges[index].start >= address)
        return index;
    insert_range(svm, index, svm->ranges[index]);
    svm->ranges[index].end = svm->ranges[index + 1].start = address;
    return index + 1;
}

/* Merges adjacent ranges with the same attributes, from the one before `first` to the one at `last`. */
static void merge(struct mg_svm *svm, size_t first, size_t last)
{
    for (size_t i = mg_min(last, svm->count - 1); i > 0 && i >= first; i--) {
        struct mg_svm_range *before = &svm->ranges[i - 1], *range = &svm->ranges[i];
        if (before->end == range->start &&
            memcmp(&before->attributes, &range->attributes, sizeof defaults) == 0) {
            before->end = range->end;
            remove_range(svm, i);
        }
    }
}

static unsigned rights_on(const struct attributes *attributes, unsigned gpu)
{
    if (!((attributes->access | attributes->access_in_place) >> gpu & 1))
        return 0;
    return MG_READ | (attributes->flags & KFD_SVM_READ_ONLY ? 0 : MG_WRITE) |
           (attributes->flags & KFD_SVM_EXECUTABLE ? MG_EXECUTE : 0);
}

/* As the flags of a buffer would say it. */
static uint32_t coherence_of(const struct attributes *attributes)
{
    return (attributes->flags & KFD_SVM_COHERENT ? KFD_MEMORY_COHERENT : 0) |
           (attributes->flags & KFD_SVM_EXT_COHERENT ? KFD_MEMORY_EXT_COHERENT : 0);
}

static void change_range(struct mg_process *process, struct mg_svm_range *range,
                         const struct attributes *wanted)
{
    uint64_t size = range->end - range->start;
    for (unsigned gpu = 0; gpu < process->config->gpu_count; gpu++) {
        unsigned rights = rights_on(wanted, gpu);
        if (rights == rights_on(&range->attributes, gpu) &&
            (!rights || coherence_of(wanted) == coherence_of(&range->attributes)))
            continue;
        struct mg_space *space = mg_gpu_space(mg_process_gpu(&process->devices[gpu]));
        if (rights)
            mg_space_add(space, (struct mg_mapping){.start = range->start,
                                                    .size = size,
                                                    .host = mg_user_pointer(range->start),
                                                    .rights = rights,
                                                    .type = mg_mappings_choose_type(
                                                        &process->devices[gpu], coherence_of(wanted), -1)});
        else
            mg_space_unmap(space, range->start, size);
        mg_gpu_flush_caches(process->devices[gpu].gpu);
    }
    range->attributes = *wanted;
}

void mg_svm_forget(struct mg_process *process, uint64_t address, uint64_t size)
{
    struct mg_svm *svm = &process->svm;
    size_t first = split_at(svm, address);
    for (size_t i = split_at(svm, address + size); i-- > first;) {
        change_range(process, &svm->ranges[i], &defaults);
        remove_range(svm, i);
    }
}

static uint64_t gpu_bit(struct mg_process *process, uint32_t gpu_id)
{
    const struct mg_device *device = mg_process_find_device(process, gpu_id);
    return device ? 1ULL << device->index : 0;
}

/* Returns false for an attribute that is not valid. */
static bool apply(struct mg_process *process, struct kfd_svm_attribute change, struct attributes *attributes)
{
    uint64_t gpu = gpu_bit(process, change.value);
    switch (change.type) {
    case KFD_SVM_PREFERRED_LOCATION:
        attributes->preferred_location = change.value;
        return gpu || change.value == KFD_SVM_IN_HOST_MEMORY || change.value == KFD_SVM_NO_LOCATION;
    case KFD_SVM_PREFETCH_LOCATION:
        attributes->prefetch_location = change.value;
        return gpu || change.value == KFD_SVM_IN_HOST_MEMORY;
    case KFD_SVM_ACCESS:
    case KFD_SVM_ACCESS_IN_PLACE:
    case KFD_SVM_NO_ACCESS:
        attributes->access = (attributes->access & ~gpu) | (change.type == KFD_SVM_ACCESS ? gpu : 0);
        attributes->access_in_place =
            (attributes->access_in_place & ~gpu) | (change.type == KFD_SVM_ACCESS_IN_PLACE ? gpu : 0);
        return gpu;
    case KFD_SVM_SET_FLAGS:
        attributes->flags |= change.value;
        return true;
    case KFD_SVM_CLEAR_FLAGS:
        attributes->flags &= ~change.value;
        return true;
    case KFD_SVM_GRANULARITY:
        attributes->granularity = (uint16_t)mg_min(change.value, MAX_GRANULARITY);
        return true;
    default:
        return false;
    }
}

static bool apply_all(struct mg_process *process, const struct kfd_svm *request,
                      struct attributes *attributes)
{
    for (uint32_t i = 0; i < request->count; i++)
        if (!apply(process, request->attributes[i], attributes))
            return false;
    return true;
}

/* Whether hipMemAdvise or a prefetch has set these attributes. A pinned copy only grants access. */
static bool has_advice(const struct attributes *attributes)
{
    return attributes->preferred_location != KFD_SVM_NO_LOCATION ||
           attributes->prefetch_location != KFD_SVM_NO_LOCATION ||
           attributes->flags & (KFD_SVM_READ_ONLY | KFD_SVM_READ_MOSTLY);
}

/* Advice must not pass to whatever the program maps next at the same address. */
static void forget_unmapped(struct mg_process *process, uint64_t address, uint64_t end)
{
    const struct mg_svm *svm = &process->svm;
    for (size_t i; address < end && (i = first_after(svm, address)) < svm->count;) {
        struct mg_svm_range range = svm->ranges[i];
        uint64_t start = mg_max(range.start, address);
        address = mg_min(range.end, end);
        if (start < address && range.attributes.marked && !mg_host_mark_is_set(start))
            mg_svm_forget(process, start, address - start);
    }
}

static int set_attributes(struct mg_process *process, const struct kfd_svm *request)
{
    struct attributes wanted = defaults;
    if (!apply_all(process, request, &wanted))
        return EINVAL;

    struct mg_svm *svm = &process->svm;
    uint64_t end = request->address + request->size;
    size_t first = split_at(svm, request->address);
    split_at(svm, end);
    size_t i = first;
    for (uint64_t at = request->address; at < end; at = svm->ranges[i++].end) {
        uint64_t next = i < svm->count ? mg_min(svm->ranges[i].start, end) : end;
        if (next > at)
            insert_range(svm, i, (struct mg_svm_range){at, next, defaults});
        wanted = next > at ? initial_attributes(process) : svm->ranges[i].attributes;
        apply_all(process, request, &wanted);
        if (!wanted.marked && has_advice(&wanted))
            wanted.marked = mg_host_mark_set(at, svm->ranges[i].end - at);
        change_range(process, &svm->ranges[i], &wanted);
    }
    merge(svm, first, i);
    return 0;
}

/* What all of the registered ranges within a request have in common. `any_flags` gets the union. */
static struct attributes intersect(const struct mg_process *process, const struct kfd_svm *request,
                                   uint32_t *any_flags)
{
    const struct mg_svm *svm = &process->svm;
    size_t first = first_after(svm, request->address);
    uint64_t end = request->address + request->size;
    struct attributes common = first < svm->count && svm->ranges[first].start < end
                                   ? svm->ranges[first].attributes
                                   : initial_attributes(process);
    *any_flags = common.flags;
    for (size_t i = first; i < svm->count && svm->ranges[i].start < end; i++) {
        const struct attributes *next = &svm->ranges[i].attributes;
        if (next->preferred_location != common.preferred_location)
            common.preferred_location = KFD_SVM_NO_LOCATION;
        if (next->prefetch_location != common.prefetch_location)
            common.prefetch_location = KFD_SVM_NO_LOCATION;
        common.access &= next->access;
        common.access_in_place &= next->access_in_place;
        common.flags &= next->flags;
        common.granularity = (uint16_t)mg_min(common.granularity, next->granularity);
        *any_flags |= next->flags;
    }
    return common;
}

static int get_attributes(struct mg_process *process, struct kfd_svm *request)
{
    uint32_t any_flags;
    struct attributes common = intersect(process, request, &any_flags);
    for (struct kfd_svm_attribute *asked = request->attributes; asked < request->attributes + request->count;
         asked++) {
        uint64_t gpu = gpu_bit(process, asked->value);
        switch (asked->type) {
        case KFD_SVM_PREFERRED_LOCATION:
            asked->value = common.preferred_location;
            break;
        case KFD_SVM_PREFETCH_LOCATION:
            asked->value = common.prefetch_location;
            break;
        case KFD_SVM_ACCESS: /* The answer is in the type. */
            if (!gpu)
                return EINVAL;
            if (!(common.access & gpu))
                asked->type = common.access_in_place & gpu ? KFD_SVM_ACCESS_IN_PLACE : KFD_SVM_NO_ACCESS;
            break;
        case KFD_SVM_SET_FLAGS:
            asked->value = common.flags;
            break;
        case KFD_SVM_CLEAR_FLAGS:
            asked->value = ~any_flags;
            break;
        case KFD_SVM_GRANULARITY:
            asked->value = common.granularity;
            break;
        default:
            return EINVAL;
        }
    }
    return 0;
}

int mg_kfd_svm(const struct mg_ioctl_call *call)
{
    struct kfd_svm *request = call->argument;
    struct mg_process *process = call->process;
    if (!mg_mappings_is_valid_range(request->address, request->size) || request->operation > KFD_SVM_GET ||
        call->argument_size < sizeof *request + request->count * sizeof *request->attributes)
        return EINVAL;
    if (msync(mg_user_pointer(request->address), request->size, MS_ASYNC) != 0)
        return EFAULT;
    for (unsigned gpu = 0; gpu < process->config->gpu_count; gpu++)
        if (mg_mappings_find(&process->devices[gpu], request->address, request->size))
            return EADDRINUSE;
    forget_unmapped(process, request->address, request->address + request->size);
    return request->operation == KFD_SVM_SET ? set_attributes(process, request)
                                             : get_attributes(process, request);
}
