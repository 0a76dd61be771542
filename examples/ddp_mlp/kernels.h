// The GPU kernels of the training step: matrix products on MFMA, the loss, and Adam.
#pragma once

#include <hip/hip_runtime.h>

constexpr int TILE_THREADS = 64; // one wave on the GPUs that have MFMA
constexpr int MSE_THREADS = 32;  // within one wave on every GPU
constexpr int TILE = 16;         // one MFMA instruction adds to a 16x16 tile of the product...
constexpr int TILE_DEPTH = 4;    // ...four terms of each sum

// A view of a matrix in GPU memory. Its strides let a transpose share the data.
struct Matrix {
    float *data;
    int rows, columns;
    int row_stride, column_stride;

    static Matrix row_major(float *data, int rows, int columns)
    {
        return {data, rows, columns, columns, 1};
    }

    __device__ Matrix transposed() const
    {
        return {data, columns, rows, column_stride, row_stride};
    }

    __device__ bool contains(int row, int column) const
    {
        return row < rows && column < columns;
    }

    __device__ float &at(int row, int column) const
    {
        return data[row * row_stride + column * column_stride];
    }

    __device__ float at_or_zero(int row, int column) const
    {
        return contains(row, column) ? at(row, column) : 0.0f;
    }
};

// The grid for a kernel that calls multiply(): one workgroup for each tile of the product.
inline dim3 tiles_of(const Matrix &product)
{
    return dim3((product.columns + TILE - 1) / TILE, (product.rows + TILE - 1) / TILE);
}

// Computes this workgroup's tile of a * b, and calls store(row, column, value) for each element.
template <typename Store> __device__ void multiply(const Matrix &a, const Matrix &b, Store store)
{
    using Accumulator = float __attribute__((ext_vector_type(4)));

    // A lane supplies one element of each operand, and receives four rows of one column of the tile.
    int offset = threadIdx.x % TILE, group = threadIdx.x / TILE;
    int first_row = blockIdx.y * TILE, column = blockIdx.x * TILE + offset;

    Accumulator sums = {};
#if defined(__GFX9__)
    for (int k = 0; k < a.columns; k += TILE_DEPTH)
        sums = __builtin_amdgcn_mfma_f32_16x16x4f32(a.at_or_zero(first_row + offset, k + group),
                                                    b.at_or_zero(k + group, column), sums, 0, 0, 0);
#else // Radeon GPUs have no matrix instruction for FP32.
    for (int k = 0; k < a.columns; k++)
        for (int i = 0; i < 4; i++)
            sums[i] += a.at_or_zero(first_row + 4 * group + i, k) * b.at_or_zero(k, column);
#endif

    for (int i = 0; i < 4; i++) {
        int row = first_row + 4 * group + i;
        if (row < a.rows && column < b.columns)
            store(row, column, sums[i]);
    }
}

// output = input * weight + bias, through a ReLU unless this is the last layer.
__global__ void linear_forward(Matrix input, Matrix weight, const float *bias, bool relu, Matrix output)
{
    multiply(input, weight, [&](int row, int column, float sum) {
        float value = sum + bias[column];
        output.at(row, column) = relu ? fmaxf(value, 0.0f) : value;
    });
}

__global__ void weight_backward(Matrix input, Matrix output_gradient, Matrix weight_gradient)
{
    multiply(input.transposed(), output_gradient,
             [&](int row, int column, float sum) { weight_gradient.at(row, column) = sum; });
}

// One thread for each bias.
__global__ void bias_backward(Matrix output_gradient, float *bias_gradient)
{
    float sum = 0;
    for (int row = 0; row < output_gradient.rows; row++)
        sum += output_gradient.at(row, threadIdx.x);
    bias_gradient[threadIdx.x] = sum;
}

// Carries the gradient back through a layer, and through the ReLU that produced its input.
__global__ void input_backward(Matrix output_gradient, Matrix weight, Matrix input, Matrix input_gradient)
{
    multiply(output_gradient, weight.transposed(), [&](int row, int column, float sum) {
        input_gradient.at(row, column) = input.at(row, column) > 0 ? sum : 0.0f;
    });
}

// The mean squared error and its gradient. Runs as one workgroup.
__global__ void mse(const float *prediction, const float *target, int count, float *loss, float *gradient)
{
    float sum = 0;
    for (int i = threadIdx.x; i < count; i += MSE_THREADS) {
        float error = prediction[i] - target[i];
        gradient[i] = 2 * error / count;
        sum += error * error;
    }
    for (int distance = MSE_THREADS / 2; distance > 0; distance /= 2)
        sum += __shfl_down(sum, distance, MSE_THREADS);
    if (threadIdx.x == 0)
        *loss = sum / count;
}

// Step number `step` (from 1) of Adam, on the mean of the ranks' gradients.
__global__ void adam(float *parameters, const float *gradient_sums, float *means, float *variances, int count,
                     int world_size, int step)
{
    constexpr float learning_rate = 1e-2f, beta1 = 0.9f, beta2 = 0.999f, epsilon = 1e-8f;

    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    float gradient = gradient_sums[i] / world_size;
    means[i] = beta1 * means[i] + (1 - beta1) * gradient;
    variances[i] = beta2 * variances[i] + (1 - beta2) * gradient * gradient;
    float mean = means[i] / (1 - powf(beta1, step));
    float variance = variances[i] / (1 - powf(beta2, step));
    parameters[i] -= learning_rate * mean / (sqrtf(variance) + epsilon);
}
