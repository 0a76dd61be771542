/* The baselines, written as plainly as the kernels and compiled with -O3 -march=native. */
#include "host.h"

#include <omp.h>

#include "arithmetic.h"

void host_fma_chains(const float *input, float *output, int count, int rounds)
{
#pragma omp parallel for
    for (int i = 0; i < count; i++)
        output[i] = fma_chains(input[i], rounds);
}

void host_integer_hash(const uint32_t *input, uint32_t *output, int count)
{
#pragma omp parallel for
    for (int i = 0; i < count; i++)
        output[i] = integer_hash(input[i]);
}

void host_vector_add(const float *a, const float *b, float *sum, int count)
{
#pragma omp parallel for
    for (int i = 0; i < count; i++)
        sum[i] = a[i] + b[i];
}

void host_gemm(const float *a, const float *b, float *product, int n)
{
#pragma omp parallel for
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++)
            product[i * n + j] = 0;
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                product[i * n + j] += a[i * n + k] * b[k * n + j];
    }
}

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif

typedef float widest_vector __attribute__((vector_size(LANES * sizeof(float))));

/* Two FMA units with a latency of up to five cycles need ten independent chains. */
#define PEAK_CHAINS 12

float host_fma_peak(int64_t count)
{
    float total = 0;
#pragma omp parallel reduction(+ : total)
    {
        int64_t rounds = count / (omp_get_num_threads() * PEAK_CHAINS * LANES);
        widest_vector chains[PEAK_CHAINS];
        for (int c = 0; c < PEAK_CHAINS; c++)
            chains[c] = (widest_vector){0} + (float)c;
        for (int64_t round = 0; round < rounds; round++)
            for (int c = 0; c < PEAK_CHAINS; c++)
                chains[c] = chains[c] * 0.999f + 0.5f;
        for (int c = 0; c < PEAK_CHAINS; c++)
            for (int lane = 0; lane < LANES; lane++)
                total += chains[c][lane];
    }
    return total;
}
