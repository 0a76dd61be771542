/* Lets --check memory see the tensors inside the segments of PyTorch's caching allocator.
 *
 * Turning the cache off would do that too, but would change the program: each free would wait for the GPU,
 * and graphs could not be captured. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/thread.h"
#include "check/blocks.h"
#include "check/heap.h"
#include "finding/caller.h"
#include "preload/library.h"
#include "preload/next.h"
#include "preload/pools.h"

/* c10::reportMemoryUsageToProfiler, which the allocator calls for each block, with or without a profiler. */
#define REPORT_MEMORY_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

enum {
    DEVICE_TYPE_CPU = 0,
    CURRENT_DEVICE = -1,
    ALLOCATE_SLOT = 2, /* In the virtual table of c10::Allocator, after the two destructors. */
    HOST_PAGE_SIZE = 4096,
};

/* PyTorch calls device_count_ensure_non_zero just before it sets up its allocator. Until 2.11, its classes
 * for HIP had names of their own. */
#define HIP_COUNT_DEVICES "_ZN3c103hip28device_count_ensure_non_zeroEv"
#define CUDA_COUNT_DEVICES "_ZN3c104cuda28device_count_ensure_non_zeroEv"

struct names {
    const char *count_devices, *allocator, *current_stream, *handle_of_stream;
};

static const struct names hip_names = {HIP_COUNT_DEVICES, "_ZN3c103hip19HIPCachingAllocator9allocatorE",
                                       "_ZN3c103hip19getCurrentHIPStreamEa",
                                       "_ZNK3c103hip9HIPStream6streamEv"};
static const struct names cuda_names = {CUDA_COUNT_DEVICES, "_ZN3c104cuda20CUDACachingAllocator9allocatorE",
                                        "_ZN3c104cuda20getCurrentCUDAStreamEa",
                                        "_ZNK3c104cuda10CUDAStream6streamEv"};

struct c10_device {
    int8_t type, index;
};

struct c10_stream {
    uint64_t device, id;
};

/* It returns a DataPtr in memory, whose first word is the address. */
typedef void **allocate_function(void **result, void *allocator, size_t size);

static struct {
    allocate_function *allocate;
    struct c10_stream (*current_stream)(int8_t device);
    void *(*handle_of_stream)(const struct c10_stream *stream);
    int (*is_capturing)(void *stream, int *status);
    int (*fill)(void *address, int value, size_t dwords, void *stream);
} pytorch;
static atomic_bool is_attached;

static MG_THREAD_LOCAL enum mg_heap_block last_block;

static void *current_stream(void)
{
    struct c10_stream stream = pytorch.current_stream(CURRENT_DEVICE);
    return pytorch.handle_of_stream(&stream);
}

static bool is_capturing(void)
{
    int status = 0;
    return pytorch.is_capturing(current_stream(), &status) != 0 || status;
}

/* One byte more is rounded up to a red zone. Exceptions pass through, so it holds no lock or memory. */
static void **allocate(void **result, void *allocator, size_t size)
{
    last_block = MG_HEAP_BLOCK_UNCHECKED;
    pytorch.allocate(result, allocator, size && size < SIZE_MAX ? size + 1 : size);
    if (last_block != MG_HEAP_BLOCK_UNCHECKED)
        mg_blocks_set_size((uintptr_t)*result, size);
    /* The block's last user may still be queued on this stream, so the poison must queue behind it. */
    if (last_block == MG_HEAP_BLOCK_REUSED && size >= 4)
        pytorch.fill(*result, (int)MG_POISON, mg_min(size, MG_MOST_POISONED_BYTES) / 4, current_stream());
    return result;
}

MG_EXPORT void report_memory_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                                   struct c10_device device) __asm__(REPORT_MEMORY_USAGE);
void report_memory_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                         struct c10_device device)
{
    static _Atomic(__typeof__(report_memory_usage) *) next;
    if (!next)
        next = mg_library_find_next(__builtin_return_address(0), REPORT_MEMORY_USAGE, "libc10.so");
    next(address, bytes, allocated, reserved, device);
    if (!is_attached || device.type == DEVICE_TYPE_CPU)
        return;
    const void *caller = mg_caller_find(__builtin_return_address(0));
    if (bytes > 0)
        last_block = mg_heap_add_block((uintptr_t)address, (uint64_t)bytes, is_capturing(), caller);
    else
        mg_blocks_free((uintptr_t)address, caller);
}

static void attach(void *library, const struct names *names)
{
    static atomic_flag is_claimed = ATOMIC_FLAG_INIT;
    allocate_function ***const *allocator = dlsym(library, names->allocator);
    __typeof__(pytorch) found = {
        .current_stream = dlsym(library, names->current_stream),
        .handle_of_stream = dlsym(library, names->handle_of_stream),
        .is_capturing = dlsym(library, "hipStreamIsCapturing"),
        .fill = dlsym(library, "hipMemsetD32Async"),
    };
    if (!allocator || !*allocator || !found.current_stream || !found.handle_of_stream || !found.fill ||
        atomic_flag_test_and_set(&is_claimed))
        return;
    allocate_function **slot = &(**allocator)[ALLOCATE_SLOT];
    pytorch = found;
    pytorch.allocate = *slot;
    if (mprotect((char *)slot - (uintptr_t)slot % HOST_PAGE_SIZE, HOST_PAGE_SIZE, PROT_READ | PROT_WRITE) ==
        0) {
        *slot = allocate;
        is_attached = true;
    }
}

static int8_t count_devices(const void *caller, const struct names *names)
{
    int8_t (*next)(void) = mg_library_find_next(caller, names->count_devices, "libc10_");
    Dl_info home;
    void *library = !is_attached && mg_pools_are_checked() && dladdr(next, &home)
                        ? dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    if (library)
        attach(library, names);
    return next();
}

MG_EXPORT int8_t count_hip_devices(void) __asm__(HIP_COUNT_DEVICES);
int8_t count_hip_devices(void)
{
    return count_devices(__builtin_return_address(0), &hip_names);
}

MG_EXPORT int8_t count_cuda_devices(void) __asm__(CUDA_COUNT_DEVICES);
int8_t count_cuda_devices(void)
{
    return count_devices(__builtin_return_address(0), &cuda_names);
}
