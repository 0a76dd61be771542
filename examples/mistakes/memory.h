// Mistakes for --check memory. None of them faults.
#pragma once

#include "common.h"

MISTAKE(overrun)
{
    DeviceArray values(1024), neighbour(1024);
    scale<<<5, group_size>>>(values.data, 1024 + !fixed);
    finish();
}

__global__ void terminate(char *text, int length)
{
    text[length] = 0;
}

MISTAKE(one_byte_too_few)
{
    char *text;
    HIP_CHECK(hipMalloc(&text, 13 + fixed));
    terminate<<<1, 1>>>(text, 13);
    finish();
    HIP_CHECK(hipFree(text));
}

MISTAKE(use_after_free)
{
    float *old;
    HIP_CHECK(hipMalloc(&old, group_size * sizeof(float)));
    HIP_CHECK(hipFree(old));
    DeviceArray fresh(group_size);
    fill<<<1, group_size>>>(fixed ? fresh.data : old, 1);
    finish();
}

__global__ void accumulate(float *sums, float term)
{
    sums[threadIdx.x] += term;
}

MISTAKE(sum_never_cleared)
{
    float *sums;
    HIP_CHECK(hipMalloc(&sums, group_size * sizeof(float)));
    HIP_CHECK(hipMemset(sums, 0, (group_size - !fixed) * sizeof(float)));
    accumulate<<<1, group_size>>>(sums, 1);
    finish();
    HIP_CHECK(hipFree(sums));
}

__global__ void copy_some(float *to, const float *from, int count)
{
    float value = from[threadIdx.x];
    asm volatile("" : "+v"(value)); // So that every thread loads.
    to[threadIdx.x] = static_cast<int>(threadIdx.x) < count ? value : 0;
}

// The twin also reads what nothing wrote, by hipMemcpy and in the kernel, but makes no use of it.
MISTAKE(copy_of_unwritten)
{
    float *half_written, *staged;
    HIP_CHECK(hipMalloc(&half_written, group_size * sizeof(float)));
    HIP_CHECK(hipMalloc(&staged, group_size * sizeof(float)));
    fill<<<1, group_size / 2>>>(half_written, 1);
    HIP_CHECK(hipMemcpy(staged, half_written, group_size * sizeof(float), hipMemcpyDeviceToDevice));
    DeviceArray result(group_size);
    copy_some<<<1, group_size>>>(result.data, staged, fixed ? group_size / 2 : group_size);
    finish();
    HIP_CHECK(hipFree(half_written));
    HIP_CHECK(hipFree(staged));
}

__global__ void histogram(float *counts, unsigned cleared)
{
    __shared__ int bins[16];
    if (threadIdx.x < cleared)
        bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[threadIdx.x % 16], 1);
    __syncthreads();
    counts[threadIdx.x] = bins[threadIdx.x % 16];
}

MISTAKE(bins_never_cleared)
{
    DeviceArray counts(group_size);
    histogram<<<1, group_size>>>(counts.data, fixed ? 16 : 8);
    finish();
}

__global__ void reverse_written(float *values, unsigned written)
{
    __shared__ float tile[group_size];
    if (threadIdx.x < written)
        tile[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = 3 * tile[group_size - 1 - threadIdx.x];
}

MISTAKE(tile_partly_written)
{
    DeviceArray values(group_size);
    reverse_written<<<1, group_size>>>(values.data, group_size - !fixed);
    finish();
}

__global__ void swap_neighbours(float *values)
{
    extern __shared__ float staging[];
    staging[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = staging[threadIdx.x ^ 1];
}

MISTAKE(too_little_lds)
{
    DeviceArray values(group_size);
    swap_neighbours<<<1, group_size, fixed ? group_size * sizeof(float) : group_size>>>(values.data);
    finish();
}

__global__ void index_local_array(float *values, int index)
{
    volatile float local[64];
    local[index % 64] = values[0];
    values[0] = local[index];
}

MISTAKE(local_array_overrun)
{
    DeviceArray values(1);
    index_local_array<<<1, 1>>>(values.data, fixed ? 63 : 100);
    finish();
}

MISTAKE(leak)
{
    for (int step = 0; step < 3; step++) {
        void *workspace;
        HIP_CHECK(hipMalloc(&workspace, 1000));
        if (fixed)
            HIP_CHECK(hipFree(workspace));
    }
}
