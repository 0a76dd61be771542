/* The baselines: each workload in plain C, and the host's FMA peak. OMP_NUM_THREADS sets their threads. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void host_fma_chains(const float *input, float *output, int count, int rounds);
void host_integer_hash(const uint32_t *input, uint32_t *output, int count);
void host_vector_add(const float *a, const float *b, float *sum, int count);
void host_gemm(const float *a, const float *b, float *product, int n);

/* Does `count` FMAs as fast as the CPU can. The result is only there so that they have to be done. */
float host_fma_peak(int64_t count);

#ifdef __cplusplus
}
#endif
