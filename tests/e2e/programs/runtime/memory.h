// The kinds of memory that a kernel can use, stream-ordered pools, and running out.
#pragma once

#include <sys/mman.h>

#include "fixtures.h"

// The host writes, a kernel changes it in place, and the host reads, with no copy.
inline void expect_shared_with_gpu(unsigned *host, unsigned *device, size_t count)
{
    fill_on_host(host, count, 1);
    add_on_gpu(device, count, 2);
    HIP_CHECK(hipDeviceSynchronize());
    EXPECT(has_pattern(host, count, 3));
}

inline hipMemoryType memory_type(const void *pointer)
{
    hipPointerAttribute_t attributes;
    HIP_CHECK(hipPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

CASE(device_memory_of_every_kind)
{
    constexpr size_t count = 10'000;
    for (unsigned flags : {hipDeviceMallocDefault, hipDeviceMallocFinegrained, hipDeviceMallocUncached}) {
        Owned<unsigned *, hipFree> words;
        HIP_CHECK(hipExtMallocWithFlags((void **)&words.handle, 4 * count, flags));
        EXPECT_EQUAL(memory_type(words), hipMemoryTypeDevice);
        fill_on_gpu(words, count, flags);
        EXPECT(downloads_as_pattern(words, count, flags));
    }
}

CASE(pinned_memory_of_every_kind)
{
    constexpr size_t count = 10'000;
    const unsigned kinds[] = {hipHostMallocDefault, hipHostMallocCoherent, hipHostMallocNonCoherent,
                              hipHostMallocPortable | hipHostMallocMapped | hipHostMallocWriteCombined};
    for (unsigned flags : kinds) {
        PinnedWords words(count, flags);
        EXPECT_EQUAL(memory_type(words), hipMemoryTypeHost);
        expect_shared_with_gpu(words, words, count);
    }
}

inline void expect_registration_works(unsigned *host, size_t count)
{
    unsigned *device;
    HIP_CHECK(hipHostRegister(host, 4 * count, hipHostRegisterMapped));
    HIP_CHECK(hipHostGetDevicePointer((void **)&device, host, 0));
    expect_shared_with_gpu(host, device, count);

    DeviceWords copy(count);
    HIP_CHECK(hipMemcpy(copy, host, 4 * count, hipMemcpyHostToDevice));
    EXPECT(downloads_as_pattern(copy, count, 3));
    HIP_CHECK(hipHostUnregister(host));
}

CASE(registered_heap_stack_and_shared_memory)
{
    constexpr size_t count = 10'000;
    std::vector<unsigned> heap(count + 3);
    expect_registration_works(&heap[3], count);

    unsigned stack[count];
    expect_registration_works(stack, count);

    void *shared = mmap(nullptr, 4 * count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(shared != MAP_FAILED);
    expect_registration_works((unsigned *)shared, count);
    munmap(shared, 4 * count);
}

CASE(managed_memory_with_advice_and_prefetch)
{
    constexpr size_t count = 100'000;
    EXPECT(attribute(hipDeviceAttributeManagedMemory));
    Owned<unsigned *, hipFree> words;
    HIP_CHECK(hipMallocManaged(&words.handle, 4 * count));
    expect_shared_with_gpu(words, words, count);

    HIP_CHECK(hipMemAdvise(words, 4 * count, hipMemAdviseSetPreferredLocation, 0));
    HIP_CHECK(hipMemPrefetchAsync(words, 4 * count, 0));
    add_on_gpu(words, count, 1);
    HIP_CHECK(hipMemPrefetchAsync(words, 4 * count, hipCpuDeviceId));
    HIP_CHECK(hipDeviceSynchronize());
    EXPECT(has_pattern(words, count, 4));

    OnGpu other(1);
    expect_shared_with_gpu(words, words, count);
}

__managed__ unsigned managed_variable = 4;

__global__ void double_managed_variable()
{
    managed_variable *= 2;
}

CASE(managed_variable_is_shared)
{
    double_managed_variable<<<1, 1>>>();
    HIP_CHECK(hipDeviceSynchronize());
    managed_variable += 1;
    double_managed_variable<<<1, 1>>>();
    HIP_CHECK(hipDeviceSynchronize());
    EXPECT_EQUAL(managed_variable, 18);
}

// Far more than the host has, as frameworks take when they reserve most of a GPU.
CASE(most_of_the_gpu_can_be_allocated)
{
    size_t count = free_memory() / 4 * 9 / 10;
    Owned<unsigned *, hipFree> words;
    HIP_CHECK(hipMalloc(&words.handle, 4 * count));
    const size_t places[] = {0, (size_t(1) << 30) - 500, count - 1000};
    for (size_t place : places)
        fill_on_gpu(words + place, 1000, place % 997);
    for (size_t place : places)
        EXPECT(downloads_as_pattern(words + place, 1000, place % 997));
}

CASE(default_pool_allocates_in_stream_order)
{
    constexpr size_t count = 50'000;
    Stream stream;
    DeviceWords results(4 * count);
    for (unsigned round = 0; round < 4; round++) {
        unsigned *temporary;
        HIP_CHECK(hipMallocAsync(&temporary, 4 * count, stream));
        fill_on_gpu(temporary, count, round, stream);
        HIP_CHECK(hipMemcpyAsync(results + round * count, temporary, 4 * count, hipMemcpyDefault, stream));
        HIP_CHECK(hipFreeAsync(temporary, stream));
    }
    for (unsigned round = 0; round < 4; round++)
        EXPECT(downloads_as_pattern(results + round * count, count, round));
}

CASE(trimmed_pool_returns_its_memory)
{
    constexpr size_t size = 256 * MiB;
    Stream stream;
    hipMemPoolProps properties = {};
    properties.allocType = hipMemAllocationTypePinned;
    properties.location = {hipMemLocationTypeDevice, 0};
    Owned<hipMemPool_t, hipMemPoolDestroy> pool;
    HIP_CHECK(hipMemPoolCreate(&pool.handle, &properties));

    unsigned *words;
    size_t before = free_memory();
    HIP_CHECK(hipMallocFromPoolAsync(&words, size, pool, stream));
    fill_on_gpu(words, 1000, 5, stream);
    EXPECT(downloads_as_pattern(words, 1000, 5));
    size_t during = free_memory();
    EXPECT(during <= before - size);

    HIP_CHECK(hipFreeAsync(words, stream));
    HIP_CHECK(hipStreamSynchronize(stream));
    HIP_CHECK(hipMemPoolTrimTo(pool, 0));
    EXPECT(free_memory() >= during + size);
}

// For a GPU of 1 GiB.
SCENARIO(small_gpu_runs_out_of_memory_and_recovers)
{
    size_t free, total;
    HIP_CHECK(hipMemGetInfo(&free, &total));
    EXPECT_EQUAL(total, 1024 * MiB);

    unsigned *first, *second;
    EXPECT_ERROR(hipMalloc(&first, total + 2 * MiB), hipErrorOutOfMemory);
    HIP_CHECK(hipMalloc(&first, 600 * MiB));
    EXPECT_ERROR(hipMalloc(&second, 600 * MiB), hipErrorOutOfMemory);
    HIP_CHECK(hipFree(first));
    HIP_CHECK(hipMalloc(&second, 600 * MiB));
    fill_on_gpu(second, 1000, 6);
    EXPECT(downloads_as_pattern(second, 1000, 6));
    HIP_CHECK(hipFree(second));
}

SCENARIO(device_reset_frees_memory_and_leaves_a_working_gpu)
{
    void *leaked;
    HIP_CHECK(hipMalloc(&leaked, 1024 * MiB));
    size_t before = free_memory();
    HIP_CHECK(hipDeviceReset());
    EXPECT(free_memory() >= before + 1024 * MiB);
    DeviceWords words(1000);
    fill_on_gpu(words, 1000, 7);
    EXPECT(downloads_as_pattern(words, 1000, 7));
}

// MI300 and MI350 have no texture hardware.
SCENARIO(textures_are_refused)
{
    EXPECT(!attribute(hipDeviceAttributeImageSupport));
    hipChannelFormatDesc format = hipCreateChannelDesc<float>();
    hipArray_t array;
    EXPECT_ERROR(hipMallocArray(&array, &format, 64, 64), hipErrorNotSupported);
}
