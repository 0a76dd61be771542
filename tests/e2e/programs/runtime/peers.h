// Two GPUs in one process.
#pragma once

#include "fixtures.h"

// Lets the current GPU reach another until the end of the scope.
struct PeerAccess {
    int peer;

    explicit PeerAccess(int peer) : peer(peer)
    {
        HIP_CHECK(hipDeviceEnablePeerAccess(peer, 0));
    }

    ~PeerAccess()
    {
        HIP_CHECK(hipDeviceDisablePeerAccess(peer));
    }
};

CASE(kernel_reaches_a_peers_memory)
{
    constexpr size_t count = 10'000;
    int possible;
    HIP_CHECK(hipDeviceCanAccessPeer(&possible, 1, 0));
    EXPECT(possible);

    DeviceWords words(count);
    fill_on_gpu(words, count, 1);
    HIP_CHECK(hipDeviceSynchronize());
    {
        OnGpu other(1);
        PeerAccess access(0);
        add_on_gpu(words, count, 1);
        HIP_CHECK(hipDeviceSynchronize());
    }
    EXPECT(downloads_as_pattern(words, count, 2));
}

CASE(peer_copy_waits_for_an_event_of_the_other_gpu)
{
    constexpr size_t count = 300'000;
    DeviceWords source(count);
    Stream producer;
    Event filled;
    Gate gate;
    OnGpu other(1);
    DeviceWords destination(count);
    Stream consumer;

    HIP_CHECK(hipSetDevice(0));
    gate.block(producer);
    fill_on_gpu(source, count, 3, producer);
    HIP_CHECK(hipEventRecord(filled, producer));
    HIP_CHECK(hipSetDevice(1));
    HIP_CHECK(hipStreamWaitEvent(consumer, filled));
    HIP_CHECK(hipMemcpyPeerAsync(destination, 1, source, 0, 4 * count, consumer));
    gate.open_after_a_pause();
    EXPECT(downloads_as_pattern(destination, count, 3));
}

__global__ void count_atomically(unsigned *counter)
{
    atomicAdd_system(counter + threadIdx.x % 2, 1);
}

CASE(two_gpus_and_the_host_share_atomics)
{
    constexpr unsigned workgroups = 500, threads = 64, host_additions = 100'000;
    PinnedWords counters(2, hipHostMallocCoherent | hipHostMallocPortable);
    for (int gpu = 0; gpu < 2; gpu++) {
        OnGpu current(gpu);
        count_atomically<<<workgroups, threads>>>(counters);
    }
    for (unsigned i = 0; i < host_additions; i++)
        __atomic_fetch_add(&counters[0], 1, __ATOMIC_RELAXED);
    for (int gpu = 0; gpu < 2; gpu++) {
        OnGpu current(gpu);
        HIP_CHECK(hipDeviceSynchronize());
    }
    EXPECT_EQUAL(counters[0], workgroups * threads + host_additions);
    EXPECT_EQUAL(counters[1], workgroups * threads);
}
