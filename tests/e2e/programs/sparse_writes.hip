// Writes a byte in the middle of each MiB of a buffer, and prints its peak use of host memory, in KiB.
#include <sys/resource.h>

#include "hip_check.h"

constexpr size_t stride = 1 << 20, count = 128;

__global__ void touch(char *buffer)
{
    buffer[threadIdx.x * stride + stride / 2] = 1;
}

int main()
{
    char *buffer;
    HIP_CHECK(hipMalloc(&buffer, count * stride));
    touch<<<1, count>>>(buffer);
    HIP_CHECK(hipDeviceSynchronize());
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%ld\n", usage.ru_maxrss);
    HIP_CHECK(hipFree(buffer));
}
