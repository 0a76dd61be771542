// Further groups, and the two ways in which a group ends.
#pragma once

#include "process_group.h"

// Returns null to a rank with NCCL_SPLIT_NOCOLOR.
inline ncclComm_t split_world(int color)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclComm_t part;
    world->drain();
    RCCL_CHECK(ncclCommSplit(world->communicator, color, rank.index, &part, &config));
    return part;
}

CASE(new_group_is_split_from_the_world)
{
    ProcessGroup pair(split_world(rank.index / 2));
    EXPECT_EQUAL(members_of(pair), 3u << (rank.index & ~1));
    EXPECT_EQUAL(members_of(*world), ALL_RANKS);
}

CASE(new_group_leaves_a_rank_out)
{
    ncclComm_t part = split_world(rank.index == 0 ? NCCL_SPLIT_NOCOLOR : 0);
    EXPECT_EQUAL(part == nullptr, rank.index == 0);
    if (part) {
        ProcessGroup others(part);
        EXPECT_EQUAL(members_of(others), ALL_RANKS - 1);
    }
}

CASE(group_is_initialized_without_blocking)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t communicator;
    // Either answer must do: RCCL 2.27 waits for the other ranks inside this call all the same.
    ncclResult_t result =
        ncclCommInitRankConfig(&communicator, rank.world_size, shared_id(), rank.index, &config);
    RCCL_CHECK(settled(result, communicator));
    ProcessGroup group(communicator);
    EXPECT_EQUAL(members_of(group), ALL_RANKS);
}

// Only rank 0 joins the second all-reduce, so its kernel waits until the watchdog aborts it.
CASE(watchdog_aborts_a_collective_that_hangs)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclComm_t communicator;
    ncclUniqueId id = shared_id();
    RCCL_CHECK(ncclCommInitRankScalable(&communicator, rank.world_size, rank.index, 1, &id, &config));
    ProcessGroup group(communicator);
    EXPECT_EQUAL(members_of(group), ALL_RANKS);
    group.drain();

    DeviceWords words(1000);
    if (rank.index == 0) {
        group.all_reduce(words, 1000);
        usleep(200'000);
        EXPECT_EQUAL(group.unfinished(), 1);
        group.timed_out = true;
        group.drain();
    }
    group.timed_out = from_first_rank(true);
    while (!group.is_aborted())
        usleep(1000);
    EXPECT_EQUAL(members_of(*world), ALL_RANKS);
}

CASE(process_group_is_destroyed_and_returns_its_memory)
{
    world->drain();
    size_t before = free_memory();
    delete world;
    EXPECT(free_memory() > before);
}
