// Allocations that take the address of a larger one which was freed, and that take all of the GPU.
#include "cases.h"

__global__ void peek(const char *address)
{
    asm volatile("" ::"v"(int{*address}));
}

// Without a check, a fault is explained from the buffers that the driver maps.
SCENARIO(overrun_of_a_buffer)
{
    constexpr size_t small = 4 << 20, large = 2 * small;
    hipMemAllocationProp properties{};
    properties.type = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
    void *address;
    HIP_CHECK(hipMemAddressReserve(&address, large, 0, nullptr, 0));
    for (size_t size : {large, small}) {
        hipMemGenericAllocationHandle_t memory;
        HIP_CHECK(hipMemCreate(&memory, size, &properties, 0));
        HIP_CHECK(hipMemMap(address, size, 0, memory, 0));
        HIP_CHECK(hipMemSetAccess(address, size, &access, 1));
        if (size == large)
            HIP_CHECK(hipMemUnmap(address, size));
    }
    peek<<<1, 1>>>(static_cast<char *>(address) + small);
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(overrun_of_an_allocation)
{
    char *old, *large, *live;
    HIP_CHECK(hipMalloc(&old, 500));
    peek<<<1, 1>>>(old); // So that HIP makes its own allocations now.
    HIP_CHECK(hipFree(old));
    for (int i = 0; i < 2; i++) { // These push it out of quarantine.
        HIP_CHECK(
            hipExtMallocWithFlags(reinterpret_cast<void **>(&large), 200 << 20, hipDeviceMallocUncached));
        HIP_CHECK(hipFree(large));
    }
    HIP_CHECK(hipMalloc(&live, 16));
    EXPECT(live == old);
    peek<<<1, 1>>>(live + 16);
    HIP_CHECK(hipFree(live));
}

SCENARIO(largest)
{
    void *memory;
    size_t size, total;
    HIP_CHECK(hipMemGetInfo(&size, &total));
    for (size = total; hipMalloc(&memory, size) != hipSuccess;)
        size -= 2 << 20;
    std::printf("%zu\n", size);
    HIP_CHECK(hipFree(memory));
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
