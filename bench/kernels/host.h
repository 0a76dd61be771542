/* Each kernel in plain C, and the host's FMA peak. OMP_NUM_THREADS sets their threads. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void host_vector_add(const float *a, const float *b, float *sum, int count);
void host_fma_chains(const float *input, float *output, int count, int rounds);
void host_integer_hash(const unsigned *input, unsigned *output, int count);
void host_divergent_loop(const unsigned *input, unsigned *output, int count);
void host_gather(const float *table, const unsigned *indices, float *output, int count);
void host_transpose(const float *input, float *output, int n);
void host_stencil(const float *input, float *output, int n);
void host_reduction(const float *input, float *sums, int count);
void host_scan(const float *input, float *output, int count);
void host_histogram(const unsigned *values, unsigned *bins, int count);
void host_gemm(const float *a, const float *b, float *product, int n);
void host_softmax(const float *input, float *output, int rows, int columns);
void host_rms_norm(const float *input, const float *weights, float *output, int rows, int columns);
void host_attention(const float *queries, const float *keys, const float *values, float *output, int length);
void host_n_body(const float *bodies, float *accelerations, int count);

void host_saxpy(float a, const float *x, float *y, int count);
void host_bias_relu(const float *input, const float *bias, float *output, int width, int height);
void host_greyscale(const unsigned char *colours, unsigned char *greys, int count);
void host_stencil_3d(const float *input, float *output, int n);
void host_convolution(const float *input, const float *weights, float *output, int width, int height);
void host_sobel(const unsigned char *image, unsigned char *edges, int width, int height);

/* Does `count` FMAs as fast as the CPU can. The result is only there so that they have to be done. */
float host_fma_peak(int64_t count);

#ifdef __cplusplus
}
#endif
