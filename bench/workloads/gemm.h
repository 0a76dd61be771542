// Products of square, row-major matrices: tiled through LDS, and on MFMA.
#pragma once

#include "../workload.h"

constexpr int TILE = 16;

// One thread for each element of the product.
__global__ void tiled_gemm(const float *a, const float *b, float *product, int n)
{
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;

    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    product[row * n + column] = sum;
}

constexpr int MFMA_TILE = 64;

// Four waves share 64x16 and 16x64 tiles of the operands in LDS, and each owns a 32x32 quarter of the result.
__global__ void __launch_bounds__(256)
    mfma_gemm([[maybe_unused]] const float *a, [[maybe_unused]] const float *b,
              [[maybe_unused]] float *product, [[maybe_unused]] int n)
{
#ifdef __GFX9__
    using Accumulator = float __attribute__((ext_vector_type(16)));
    __shared__ float a_tile[MFMA_TILE][TILE + 1], b_tile[TILE][MFMA_TILE];
    int wave = threadIdx.x / 64, offset = threadIdx.x % 32, half = threadIdx.x % 64 / 32;
    int first_row = blockIdx.y * MFMA_TILE, first_column = blockIdx.x * MFMA_TILE;
    int wave_row = wave / 2 * 32, wave_column = wave % 2 * 32;

    Accumulator sums = {};
    for (int start = 0; start < n; start += TILE) {
        for (int part = 0; part < MFMA_TILE * TILE; part += 256) {
            int i = part + threadIdx.x;
            a_tile[i / TILE][i % TILE] = a[(first_row + i / TILE) * n + start + i % TILE];
            b_tile[i / MFMA_TILE][i % MFMA_TILE] =
                b[(start + i / MFMA_TILE) * n + first_column + i % MFMA_TILE];
        }
        __syncthreads();
        for (int k = 0; k < TILE; k += 2)
            sums = __builtin_amdgcn_mfma_f32_32x32x2f32(
                a_tile[wave_row + offset][k + half], b_tile[k + half][wave_column + offset], sums, 0, 0, 0);
        __syncthreads();
    }
    for (int i = 0; i < 16; i++) {
        int row = first_row + wave_row + i / 4 * 8 + half * 4 + i % 4;
        product[row * n + first_column + wave_column + offset] = sums[i];
    }
#endif
}

using GemmKernel = void (*)(const float *a, const float *b, float *product, int n);

inline void measure_gemm(const char *name, int n, GemmKernel kernel, int tile, dim3 threads)
{
    Array<float> a(n * n, eighths(1)), b(n * n, eighths(1 << 20)), product(n * n);
    Measurement measurement(name, 2.0 * n * n * n, "FLOP");
    measurement.on_gpu([&] { kernel<<<dim3(n / tile, n / tile), threads>>>(a.gpu, b.gpu, product.gpu, n); });
    measurement.on_host("plain C", [&] { host_gemm(a.host.data(), b.host.data(), product.host.data(), n); });
    measurement.report_if_identical(product);
}

inline void measure_tiled_gemm()
{
    measure_gemm("tiled GEMM, FP32 512³", 512, tiled_gemm, TILE, dim3(TILE, TILE));
}

inline void measure_mfma_gemm()
{
    hipDeviceProp_t properties;
    HIP_CHECK(hipGetDeviceProperties(&properties, 0));
    if (properties.major != 9)
        std::fprintf(stderr, "mfma-gemm is left out: %s has no MFMA\n", properties.gcnArchName);
    else
        measure_gemm("MFMA GEMM, FP32 1024³", 1024, mfma_gemm, MFMA_TILE, dim3(256));
}
