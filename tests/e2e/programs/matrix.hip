// Matrix products and FP8 conversions as the compiler emits them, against the host's arithmetic.
// hipcc: --offload-arch=gfx942 --offload-arch=gfx950 --offload-arch=gfx1151 --offload-arch=gfx1201
#include <hip/hip_fp8.h>

#include <cmath>

#include "cases.h"
#include "device_array.h"

constexpr int EDGE = 16, DEPTH = 128;

template <typename T, int N> using Vector = T __attribute__((ext_vector_type(N)));

template <typename T, int N> __device__ Vector<T, N> load_run(const float *values)
{
    Vector<T, N> run;
    for (int i = 0; i < N; i++)
        run[i] = static_cast<T>(values[i]);
    return run;
}

// B is given by columns. Each wave makes the whole product.
__global__ void half_product(const float *a, const float *b, float *product)
{
    int outer = threadIdx.x % EDGE, group = threadIdx.x / EDGE;
    [[maybe_unused]] const float *row = a + outer * DEPTH, *column = b + outer * DEPTH;
#if defined(__GFX11__)
    Vector<float, 8> sums = {};
    for (int k = 0; k < DEPTH; k += 16)
        sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(load_run<_Float16, 16>(row + k),
                                                          load_run<_Float16, 16>(column + k), sums);
    for (int i = 0; i < 8 && group < 2; i++)
        product[(2 * i + group) * EDGE + outer] = sums[i];
#elif defined(__GFX12__)
    Vector<float, 8> sums = {};
    for (int k = group % 2 * 8; k < DEPTH; k += 16)
        sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(load_run<_Float16, 8>(row + k),
                                                                load_run<_Float16, 8>(column + k), sums);
    for (int i = 0; i < 8 && group < 2; i++)
        product[(8 * group + i) * EDGE + outer] = sums[i];
#else
    Vector<float, 4> sums = {};
#if defined(__gfx950__)
    for (int k = 8 * group; k < DEPTH; k += 32)
        sums = __builtin_amdgcn_mfma_f32_16x16x32_f16(load_run<_Float16, 8>(row + k),
                                                      load_run<_Float16, 8>(column + k), sums, 0, 0, 0);
#elif defined(__gfx942__)
    for (int k = 4 * group; k < DEPTH; k += 16)
        sums = __builtin_amdgcn_mfma_f32_16x16x16f16(load_run<_Float16, 4>(row + k),
                                                     load_run<_Float16, 4>(column + k), sums, 0, 0, 0);
#endif
    for (int i = 0; i < 4; i++)
        product[(4 * group + i) * EDGE + outer] = sums[i];
#endif
}

CASE(product_of_halves)
{
    std::vector<float> a(EDGE * DEPTH), b(a.size());
    for (size_t i = 0; i < a.size(); i++) {
        a[i] = static_cast<float>(i * 7 % 23) - 11;
        b[i] = static_cast<float>(i * 5 % 19) / 4;
    }
    DeviceArray on_gpu_a(a), on_gpu_b(b), result(EDGE * EDGE);
    half_product<<<1, 64>>>(on_gpu_a.data, on_gpu_b.data, result.data);
    std::vector<float> product = result.download();
    for (int i = 0; i < EDGE * EDGE; i++) {
        float sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += a[i / EDGE * DEPTH + k] * b[i % EDGE * DEPTH + k];
        EXPECT(product[i] == sum);
    }
}

// HIP converts with instructions on a GPU that has the type, and in software on the host.
template <typename Small> __host__ __device__ float through(float value)
{
    return static_cast<float>(Small(value));
}

__global__ void through_eight_bits(float *as_e4m3, float *as_e5m2)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#if defined(__gfx942__)
    as_e4m3[i] = through<__hip_fp8_e4m3_fnuz>(as_e4m3[i]);
    as_e5m2[i] = through<__hip_fp8_e5m2_fnuz>(as_e5m2[i]);
#else
    as_e4m3[i] = through<__hip_fp8_e4m3>(as_e4m3[i]);
    as_e5m2[i] = through<__hip_fp8_e5m2>(as_e5m2[i]);
#endif
}

CASE(eight_bit_floats)
{
    std::vector<float> values;
    for (int exponent = -32; exponent < 16; exponent++)
        for (int mantissa = -128; mantissa < 128; mantissa++)
            values.push_back(std::ldexp(static_cast<float>(mantissa), exponent));
    DeviceArray first(values), second(values);
    through_eight_bits<<<values.size() / 256, 256>>>(first.data, second.data);
    std::vector<float> e4m3 = first.download(), e5m2 = second.download();

    hipDeviceProp_t properties;
    HIP_CHECK(hipGetDeviceProperties(&properties, 0));
    bool fnuz = std::strncmp(properties.gcnArchName, "gfx942", 6) == 0;
    for (size_t i = 0; i < values.size(); i++) {
        EXPECT(e4m3[i] == (fnuz ? through<__hip_fp8_e4m3_fnuz> : through<__hip_fp8_e4m3>)(values[i]));
        EXPECT(e5m2[i] == (fnuz ? through<__hip_fp8_e5m2_fnuz> : through<__hip_fp8_e5m2>)(values[i]));
    }
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
