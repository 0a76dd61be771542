// Waits that never end. Each twin is slow, and no more than that.
#pragma once

#include <chrono>
#include <climits>
#include <thread>
#include <vector>

#include "common.h"

constexpr std::chrono::seconds long_time(3);

struct Flag {
    Flag()
    {
        HIP_CHECK(hipHostMalloc(&word, sizeof *word));
        set(41);
    }

    void set(int value)
    {
        __atomic_store_n(word, value, __ATOMIC_RELEASE);
    }

    int *word;
};

__global__ void await_flag(const int *flag, int wanted)
{
    while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != wanted)
        continue;
}

// The twin's host computes, then sleeps, and then leaves it to another thread that sleeps.
MISTAKE(flag_never_set)
{
    Flag flag;
    await_flag<<<1, 1>>>(flag.word, 42);
    std::thread setter;
    if (fixed) {
        for (auto end = std::chrono::steady_clock::now() + long_time; std::chrono::steady_clock::now() < end;)
            continue;
        for (int i = 0; i < 30; i++)
            std::this_thread::sleep_for(std::chrono::milliseconds(long_time) / 30);
        setter = std::thread([&] {
            std::this_thread::sleep_for(long_time);
            flag.set(42);
        });
    }
    finish();
    setter.join();
}

__global__ void pass_time(long long ticks, bool sleeps)
{
    for (long long start = wall_clock64(); wall_clock64() - start < ticks;)
        if (sleeps)
            __builtin_amdgcn_s_sleep(100);
}

// A loop that does not poll cannot be told from a slow kernel. Only --timeout ends it.
MISTAKE(endless_loop)
{
    pass_time<<<1, 1>>>(fixed ? 0 : LLONG_MAX, false);
    finish();
}

// The twin waits for kernels that are slow.
MISTAKE(stream_waits_for_ever)
{
    Flag flag;
    hipStream_t waiter, worker;
    HIP_CHECK(hipStreamCreateWithFlags(&waiter, hipStreamNonBlocking));
    HIP_CHECK(hipStreamCreateWithFlags(&worker, hipStreamNonBlocking));
    int kilohertz;
    HIP_CHECK(hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeWallClockRate, 0));
    if (fixed)
        for (bool sleeps : {false, true})
            pass_time<<<1, 1, 0, worker>>>(1000LL * kilohertz * long_time.count(), sleeps);
    else
        await_flag<<<1, 1, 0, worker>>>(flag.word, 42);
    hipEvent_t done;
    HIP_CHECK(hipEventCreate(&done));
    HIP_CHECK(hipEventRecord(done, worker));
    HIP_CHECK(hipStreamWaitEvent(waiter, done));
    pass_time<<<1, 1, 0, waiter>>>(0, false);
    HIP_CHECK(hipStreamSynchronize(waiter));
}

__global__ void set_flag(int *flag, int value)
{
    __hip_atomic_store(flag, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

// HIP has four hardware queues, so of five streams two share one. The twin has only the two that it needs.
MISTAKE(streams_share_a_queue)
{
    Flag flag;
    std::vector<hipStream_t> streams(fixed ? 2 : 5);
    for (hipStream_t &stream : streams)
        HIP_CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    int round = 42;
    for (size_t waiter = 0; waiter < streams.size(); waiter++) {
        for (size_t setter = 0; setter < waiter; setter++, round++) {
            await_flag<<<1, 1, 0, streams[waiter]>>>(flag.word, round);
            set_flag<<<1, 1, 0, streams[setter]>>>(flag.word, round);
            finish();
        }
    }
}

__global__ void meet_whole_grid(unsigned *arrived)
{
    if (threadIdx.x == 0) {
        atomicAdd(arrived, 1);
        while (__hip_atomic_load(arrived, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) < gridDim.x)
            __builtin_amdgcn_s_sleep(1);
    }
    __syncthreads();
}

MISTAKE(grid_too_large)
{
    DeviceArray arrived(1);
    meet_whole_grid<<<fixed ? 16 : 10000, 128, 64 << 10>>>(reinterpret_cast<unsigned *>(arrived.data));
    finish();
}

__global__ void await_sibling(unsigned setter)
{
    __shared__ int ready;
    if (threadIdx.x == 0)
        ready = 0;
    __syncthreads();
    if (threadIdx.x == setter)
        __hip_atomic_store(&ready, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    while (!__hip_atomic_load(&ready, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP))
        continue;
}

MISTAKE(lds_flag_never_set)
{
    await_sibling<<<1, group_size>>>(group_size - fixed);
    finish();
}
