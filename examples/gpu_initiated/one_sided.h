// Put, get, signals and barriers for kernels. All threads of a block call them together.
#pragma once

#include <cstdint>

#include "symmetric_heap.h"

__device__ inline uint64_t load_acquire(const uint64_t *word)
{
    return __hip_atomic_load(word, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
}

__device__ inline void store_release(uint64_t *word, uint64_t value)
{
    __hip_atomic_store(word, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

__device__ inline uint64_t fetch_add(uint64_t *word, uint64_t amount)
{
    return __hip_atomic_fetch_add(word, amount, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_SYSTEM);
}

// A put where `to` is on a peer, and a get where `from` is.
__device__ inline void copy_words(unsigned *to, const unsigned *from, size_t count)
{
    for (size_t i = threadIdx.x; i < count; i += blockDim.x)
        to[i] = from[i];
}

// Adds one to a counter, after all that the block has written can be seen.
__device__ inline void notify(uint64_t *counter)
{
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0)
        fetch_add(counter, 1);
}

__device__ inline void wait_until(const uint64_t *counter, uint64_t least)
{
    while (threadIdx.x == 0 && load_acquire(counter) < least)
        continue;
    __syncthreads();
    __threadfence_system();
}

struct Barrier {
    uint64_t arrivals; // Only rank 0's is used.
    uint64_t passed;
};

// One block of each rank takes part.
__device__ inline void barrier_all(const Heap &heap, Barrier *barrier)
{
    uint64_t round = barrier->passed + 1;
    uint64_t *arrivals = heap.on(0, &barrier->arrivals);
    notify(arrivals);
    wait_until(arrivals, round * heap.ranks);
    if (threadIdx.x == 0)
        barrier->passed = round;
    __syncthreads();
}
