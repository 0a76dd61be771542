/* Stands in front of HIP's and ROCr's allocators, for --check memory and --inject. Otherwise it passes calls
 * on.
 *
 * ROCr's functions see every allocation and every release. HIP's tell which are the program's own. */
#include "check/blocks.h"
#include "check/heap.h"
#include "check/pools.h"
#include "check/settings.h"
#include "driver/mappings.h"
#include "finding/caller.h"
#include "inject/inject.h"
#include "preload/before.h"
#include "preload/library.h"
#include "preload/next.h"

/* HIP refuses this by itself, and so sets its own last error. */
#define IMPOSSIBLE_SIZE ((size_t)1 << 60)

static bool is_checked(void)
{
    return mg_check_enabled() & MG_CHECK_MEMORY;
}

MG_EXPORT int hsa_amd_memory_pool_free(void *pointer);

static void release_quarantined(__typeof__(hsa_amd_memory_pool_free) *release, bool all)
{
    for (uint64_t start; (start = mg_heap_evict(all));)
        release(mg_user_pointer(start));
}

int hsa_amd_memory_pool_free(void *pointer)
{
    __typeof__(hsa_amd_memory_pool_free) *release =
        MG_LIBRARY_NEXT(hsa_amd_memory_pool_free, MG_LIBRARY_ROCR);
    if (!is_checked() || !mg_heap_free((uintptr_t)pointer))
        return release(pointer);
    release_quarantined(release, false);
    return 0;
}

MG_EXPORT int hsa_amd_memory_pool_allocate(uint64_t pool, size_t size, uint32_t flags, void **pointer)
{
    __typeof__(hsa_amd_memory_pool_allocate) *allocate =
        MG_LIBRARY_NEXT(hsa_amd_memory_pool_allocate, MG_LIBRARY_ROCR);
    if (!is_checked() || !size || size >= IMPOSSIBLE_SIZE)
        return allocate(pool, size, flags, pointer);
    size_t reserved = size + MG_HEAP_RED_ZONE;
    int status = allocate(pool, reserved, flags, pointer);
    if (status) { /* Even with nothing in quarantine, which another thread may just have emptied. */
        release_quarantined(MG_LIBRARY_NEXT(hsa_amd_memory_pool_free, MG_LIBRARY_ROCR), true);
        status = allocate(pool, reserved, flags, pointer);
    }
    if (status) /* What fits without the check must fit with it. */
        status = allocate(pool, reserved = size, flags, pointer);
    if (!status)
        mg_heap_add((uintptr_t)*pointer, size, reserved);
    return status;
}

/* ROCr wants the size that it allocated. */
MG_EXPORT int hsa_amd_ipc_memory_create(void *pointer, size_t size, void *handle)
{
    uint64_t reserved = is_checked() ? mg_heap_export((uintptr_t)pointer) : 0;
    return MG_LIBRARY_NEXT(hsa_amd_ipc_memory_create, MG_LIBRARY_ROCR)(pointer, reserved ? reserved : size,
                                                                       handle);
}

static size_t size_to_ask_for(size_t size)
{
    return size && mg_inject_fails_allocation() ? IMPOSSIBLE_SIZE : size;
}

static int claim(int status, void *const *pointer, size_t size, bool poisons, const void *return_address)
{
    if (!status && is_checked() && mg_heap_claim((uintptr_t)*pointer, size, mg_caller_find(return_address)) &&
        poisons)
        mg_mappings_poison((uintptr_t)*pointer, mg_min(mg_round_up(size, 4), MG_MOST_POISONED_BYTES));
    return status;
}

MG_EXPORT int hipMalloc(void **pointer, size_t size)
{
    int status = MG_LIBRARY_NEXT(hipMalloc, MG_LIBRARY_HIP)(pointer, size_to_ask_for(size));
    return claim(status, pointer, size, true, __builtin_return_address(0));
}

/* With flags it is for communication. RCCL takes a gigabyte of that, and clears it. */
MG_EXPORT int hipExtMallocWithFlags(void **pointer, size_t size, unsigned flags)
{
    int status =
        MG_LIBRARY_NEXT(hipExtMallocWithFlags, MG_LIBRARY_HIP)(pointer, size_to_ask_for(size), flags);
    return claim(status, pointer, size, !flags, __builtin_return_address(0));
}

MG_EXPORT int hipFree(void *pointer)
{
    __typeof__(hipFree) *release = MG_LIBRARY_NEXT(hipFree, MG_LIBRARY_HIP);
    if (!is_checked())
        return release(pointer);
    const void *caller = mg_caller_find(__builtin_return_address(0));
    uint64_t block = mg_blocks_free_pooled((uintptr_t)pointer, caller);
    if (!block) {
        mg_heap_note_freer((uintptr_t)pointer, caller);
        return release(pointer);
    }
    mg_pools_begin_free(block);
    int status = release(pointer);
    mg_pools_end_free_at_once(block);
    return status;
}

static void note_freer(const struct mg_hook *hook MG_UNUSED, const struct mg_hooked_call *call)
{
    if (is_checked())
        mg_heap_note_freer(call->numbers[0], mg_caller_find(call->return_address));
}

MG_HOOK(hipHostFree, note_freer, 0)
MG_HOOK(hipFreeHost, note_freer, 0)
