// Mistakes for --check race, and for --schedule-seed.
#pragma once

#include "common.h"

template <bool synchronises> __global__ void reverse(float *values)
{
    __shared__ float tile[group_size];
    tile[threadIdx.x] = values[threadIdx.x] + 1;
    if (synchronises)
        __syncthreads();
    values[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

MISTAKE(missing_barrier)
{
    DeviceArray values(group_size);
    (fixed ? reverse<true> : reverse<false>)<<<1, group_size>>>(values.data);
    finish();
}

template <bool synchronises> __global__ void rotate(float *values, int rounds)
{
    __shared__ float ring[group_size];
    float value = threadIdx.x;
    for (int round = 0; round < rounds; round++) {
        ring[threadIdx.x] = value;
        __syncthreads();
        value = ring[(threadIdx.x + 1) % group_size];
        if (synchronises)
            __syncthreads();
    }
    values[threadIdx.x] = value;
}

MISTAKE(tile_reused_too_soon)
{
    DeviceArray values(group_size);
    (fixed ? rotate<true> : rotate<false>)<<<1, group_size>>>(values.data, 3);
    finish();
}

__global__ void elect(float *result, bool all_agree)
{
    __shared__ unsigned winner;
    winner = all_agree ? 7 : threadIdx.x;
    __syncthreads();
    result[threadIdx.x] = winner;
}

MISTAKE(all_write_one_word)
{
    DeviceArray result(group_size);
    elect<<<1, group_size>>>(result.data, fixed);
    finish();
}

template <bool atomic> __global__ void count_workgroups(float *total)
{
    if (atomic)
        atomicAdd(total, 1);
    else
        *total += 1;
}

MISTAKE(sum_without_atomics)
{
    DeviceArray total(1);
    (fixed ? count_workgroups<true> : count_workgroups<false>)<<<8, 1>>>(total.data);
    finish();
}

// The twin finds the last workgroup to finish by a counter, and the mistake takes it for the last in the
// grid.
__global__ void sum_in_one_launch(float *parts, unsigned *finished, bool counts)
{
    parts[1 + blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    if ((counts ? atomicAdd(finished, 1) : blockIdx.x) != gridDim.x - 1)
        return;
    __threadfence();
    float sum = 0;
    for (unsigned part = 1; part <= gridDim.x; part++)
        sum += parts[part];
    parts[0] = sum;
}

MISTAKE(last_workgroup_sums)
{
    DeviceArray parts(1 + 64), finished(1);
    sum_in_one_launch<<<64, 1>>>(parts.data, reinterpret_cast<unsigned *>(finished.data), fixed);
    std::printf("the sum is %g\n", parts.download()[0]);
}

MISTAKE(streams_without_event)
{
    DeviceArray values(group_size);
    hipStream_t producer, consumer;
    hipEvent_t filled;
    HIP_CHECK(hipStreamCreate(&producer));
    HIP_CHECK(hipStreamCreate(&consumer));
    HIP_CHECK(hipEventCreate(&filled));
    fill<<<1, group_size, 0, producer>>>(values.data, 1);
    if (fixed) {
        HIP_CHECK(hipEventRecord(filled, producer));
        HIP_CHECK(hipStreamWaitEvent(consumer, filled));
    }
    scale<<<1, group_size, 0, consumer>>>(values.data, group_size);
    HIP_CHECK(hipStreamSynchronize(consumer));
    fill<<<1, group_size, 0, producer>>>(values.data, 3); // The host's wait has ordered this one.
    finish();
}

// In the twin, the spare waves leave at once, which does no harm.
template <bool leave_at_once> __global__ void shift_some(float *values, unsigned count)
{
    __shared__ float staged[group_size];
    if (leave_at_once && threadIdx.x >= count)
        return;
    staged[threadIdx.x] = values[threadIdx.x];
    if (threadIdx.x < count) {
        __syncthreads();
        values[threadIdx.x] = staged[(threadIdx.x + 1) % count];
    }
}

MISTAKE(barrier_in_a_branch)
{
    DeviceArray values(group_size);
    (fixed ? shift_some<true> : shift_some<false>)<<<1, group_size>>>(values.data, group_size / 2);
    finish();
}

// Waves take tickets in the order in which they run. The twin does not depend on that.
__global__ void take_tickets(float *order, unsigned *next, bool by_position)
{
    unsigned wave = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize;
    if (threadIdx.x % warpSize == 0)
        order[by_position ? wave : atomicAdd(next, 1)] = wave;
}

MISTAKE(order_of_arrival)
{
    int lanes;
    HIP_CHECK(hipDeviceGetAttribute(&lanes, hipDeviceAttributeWarpSize, 0));
    DeviceArray order(6 * 4), next(1);
    take_tickets<<<6, 4 * lanes>>>(order.data, reinterpret_cast<unsigned *>(next.data), fixed);
    for (float wave : order.download())
        std::printf("%g ", wave);
    std::printf("\n");
}
