// Elementwise, stencil and filter kernels as programs usually write them: with grid-stride loops, 2-D
// workgroups, bytes, and sizes that no workgroup divides.
#pragma once

#include "arithmetic.h"

__global__ void saxpy(float a, GLOBAL const float *x, GLOBAL float *y, int count)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        y[i] = fmaf(a, x[i], y[i]);
}

__global__ void bias_relu(GLOBAL const float *input, GLOBAL const float *bias, GLOBAL float *output,
                          int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height)
        output[y * width + x] = fmaxf(input[y * width + x] + bias[x], 0.0f);
}

__global__ void greyscale(GLOBAL const unsigned char *colours, GLOBAL unsigned char *greys, int width,
                          int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) {
        int i = y * width + x;
        greys[i] = grey_of(colours[3 * i], colours[3 * i + 1], colours[3 * i + 2]);
    }
}

// Each thread walks along one column of the cube.
__global__ void stencil_3d(GLOBAL const float *input, GLOBAL float *output, int n)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        for (int z = 1; z < n - 1; z++)
            output[(z * n + y) * n + x] = diffused_at(input, (z * n + y) * n + x, n);
}

// Beyond its edges, the image repeats its outermost pixels.
__global__ void convolution(GLOBAL const float *input, GLOBAL const float *weights, GLOBAL float *output,
                            int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    float sum = 0;
    for (int j = 0; j < TAPS; j++)
        for (int i = 0; i < TAPS; i++)
            sum += weights[j * TAPS + i] *
                   input[clamped(y + j - TAPS / 2, height) * width + clamped(x + i - TAPS / 2, width)];
    output[y * width + x] = sum;
}

__global__ void sobel(GLOBAL const unsigned char *image, GLOBAL unsigned char *edges, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1)
        edges[y * width + x] = edge_at(image, y * width + x, width);
}
