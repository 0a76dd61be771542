// Kernels that use the host's own memory, as XNACK allows.
// hipcc: -g --offload-arch=gfx942
#include <sys/mman.h>

#include <numeric>

#include "cases.h"

constexpr int threads = 256;

__global__ void twice(int *values)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] *= 2;
}

__global__ void count(int *total)
{
    atomicAdd(total, 1);
}

static void check_twice(int *values, int size)
{
    std::iota(values, values + size, 0);
    twice<<<size / threads, threads>>>(values);
    HIP_CHECK(hipDeviceSynchronize());
    for (int i = 0; i < size; i++)
        EXPECT_EQUAL(values[i], 2 * i);
}

static int *map_pages(size_t bytes, int rights)
{
    return static_cast<int *>(mmap(nullptr, bytes, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SCENARIO(uses_the_heap)
{
    for (int size : {threads, 3 << 19}) {
        std::vector<int> values(size + 3);
        check_twice(values.data() + 3, size);
    }
}

SCENARIO(uses_the_stack_and_statics)
{
    static int in_data[threads];
    int on_stack[threads], total = 0;
    check_twice(in_data, threads);
    check_twice(on_stack, threads);
    count<<<5, threads>>>(&total);
    HIP_CHECK(hipDeviceSynchronize());
    EXPECT_EQUAL(total, 5 * threads);
}

SCENARIO(reports_pageable_memory)
{
    hipDeviceProp_t properties;
    HIP_CHECK(hipGetDeviceProperties(&properties, 0));
    EXPECT_EQUAL(properties.pageableMemoryAccess, 1);
    EXPECT_EQUAL(std::string(properties.gcnArchName) == "gfx942:sramecc+:xnack+", true);
}

// The GPU's memory may come to lie where the host's was.
SCENARIO(mixes_both_kinds_of_memory)
{
    for (int round = 0; round < 4; round++) {
        constexpr size_t bytes = 8 << 20;
        int *pages = map_pages(bytes, PROT_READ | PROT_WRITE), *buffer, total;
        check_twice(pages, threads);
        munmap(pages, bytes);
        HIP_CHECK(hipMalloc(&buffer, bytes));
        HIP_CHECK(hipMemset(buffer, 0, sizeof total));
        count<<<1, threads>>>(buffer);
        HIP_CHECK(hipMemcpy(&total, buffer, sizeof total, hipMemcpyDeviceToHost));
        EXPECT_EQUAL(total, threads);
        HIP_CHECK(hipFree(buffer));
    }
}

static void count_at(int *total)
{
    count<<<1, 1>>>(total);
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(follows_a_wild_pointer)
{
    count_at(map_pages(8 << 20, PROT_NONE) + (1 << 20));
}

SCENARIO(uses_freed_gpu_memory)
{
    int *buffer;
    HIP_CHECK(hipMalloc(&buffer, 1 << 30));
    HIP_CHECK(hipFree(buffer));
    count_at(buffer);
}

SCENARIO(writes_to_read_only_pages)
{
    count_at(map_pages(4096, PROT_READ));
}

SCENARIO(uses_unmapped_pages)
{
    int *pages = map_pages(4096, PROT_READ | PROT_WRITE);
    count_at(pages);
    mprotect(pages, 4096, PROT_NONE);
    count_at(pages);
}

SCENARIO(uses_a_peers_memory)
{
    int *buffer;
    HIP_CHECK(hipMalloc(&buffer, 4 << 20));
    HIP_CHECK(hipSetDevice(1));
    count_at(buffer);
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
