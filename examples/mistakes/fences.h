// Flags that lack a fence, for --check race and --weak-memory. Each passes on most runs, here and on a GPU.
#pragma once

#include "common.h"

constexpr int wave_items = 32; // One wave on any GPU.

// The first workgroup sends a message to the second.
template <int store_order, int load_order> __global__ void pass_on(float *message, int *flag, float *copy)
{
    if (blockIdx.x == 0) {
        message[threadIdx.x] = threadIdx.x;
        __hip_atomic_store(flag, 1, store_order, __HIP_MEMORY_SCOPE_AGENT);
    } else {
        while (!__hip_atomic_load(flag, load_order, __HIP_MEMORY_SCOPE_AGENT))
            continue;
        copy[threadIdx.x] = message[threadIdx.x];
    }
}

// Returns the last word that was received.
inline float send_message(void (*kernel)(float *, int *, float *))
{
    DeviceArray message(wave_items), flag(1), copy(wave_items);
    kernel<<<2, wave_items>>>(message.data, reinterpret_cast<int *>(flag.data), copy.data);
    finish();
    return copy.download().back();
}

MISTAKE(flag_without_release)
{
    float last = send_message(fixed ? pass_on<__ATOMIC_RELEASE, __ATOMIC_ACQUIRE>
                                    : pass_on<__ATOMIC_RELAXED, __ATOMIC_ACQUIRE>);
    std::printf("the message ends with %g\n", last);
}

MISTAKE(flag_without_acquire)
{
    send_message(fixed ? pass_on<__ATOMIC_RELEASE, __ATOMIC_ACQUIRE>
                       : pass_on<__ATOMIC_RELEASE, __ATOMIC_RELAXED>);
}

template <bool atomically> __global__ void wait_for_first(float *, int *flag, float *)
{
    if (blockIdx.x == 0)
        __hip_atomic_store(flag, 2, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    else
        while (!(atomically ? __hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) : *flag))
            asm volatile("s_sleep 1" ::: "memory");
}

// The second workgroup's first load may put the old value in its cache, where the others find it.
MISTAKE(plain_poll)
{
    send_message(fixed ? wait_for_first<true> : wait_for_first<false>);
}

template <bool synchronises> __global__ void mirror(float *staged, float *values)
{
    staged[threadIdx.x] = threadIdx.x + 1;
    if (synchronises)
        __syncthreads();
    values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

MISTAKE(waves_without_barrier)
{
    DeviceArray staged(group_size), values(group_size);
    (fixed ? mirror<true> : mirror<false>)<<<1, group_size>>>(staged.data, values.data);
    finish();
}
