// The shapes of a launch: grids, arguments, dynamic LDS, and cooperative grids.
#pragma once

#include "fixtures.h"

#include <hip/hip_cooperative_groups.h>

__global__ void number_threads(unsigned *words)
{
    unsigned workgroup = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    unsigned index = workgroup * blockDim.x * blockDim.y * blockDim.z + thread;
    words[index] += pattern(index, 1);
}

CASE(every_thread_of_a_3d_grid_runs_once)
{
    for (dim3 threads : {dim3(5, 3, 7), dim3(16, 8, 8), dim3(1, 1, 1024)}) {
        unsigned count = 3 * 4 * 5 * threads.x * threads.y * threads.z;
        DeviceWords words(count);
        number_threads<<<dim3(3, 4, 5), threads>>>(words);
        EXPECT(downloads_as_pattern(words, count, 1));
    }
}

struct LargeArgument {
    unsigned words[1000];
};

__global__ void copy_argument(LargeArgument argument, unsigned *words)
{
    words[threadIdx.x] = argument.words[threadIdx.x];
}

CASE(kernel_takes_four_kilobytes_of_arguments)
{
    LargeArgument argument;
    fill_on_host(argument.words, 1000, 2);
    DeviceWords words(1000);
    copy_argument<<<1, 1000>>>(argument, words);
    EXPECT(downloads_as_pattern(words, 1000, 2));
}

// Each word is written by one wave and read by another.
__global__ void pass_through_lds(unsigned *words, unsigned count)
{
    extern __shared__ unsigned lds[];
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
        lds[count - 1 - i] = pattern(count - 1 - i, 3);
    __syncthreads();
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x)
        words[i] = lds[i];
}

CASE(workgroup_gets_all_of_the_lds_and_no_more)
{
    int bytes = attribute(hipDeviceAttributeMaxSharedMemoryPerBlock);
    DeviceWords words(bytes / 4);
    pass_through_lds<<<1, 256, bytes>>>(words, bytes / 4);
    HIP_CHECK(hipGetLastError());
    EXPECT(downloads_as_pattern(words, bytes / 4, 3));
    pass_through_lds<<<1, 256, bytes + 4>>>(words, 0);
    EXPECT(hipGetLastError() != hipSuccess);
}

// In each round every workgroup takes the word of the next one, which needs the whole grid to be resident.
__global__ void rotate_across_grid(unsigned *words, int rounds)
{
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    for (int round = 0; round < rounds; round++) {
        unsigned next = words[(blockIdx.x + 1) % gridDim.x];
        grid.sync();
        if (threadIdx.x == 0)
            words[blockIdx.x] = next;
        grid.sync();
    }
}

CASE(cooperative_grid_fills_the_gpu_and_synchronizes)
{
    constexpr int threads = 512;
    int per_compute_unit, rounds = 2;
    EXPECT(attribute(hipDeviceAttributeCooperativeLaunch));
    HIP_CHECK(
        hipOccupancyMaxActiveBlocksPerMultiprocessor(&per_compute_unit, rotate_across_grid, threads, 0));
    int workgroups = per_compute_unit * attribute(hipDeviceAttributeMultiprocessorCount);

    DeviceWords words(workgroups);
    fill_on_gpu(words, workgroups, 0);
    void *arguments[] = {&words.handle, &rounds};
    HIP_CHECK(hipLaunchCooperativeKernel(rotate_across_grid, workgroups, threads, arguments, 0, nullptr));
    std::vector<unsigned> rotated = download(words.handle, workgroups);
    for (int i = 0; i < workgroups; i++)
        EXPECT_EQUAL(rotated[i], pattern((i + rounds) % workgroups, 0));

    EXPECT_ERROR(
        hipLaunchCooperativeKernel(rotate_across_grid, workgroups + 1, threads, arguments, 0, nullptr),
        hipErrorCooperativeLaunchTooLarge);
}
