// Mistakes that morgana names with no --check, since a GPU gets them wrong every time.
#pragma once

#include "common.h"

typedef _Float16 Half4 __attribute__((ext_vector_type(4)));
typedef float Float4 __attribute__((ext_vector_type(4)));

// The compiler puts wait states after its own MFMAs, but does not look into an asm.
template <bool waits> __global__ void multiply_ones([[maybe_unused]] float *values)
{
#if defined(__GFX9__)
    Half4 ones = {1, 1, 1, 1};
    Float4 product;
    asm volatile("s_nop 1\n v_mfma_f32_16x16x16f16 %0, %1, %1, 0" : "=&v"(product) : "v"(ones));
    if (waits)
        asm volatile("s_nop 10" : "+v"(product));
    values[threadIdx.x] = product[0] + product[1];
#endif
}

MISTAKE(mfma_read_too_soon)
{
    DeviceArray values(64);
    (fixed ? multiply_ones<true> : multiply_ones<false>)<<<1, 64>>>(values.data);
    std::printf("the product is %g\n", values.download()[0]);
}

// Counts in values[0], and leaves the first thread's old value in values[1].
__global__ void count_threads(float *values)
{
    float old = unsafeAtomicAdd(values, 1.0f);
    if (threadIdx.x == 0)
        values[1] = old;
}

static void count_in(const char *memory, float *values)
{
    float host[2] = {100, -1};
    HIP_CHECK(hipMemcpy(values, host, sizeof host, hipMemcpyDefault));
    count_threads<<<1, 32>>>(values);
    HIP_CHECK(hipMemcpy(host, values, sizeof host, hipMemcpyDefault));
    std::printf("%s memory: %g, after %g\n", memory, host[0], host[1]);
}

// Before gfx942, the hardware's float atomics work only on coarse-grained memory.
MISTAKE(float_atomic_on_fine_grained)
{
    constexpr size_t size = 4096;
    float *managed, *pinned, *device;
    HIP_CHECK(hipMallocManaged(&managed, size));
    if (fixed)
        HIP_CHECK(hipMemAdvise(managed, size, hipMemAdviseSetCoarseGrain, 0));
    HIP_CHECK(hipHostMalloc(&pinned, size, fixed ? hipHostMallocNonCoherent : hipHostMallocCoherent));
    HIP_CHECK(hipExtMallocWithFlags(reinterpret_cast<void **>(&device), size,
                                    fixed ? hipDeviceMallocDefault : hipDeviceMallocFinegrained));
    count_in("managed", managed);
    count_in("pinned", pinned);
    count_in("GPU", device);
    HIP_CHECK(hipFree(managed));
    HIP_CHECK(hipHostFree(pinned));
    HIP_CHECK(hipFree(device));
}
