// What a HIP program sees of the driver when something is amiss.
#include "cases.h"

__global__ void store(int *where, int value)
{
    *where = value;
}

static void store_and_wait(int *where)
{
    store<<<1, 1>>>(where, 7);
    HIP_CHECK(hipGetLastError());
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(kernel_runs)
{
    int *value;
    HIP_CHECK(hipHostMalloc(&value, sizeof *value));
    store_and_wait(value);
    EXPECT_EQUAL(*value, 7);
}

SCENARIO(writes_past_a_buffer)
{
    char *buffer;
    HIP_CHECK(hipMalloc(&buffer, 4 << 20));
    store_and_wait(reinterpret_cast<int *>(buffer + (4 << 20) + 8));
}

SCENARIO(writes_to_a_peer_without_access)
{
    int *buffer;
    HIP_CHECK(hipMalloc(&buffer, 4 << 20));
    HIP_CHECK(hipSetDevice(1));
    store_and_wait(buffer);
}

// Managed memory is the program's own, and is freed without the driver hearing of it.
SCENARIO(advice_ends_with_its_memory)
{
    constexpr size_t size = 8 << 20;
    for (int round = 0; round < 3; round++) {
        char *memory;
        int read_mostly = -1, preferred = -1;
        HIP_CHECK(hipMallocManaged(&memory, size));
        HIP_CHECK(
            hipMemRangeGetAttribute(&read_mostly, sizeof(int), hipMemRangeAttributeReadMostly, memory, size));
        HIP_CHECK(hipMemRangeGetAttribute(&preferred, sizeof(int), hipMemRangeAttributePreferredLocation,
                                          memory, size));
        EXPECT_EQUAL(read_mostly, 0);
        EXPECT_EQUAL(preferred, hipInvalidDeviceId);
        HIP_CHECK(hipMemAdvise(memory, size, hipMemAdviseSetReadMostly, 0));
        HIP_CHECK(hipMemAdvise(memory, size, hipMemAdviseSetPreferredLocation, 0));
        HIP_CHECK(hipFree(memory));
    }
}

// Prints what HIP says of the GPU, and how many blocks of 300 MiB it can allocate.
SCENARIO(fills_the_gpu)
{
    hipDeviceProp_t properties;
    HIP_CHECK(hipGetDeviceProperties(&properties, 0));
    int blocks = 0;
    for (void *block; hipMalloc(&block, 300 << 20) == hipSuccess;)
        blocks++;
    std::printf("integrated %d, %zu MiB, %d blocks\n", properties.integrated, properties.totalGlobalMem >> 20,
                blocks);
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
