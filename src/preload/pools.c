/* Lets --check memory see the blocks of HIP's stream-ordered pools, and the allocations of graphs. */
#include "preload/pools.h"

#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "check/blocks.h"
#include "check/heap.h"
#include "check/pools.h"
#include "check/settings.h"
#include "driver/mappings.h"
#include "finding/caller.h"
#include "preload/launches.h"
#include "preload/library.h"
#include "preload/rccl_hooks.h"

enum {
    BLOCK_ALIGNMENT = 256,
    POISON_PIECE = 1 << 20, /* A block can span the chunks of its pool, which are mapped one by one. */
};

/* hipMemAllocNodeParams */
struct allocation_node {
    char pool_properties[88];
    const void *access;
    size_t access_count, size;
    void *pointer;
};

static MG_THREAD_LOCAL bool is_allocating;

bool mg_pools_is_allocating(void)
{
    return is_allocating;
}

/* Without direct dispatch, HIP queues a kernel later than its launch, when its blocks may have been freed. */
bool mg_pools_are_checked(void)
{
    if (!(mg_check_enabled() & MG_CHECK_MEMORY))
        return false;
    const char *direct = getenv("AMD_DIRECT_DISPATCH");
    return !direct || strcmp(direct, "0") != 0;
}

int hipMemsetD32Async(void *address, int value, size_t dwords, void *stream);

/* The last user of reused memory may still be queued, so the poison must then queue behind it. */
static void poison(void *pointer, size_t size, void *stream)
{
    size = mg_min(size, MG_MOST_POISONED_BYTES);
    if (mg_pools_is_being_freed((uintptr_t)pointer, size)) {
        if (size >= 4)
            MG_LIBRARY_NEXT(hipMemsetD32Async, MG_LIBRARY_HIP)(pointer, (int)MG_POISON, size / 4, stream);
        return;
    }
    for (uint64_t start = (uintptr_t)pointer, end = start + mg_round_up(size, 4), next; start < end;
         start = next) {
        next = mg_min(mg_round_up(start + 1, POISON_PIECE), end);
        mg_mappings_poison(start, next - start);
    }
}

struct request {
    int (*from_current_pool)(void **pointer, size_t size, void *stream);
    int (*from_pool)(void **pointer, size_t size, void *pool, void *stream);
    void *pool, *stream;
};

static int ask_hip(const struct request *request, void **pointer, size_t size)
{
    return request->from_pool ? request->from_pool(pointer, size, request->pool, request->stream)
                              : request->from_current_pool(pointer, size, request->stream);
}

static int allocate(const struct request *request, void **pointer, size_t size, const void *return_address)
{
    if (!mg_pools_are_checked() || !size)
        return ask_hip(request, pointer, size);
    const void *caller = mg_caller_find(return_address);
    if (mg_rccl_is_capturing(request->stream, &(uint64_t){0})) {
        int status = ask_hip(request, pointer, size);
        if (!status)
            mg_heap_claim_for_graph((uintptr_t)*pointer, size, caller);
        return status;
    }

    /* HIP checks copies against the size that it is given, so the red zone comes from rounding up. */
    size_t padded = size + (size % BLOCK_ALIGNMENT == 0);
    is_allocating = true;
    int status = ask_hip(request, pointer, padded);
    is_allocating = false;
    if (status)
        return status;
    uint64_t start = (uintptr_t)*pointer;
    enum mg_heap_block block = mg_heap_add_block(start, mg_round_up(padded, BLOCK_ALIGNMENT), false, caller);
    if (block != MG_HEAP_BLOCK_UNCHECKED) {
        mg_blocks_set_size(start, size);
        mg_pools_add(mg_blocks_mark_pooled(start), start, size);
        poison(*pointer, size, request->stream);
    }
    return status;
}

MG_EXPORT int hipMallocAsync(void **pointer, size_t size, void *stream)
{
    struct request request = {.from_current_pool = MG_LIBRARY_NEXT(hipMallocAsync, MG_LIBRARY_HIP),
                              .stream = stream};
    return allocate(&request, pointer, size, __builtin_return_address(0));
}

MG_EXPORT int hipMallocFromPoolAsync(void **pointer, size_t size, void *pool, void *stream)
{
    struct request request = {
        .from_pool = MG_LIBRARY_NEXT(hipMallocFromPoolAsync, MG_LIBRARY_HIP), .pool = pool, .stream = stream};
    return allocate(&request, pointer, size, __builtin_return_address(0));
}

MG_EXPORT int hipGraphAddMemAllocNode(void **node, void *graph, const void *dependencies, size_t count,
                                      struct allocation_node *parameters)
{
    int status = MG_LIBRARY_NEXT(hipGraphAddMemAllocNode, MG_LIBRARY_HIP)(node, graph, dependencies, count,
                                                                          parameters);
    if (!status && mg_pools_are_checked())
        mg_heap_claim_for_graph((uintptr_t)parameters->pointer, parameters->size,
                                mg_caller_find(__builtin_return_address(0)));
    return status;
}

/* The block is marked first, since another thread may be given it before HIP returns. */
MG_EXPORT int hipFreeAsync(void *pointer, void *stream)
{
    __typeof__(hipFreeAsync) *release = MG_LIBRARY_NEXT(hipFreeAsync, MG_LIBRARY_HIP);
    if (!mg_pools_are_checked() || mg_rccl_is_capturing(stream, &(uint64_t){0}))
        return release(pointer, stream);
    const void *caller = mg_caller_find(__builtin_return_address(0));
    uint64_t block = mg_blocks_free_pooled((uintptr_t)pointer, caller);
    if (!block) {
        mg_heap_note_freer((uintptr_t)pointer, caller);
        return release(pointer, stream);
    }
    mg_pools_begin_free(block);
    mg_launches_take_last();
    int status = release(pointer, stream);
    mg_pools_end_free(block, mg_launches_take_last());
    return status;
}
