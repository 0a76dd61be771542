// Ways of making and ending a communicator that newer versions of PyTorch use. Each rank runs every case.
// hipcc: -lrccl
#include "cases.h"
#include "device_array.h"
#include "rendezvous.h"

static const Rank rank = rank_from_environment();
static ncclComm_t world;

// A communicator that does not block answers ncclInProgress, and has its result later.
static ncclResult_t settled(ncclResult_t result, ncclComm_t communicator)
{
    while (result == ncclInProgress) {
        usleep(1000);
        RCCL_CHECK(ncclCommGetAsyncError(communicator, &result));
    }
    return result;
}

static void expect_all_ranks_in(ncclComm_t communicator, float *value)
{
    float sum = 1;
    HIP_CHECK(hipMemcpy(value, &sum, sizeof sum, hipMemcpyHostToDevice));
    RCCL_CHECK(
        settled(ncclAllReduce(value, value, 1, ncclFloat, ncclSum, communicator, nullptr), communicator));
    HIP_CHECK(hipMemcpy(&sum, value, sizeof sum, hipMemcpyDeviceToHost));
    EXPECT_EQUAL(sum, rank.world_size);
}

CASE(reduction_in_registered_memory)
{
    void *memory, *registration;
    world = join_communicator(rank);
    RCCL_CHECK(ncclMemAlloc(&memory, 2 << 20));
    RCCL_CHECK(ncclCommRegister(world, memory, 2 << 20, &registration));
    expect_all_ranks_in(world, static_cast<float *>(memory));
    RCCL_CHECK(ncclCommDeregister(world, registration));
    RCCL_CHECK(ncclMemFree(memory));
}

// Only rank 0 joins the second all-reduce, so its kernel waits until the communicator is aborted.
CASE(abort_of_a_collective_that_hangs_on_a_communicator_that_does_not_block)
{
    ncclUniqueId *id;
    HIP_CHECK(hipHostMalloc(&id, sizeof *id));
    RCCL_CHECK(ncclGetUniqueId(id));
    RCCL_CHECK(ncclBcast(id, sizeof *id, ncclChar, 0, world, nullptr));
    HIP_CHECK(hipDeviceSynchronize());

    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t second;
    ncclResult_t result = ncclCommInitRankScalable(&second, rank.world_size, rank.index, 1, id, &config);
    RCCL_CHECK(settled(result, second));
    DeviceArray value(1);
    expect_all_ranks_in(second, value.data);
    if (rank.index == 0) {
        RCCL_CHECK(
            settled(ncclAllReduce(value.data, value.data, 1, ncclFloat, ncclSum, second, nullptr), second));
        EXPECT_ERROR(hipStreamQuery(nullptr), hipErrorNotReady);
        RCCL_CHECK(ncclCommAbort(second));
    }
    expect_all_ranks_in(world, value.data);
    if (rank.index != 0)
        RCCL_CHECK(ncclCommAbort(second));
    HIP_CHECK(hipHostFree(id));
}

CASE(destruction_returns_the_memory)
{
    size_t before, after, total;
    HIP_CHECK(hipMemGetInfo(&before, &total));
    RCCL_CHECK(ncclCommFinalize(world));
    RCCL_CHECK(ncclCommDestroy(world));
    HIP_CHECK(hipMemGetInfo(&after, &total));
    EXPECT(after > before);
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
