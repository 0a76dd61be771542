// The kernels. hipcc compiles this file for the GPU, and PoCL for the CPU, after opencl_names.h.
#pragma once

#include "arithmetic.h"
#include "ordinary.h"

__global__ void vector_add(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *sum, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        sum[i] = a[i] + b[i];
}

__global__ void fma_chains(GLOBAL const float *input, GLOBAL float *output, int count, int rounds)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        output[i] = fma_chains_of(input[i], rounds);
}

__global__ void integer_hash(GLOBAL const unsigned *input, GLOBAL unsigned *output, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        output[i] = hash_of(input[i]);
}

__global__ void divergent_loop(GLOBAL const unsigned *input, GLOBAL unsigned *output, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        output[i] = collatz_steps_of(input[i]);
}

__global__ void gather(GLOBAL const float *table, GLOBAL const unsigned *indices, GLOBAL float *output,
                       int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        output[i] = table[indices[i]];
}

__global__ void transpose(GLOBAL const float *input, GLOBAL float *output, int n)
{
    __shared__ float tile[TILE][TILE + 1];
    int x = threadIdx.x, y = threadIdx.y;
    int first_row = blockIdx.y * TILE, first_column = blockIdx.x * TILE;
    tile[y][x] = input[(first_row + y) * n + first_column + x];
    __syncthreads();
    output[(first_column + y) * n + first_row + x] = tile[x][y];
}

__global__ void stencil(GLOBAL const float *input, GLOBAL float *output, int n)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
        int i = y * n + x;
        output[i] = 0.5f * input[i] + 0.125f * (input[i - 1] + input[i + 1] + input[i - n] + input[i + n]);
    }
}

// One sum for each workgroup.
__global__ void reduction(GLOBAL const float *input, GLOBAL float *sums)
{
    __shared__ float partial[THREADS];
    int t = threadIdx.x;
    partial[t] = input[blockIdx.x * THREADS + t];
    __syncthreads();
    for (int half_size = THREADS / 2; half_size > 0; half_size /= 2) {
        if (t < half_size)
            partial[t] += partial[t + half_size];
        __syncthreads();
    }
    if (t == 0)
        sums[blockIdx.x] = partial[0];
}

// Inclusive, within each workgroup.
__global__ void scan(GLOBAL const float *input, GLOBAL float *output)
{
    __shared__ float partial[THREADS];
    int t = threadIdx.x, i = blockIdx.x * THREADS + t;
    partial[t] = input[i];
    __syncthreads();
    for (int distance = 1; distance < THREADS; distance *= 2) {
        float earlier = t >= distance ? partial[t - distance] : 0;
        __syncthreads();
        partial[t] += earlier;
        __syncthreads();
    }
    output[i] = partial[t];
}

__global__ void histogram(GLOBAL const unsigned *values, GLOBAL unsigned *bins, int count)
{
    __shared__ unsigned own_bins[BINS];
    int t = threadIdx.x;
    own_bins[t] = 0;
    __syncthreads();
    for (int i = blockIdx.x * THREADS + t; i < count; i += gridDim.x * THREADS)
        atomicAdd(&own_bins[values[i] % BINS], 1);
    __syncthreads();
    atomicAdd(&bins[t], own_bins[t]);
}

// One thread for each element of the product.
__global__ void tiled_gemm(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *product, int n)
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

// Leaves in `value` what all threads of the workgroup had there, combined. OpenCL C has no templates.
#define ACROSS_WORKGROUP(value, combined)                          \
    partial[t] = value;                                            \
    __syncthreads();                                               \
    for (int half_size = THREADS / 2; half_size; half_size /= 2) { \
        if (t < half_size)                                         \
            partial[t] = combined;                                 \
        __syncthreads();                                           \
    }                                                              \
    value = partial[0];                                            \
    __syncthreads()

