// The smallest useful HIP program: adds two vectors on the GPU and checks the sum.
// hipcc: --offload-arch=gfx950 --offload-arch=gfx942 --offload-arch=gfx90a
#include "hip_check.h"

__global__ void add(const float *a, const float *b, float *sum, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        sum[i] = a[i] + b[i];
}

int main()
{
    constexpr int count = 1000; // leaves the last wave partly empty
    static float host[3][count];
    for (int i = 0; i < count; i++) {
        host[0][i] = i;
        host[1][i] = 0.5f * i;
    }

    float *device;
    HIP_CHECK(hipMalloc(&device, sizeof host));
    HIP_CHECK(hipMemcpy(device, host, sizeof host, hipMemcpyHostToDevice));
    add<<<(count + 255) / 256, 256>>>(device, device + count, device + 2 * count, count);
    HIP_CHECK(hipGetLastError());
    HIP_CHECK(hipMemcpy(host, device, sizeof host, hipMemcpyDeviceToHost));
    HIP_CHECK(hipFree(device));

    for (int i = 0; i < count; i++) {
        if (host[2][i] != 1.5f * i) {
            std::fprintf(stderr, "sum[%d] is %g, not %g\n", i, host[2][i], 1.5f * i);
            return EXIT_FAILURE;
        }
    }
    std::puts("vector_add_ok");
}
