// Joins the ranks in one communicator, does one all-reduce, and prints the time at which it was done.
// hipcc: -lrccl
#include <time.h>

#include "rendezvous.h"

int main()
{
    Rank rank = rank_from_environment();
    ncclComm_t communicator = join_communicator(rank);

    float *device, value = rank.index + 1;
    HIP_CHECK(hipMalloc(&device, sizeof value));
    HIP_CHECK(hipMemcpy(device, &value, sizeof value, hipMemcpyHostToDevice));
    RCCL_CHECK(ncclAllReduce(device, device, 1, ncclFloat, ncclSum, communicator, nullptr));
    HIP_CHECK(hipMemcpy(&value, device, sizeof value, hipMemcpyDeviceToHost));
    if (value != rank.world_size * (rank.world_size + 1) / 2)
        die("all-reduce", "the sum is wrong");

    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    std::printf("all-reduce done at %.6f\n", now.tv_sec + now.tv_nsec * 1e-9);
    RCCL_CHECK(ncclCommDestroy(communicator));
}
