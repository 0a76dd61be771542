// From `import torch` to the first stream.
#pragma once

#include <deque>
#include <string>

#include "../runtime/fixtures.h"
#include "rendezvous.h"

inline const Rank rank = rank_from_environment();

CASE(devices_are_counted_and_described)
{
    int gpus, version;
    HIP_CHECK(hipGetDeviceCount(&gpus));
    EXPECT_EQUAL(gpus, number_from_environment("LOCAL_WORLD_SIZE", 1, 1, INT_MAX));
    HIP_CHECK(hipDriverGetVersion(&version));
    EXPECT_EQUAL(version / 10'000'000, HIP_VERSION_MAJOR);

    std::vector<hipDeviceProp_t> seen(gpus);
    for (int gpu = 0; gpu < gpus; gpu++) {
        hipDeviceProp_t &properties = seen[gpu];
        HIP_CHECK(hipGetDeviceProperties(&properties, gpu));
        // PyTorch chooses its BLAS and attention back ends by the name, and sizes its grids by the rest.
        EXPECT(std::string(properties.gcnArchName) == "gfx950:sramecc+:xnack-");
        EXPECT(properties.major == 9 && properties.minor == 5);
        EXPECT_EQUAL(properties.warpSize, 64);
        EXPECT_EQUAL(properties.multiProcessorCount, 256);
        EXPECT_EQUAL(properties.maxThreadsPerMultiProcessor, 2048);
        EXPECT(properties.l2CacheSize > 0);
        EXPECT(gpu == 0 || std::memcmp(&properties.uuid, &seen[0].uuid, sizeof properties.uuid) != 0);
    }
}

CASE(device_is_selected_and_gets_a_context)
{
    int current, active;
    unsigned flags;
    HIP_CHECK(hipSetDevice(rank.local_index));
    HIP_CHECK(hipGetDevice(&current));
    EXPECT_EQUAL(current, rank.local_index);
    DeviceWords first_tensor;
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
    HIP_CHECK(hipDevicePrimaryCtxGetState(current, &flags, &active));
#pragma clang diagnostic pop
    EXPECT(active);
}

CASE(pools_of_32_streams_for_each_priority_all_run)
{
    int least, greatest, reported;
    HIP_CHECK(hipDeviceGetStreamPriorityRange(&least, &greatest));
    EXPECT(greatest < 0);
    std::deque<Stream> streams;
    for (int priority = 0; priority >= greatest; priority--) {
        for (int i = 0; i < 32; i++) {
            HIP_CHECK(hipStreamGetPriority(streams.emplace_back(hipStreamNonBlocking, priority), &reported));
            EXPECT_EQUAL(reported, priority);
        }
    }
    DeviceWords words(streams.size());
    for (size_t i = 0; i < streams.size(); i++)
        add_on_gpu(words + i, 1, pattern(i, 1), streams[i]);
    HIP_CHECK(hipDeviceSynchronize());
    EXPECT(downloads_as_pattern(words, streams.size(), 1));
}

CASE(peer_access_is_enabled_once)
{
    int peer = rank.local_index ^ 1, possible;
    HIP_CHECK(hipDeviceCanAccessPeer(&possible, rank.local_index, peer));
    EXPECT(possible);
    HIP_CHECK(hipDeviceEnablePeerAccess(peer, 0));
    EXPECT_ERROR(hipDeviceEnablePeerAccess(peer, 0), hipErrorPeerAccessAlreadyEnabled);
}
