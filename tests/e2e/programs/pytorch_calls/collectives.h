// init_process_group, and what DDP and its relatives then ask of the group.
#pragma once

#include "process_group.h"

CASE(process_group_is_initialized)
{
    int version, size;
    RCCL_CHECK(ncclGetVersion(&version));
    EXPECT_EQUAL(version, NCCL_VERSION_CODE);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclComm_t communicator;
    RCCL_CHECK(ncclCommInitRankConfig(&communicator, rank.world_size, shared_id(), rank.index, &config));
    RCCL_CHECK(ncclCommCount(communicator, &size));
    EXPECT_EQUAL(size, rank.world_size);
    world = new ProcessGroup(communicator);
}

CASE(ddp_gathers_sizes_and_broadcasts_parameters)
{
    DeviceWords own(2), sizes(2 * rank.world_size), parameters(6337);
    add_on_gpu(own, 1, 100 + rank.index);
    world->collective([&](ncclComm_t comm, hipStream_t stream) {
        return ncclAllGather(own, sizes, 1, ncclInt64, comm, stream);
    });
    for (int peer = 0; peer < rank.world_size; peer++)
        EXPECT_EQUAL(word_at(sizes + 2 * peer), 100 + peer);

    fill_on_gpu(parameters, 6337, rank.index);
    world->collective([&](ncclComm_t comm, hipStream_t stream) {
        return ncclBcast(parameters, 6337, ncclFloat, 0, comm, stream);
    });
    EXPECT(downloads_as_pattern(parameters, 6337, 0));
}

// Autograd runs the backward pass, and with it DDP's hooks, on a thread of its own.
CASE(buckets_are_reduced_from_the_backward_thread_while_the_watchdog_polls)
{
    constexpr size_t buckets = 8, count = 64'000;
    DeviceWords gradients(buckets * count);
    world->drain();
    Gate gate;
    gate.block(nullptr);
    std::thread([&] {
        HIP_CHECK(hipSetDevice(rank.local_index));
        for (size_t bucket = 0; bucket < buckets; bucket++) {
            add_on_gpu(gradients + bucket * count, count, bucket << rank.index);
            world->all_reduce(gradients + bucket * count, count);
        }
    }).join();
    usleep(Gate::PAUSE_MS * 1000);
    EXPECT_EQUAL(world->unfinished(), buckets);
    gate.open();
    world->drain();
    for (size_t bucket = 0; bucket < buckets; bucket++)
        EXPECT(download(gradients + bucket * count, count) ==
               std::vector<unsigned>(count, bucket * ALL_RANKS));
}

// Rank r contributes r + 1.
template <typename T> void expect_reduction(ncclDataType_t type, ncclRedOp_t op, float expected)
{
    constexpr size_t count = 5000;
    DeviceWords buffer(2 * count);
    HIP_CHECK(
        hipMemcpy(buffer, std::vector<T>(count, rank.index + 1).data(), count * sizeof(T), hipMemcpyDefault));
    world->all_reduce(buffer, count, type, op);
    for (T value : download((T *)buffer.handle, count))
        EXPECT(float(value) == expected);
}

CASE(reductions_of_mixed_precision_and_of_barriers)
{
    float ranks = rank.world_size, sum = ranks * (ranks + 1) / 2, half = 0.5;
    expect_reduction<float>(ncclFloat, ncclAvg, sum / ranks);
    expect_reduction<_Float16>(ncclHalf, ncclSum, sum);
    expect_reduction<__bf16>(ncclBfloat16, ncclAvg, sum / ranks);
    expect_reduction<double>(ncclDouble, ncclMin, 1);
    expect_reduction<uint8_t>(ncclUint8, ncclMax, ranks);

    ncclRedOp_t halved_sum;
    RCCL_CHECK(ncclRedOpCreatePreMulSum(&halved_sum, &half, ncclFloat, ncclScalarHostImmediate,
                                        world->communicator));
    expect_reduction<float>(ncclFloat, halved_sum, sum / 2);
    RCCL_CHECK(ncclRedOpDestroy(halved_sum, world->communicator));
}

CASE(shards_are_scattered_and_gathered_in_registered_memory)
{
    constexpr size_t count = 10'000;
    unsigned *whole;
    void *registration;
    RCCL_CHECK(ncclMemAlloc((void **)&whole, 2 * MiB));
    RCCL_CHECK(ncclCommRegister(world->communicator, whole, 2 * MiB, &registration));
    unsigned *shard = whole + rank.index * count;
    HIP_CHECK(hipMemsetAsync(whole, 0, 2 * MiB));
    if (rank.index == 0)
        fill_on_gpu(whole, rank.world_size * count, 0);
    add_on_gpu(whole, rank.world_size * count, 1u << rank.index);
    world->collective([&](ncclComm_t comm, hipStream_t stream) {
        return ncclReduceScatter(whole, shard, count, ncclUint32, ncclSum, comm, stream);
    });
    world->collective([&](ncclComm_t comm, hipStream_t stream) {
        return ncclAllGather(shard, whole, count, ncclUint32, comm, stream);
    });
    EXPECT(downloads_as_pattern(whole, rank.world_size * count, ALL_RANKS));
    RCCL_CHECK(ncclCommDeregister(world->communicator, registration));
    RCCL_CHECK(ncclMemFree(whole));
}

CASE(activations_go_round_a_pipeline)
{
    constexpr size_t count = 10'000;
    int next = (rank.index + 1) % rank.world_size,
        previous = (rank.index + rank.world_size - 1) % rank.world_size;
    DeviceWords sent(count), received(count);
    fill_on_gpu(sent, count, rank.index);
    world->collective([&](ncclComm_t comm, hipStream_t stream) {
        RCCL_CHECK(ncclSend(sent, count, ncclUint32, next, comm, stream));
        return ncclRecv(received, count, ncclUint32, previous, comm, stream);
    });
    EXPECT(downloads_as_pattern(received, count, previous));
}

CASE(all_reduce_is_replayed_from_a_graph)
{
    Stream stream(hipStreamNonBlocking);
    DeviceWords words(1000);
    world->drain();
    capture_and_replay(stream, 2, [&] {
        add_on_gpu(words, 1000, 1, stream);
        world->all_reduce(words, 1000, ncclUint32, ncclSum, stream);
    });
    EXPECT(download(words.handle, 1000) ==
           std::vector<unsigned>(1000, (rank.world_size + 1) * rank.world_size));
}