// One workgroup for each row.
__global__ void softmax(GLOBAL const float *input, GLOBAL float *output, int columns)
{
    __shared__ float partial[THREADS];
    int t = threadIdx.x;
    GLOBAL const float *row = input + blockIdx.x * columns;
    float largest = -INFINITY, sum = 0;
    for (int i = t; i < columns; i += THREADS)
        largest = fmaxf(largest, row[i]);
    ACROSS_WORKGROUP(largest, fmaxf(partial[t], partial[t + half_size]));
    for (int i = t; i < columns; i += THREADS)
        sum += expf(row[i] - largest);
    ACROSS_WORKGROUP(sum, partial[t] + partial[t + half_size]);
    for (int i = t; i < columns; i += THREADS)
        output[blockIdx.x * columns + i] = expf(row[i] - largest) / sum;
}

__global__ void rms_norm(GLOBAL const float *input, GLOBAL const float *weights, GLOBAL float *output,
                         int columns)
{
    __shared__ float partial[THREADS];
    int t = threadIdx.x;
    GLOBAL const float *row = input + blockIdx.x * columns;
    float squares = 0;
    for (int i = t; i < columns; i += THREADS)
        squares += row[i] * row[i];
    ACROSS_WORKGROUP(squares, partial[t] + partial[t + half_size]);
    float scale = rsqrtf(squares / columns + 1e-6f);
    for (int i = t; i < columns; i += THREADS)
        output[blockIdx.x * columns + i] = row[i] * scale * weights[i];
}

// One thread for each query, with a running softmax over tiles of keys and values in LDS.
__global__ void __launch_bounds__(THREADS)
    attention(GLOBAL const float *queries, GLOBAL const float *keys, GLOBAL const float *values,
              GLOBAL float *output, int length)
{
    __shared__ float key_tile[TILE * HEAD_SIZE], value_tile[TILE * HEAD_SIZE];
    int t = threadIdx.x, row = blockIdx.x * THREADS + t;
    float query[HEAD_SIZE], mixed[HEAD_SIZE], largest = -INFINITY, total = 0;
    for (int d = 0; d < HEAD_SIZE; d++) {
        query[d] = queries[row * HEAD_SIZE + d] * 0.125f;
        mixed[d] = 0;
    }
    for (int start = 0; start < length; start += TILE) {
        for (int i = t; i < TILE * HEAD_SIZE; i += THREADS) {
            key_tile[i] = keys[start * HEAD_SIZE + i];
            value_tile[i] = values[start * HEAD_SIZE + i];
        }
        __syncthreads();
        for (int key = 0; key < TILE; key++) {
            float score = 0;
            for (int d = 0; d < HEAD_SIZE; d++)
                score += query[d] * key_tile[key * HEAD_SIZE + d];
            float raised = fmaxf(largest, score), decay = expf(largest - raised),
                  weight = expf(score - raised);
            for (int d = 0; d < HEAD_SIZE; d++)
                mixed[d] = mixed[d] * decay + weight * value_tile[key * HEAD_SIZE + d];
            total = total * decay + weight;
            largest = raised;
        }
        __syncthreads();
    }
    for (int d = 0; d < HEAD_SIZE; d++)
        output[row * HEAD_SIZE + d] = mixed[d] / total;
}

// A body is x, y, z and its mass. Its acceleration is three numbers.
__global__ void n_body(GLOBAL const float *bodies, GLOBAL float *accelerations, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = bodies[4 * i], y = bodies[4 * i + 1], z = bodies[4 * i + 2], ax = 0, ay = 0, az = 0;
    for (int j = 0; j < count; j++) {
        float dx = bodies[4 * j] - x, dy = bodies[4 * j + 1] - y, dz = bodies[4 * j + 2] - z;
        float nearness = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float pull = bodies[4 * j + 3] * nearness * nearness * nearness;
        ax += dx * pull;
        ay += dy * pull;
        az += dz * pull;
    }
    accelerations[3 * i] = ax;
    accelerations[3 * i + 1] = ay;
    accelerations[3 * i + 2] = az;
}

__global__ void nothing()
{
}
