// What the mistakes share.
#pragma once

#include "device_array.h"
#include "mistake.h"

constexpr int group_size = 256;

inline void finish()
{
    HIP_CHECK(hipGetLastError());
    HIP_CHECK(hipDeviceSynchronize());
}

__global__ void scale(float *values, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        values[i] *= 2;
}

__global__ void fill(float *values, float value)
{
    values[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
