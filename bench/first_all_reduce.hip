// Joins the ranks in one communicator, does one all-reduce, and prints the time at which it was done
// and the memory that the rank then has.
// hipcc: -lrccl
#include <time.h>

#include <fstream>
#include <string>

#include "rendezvous.h"

// The proportional set size, which divides each shared page among the processes that map it.
static long long pss_bytes()
{
    std::ifstream sums("/proc/self/smaps_rollup");
    long long kibibytes;
    for (std::string word; sums >> word;)
        if (word == "Pss:" && sums >> kibibytes)
            return kibibytes * 1024;
    die("/proc/self/smaps_rollup", "it has no PSS");
}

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

    // The memory is measured when all ranks have their times, and before any has ended.
    auto meet = [&] {
        RCCL_CHECK(ncclAllReduce(device, device, 1, ncclFloat, ncclSum, communicator, nullptr));
        HIP_CHECK(hipDeviceSynchronize());
    };
    meet();
    long long pss = pss_bytes();
    meet();
    std::printf("all-reduce done at %.6f, with a PSS of %lld bytes\n", now.tv_sec + now.tv_nsec * 1e-9, pss);
    RCCL_CHECK(ncclCommDestroy(communicator));
}
