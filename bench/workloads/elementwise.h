// Workloads with one thread for each element: FMA chains, an integer hash, and vector add.
#pragma once

#include "../arithmetic.h"
#include "../workload.h"

constexpr int THREADS = 256;

__global__ void fma_kernel(const float *input, float *output, int count, int rounds)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        output[i] = fma_chains(input[i], rounds);
}

inline void measure_fma()
{
    constexpr int count = 1 << 17, rounds = 1024;
    constexpr int64_t fmas = int64_t(count) * rounds * FMA_CHAINS;
    Array<float> input(count, eighths(1)), output(count);
    Measurement measurement("FMA", 2.0 * fmas, "FLOP");
    measurement.on_gpu(
        [&] { fma_kernel<<<count / THREADS, THREADS>>>(input.gpu, output.gpu, count, rounds); });
    measurement.on_host("plain C",
                        [&] { host_fma_chains(input.host.data(), output.host.data(), count, rounds); });
    measurement.on_host("FMA peak", [&] { host_fma_peak(fmas); });
    measurement.report_if_identical(output);
}

__global__ void hash_kernel(const uint32_t *input, uint32_t *output, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        output[i] = integer_hash(input[i]);
}

inline void measure_integer_hash()
{
    constexpr int count = 1 << 21;
    Array<uint32_t> input(count, [](size_t i) { return i; }), output(count);
    Measurement measurement("integer hash", double(count) * HASH_ROUNDS * HASH_OPERATIONS_PER_ROUND, "OP");
    measurement.on_gpu([&] { hash_kernel<<<count / THREADS, THREADS>>>(input.gpu, output.gpu, count); });
    measurement.on_host("plain C", [&] { host_integer_hash(input.host.data(), output.host.data(), count); });
    measurement.report_if_identical(output);
}

__global__ void add_kernel(const float *a, const float *b, float *sum, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        sum[i] = a[i] + b[i];
}

inline void measure_vector_add()
{
    constexpr int count = 8 << 20;
    Array<float> a(count, eighths(1)), b(count, eighths(1 << 20)), sum(count);
    Measurement measurement("vector add, 8 Mi floats", 3.0 * count * sizeof(float), "B");
    measurement.on_gpu([&] { add_kernel<<<count / THREADS, THREADS>>>(a.gpu, b.gpu, sum.gpu, count); });
    measurement.on_host("plain C",
                        [&] { host_vector_add(a.host.data(), b.host.data(), sum.host.data(), count); });
    measurement.report_if_identical(sum);
}
