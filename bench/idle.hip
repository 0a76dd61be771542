// Prints the share of one core that a process uses while it holds a GPU and does nothing.
#include <time.h>
#include <unistd.h>

#include "hip_check.h"

__global__ void nothing()
{
}

static double seconds(clockid_t clock)
{
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

int main()
{
    // A launch and a large copy bring the compute and SDMA queues into being.
    static char host[4 << 20];
    void *device;
    HIP_CHECK(hipMalloc(&device, sizeof host));
    HIP_CHECK(hipMemcpy(device, host, sizeof host, hipMemcpyHostToDevice));
    nothing<<<1, 1>>>();
    HIP_CHECK(hipDeviceSynchronize());
    sleep(1);

    double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), wall = seconds(CLOCK_MONOTONIC);
    sleep(5);
    std::printf("%g\n", (seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu) / (seconds(CLOCK_MONOTONIC) - wall));
}
