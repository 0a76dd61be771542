// HIP's names, for the kernels as OpenCL C.
#pragma once

#define __global__ kernel
#define __shared__ local
#define __launch_bounds__(threads)
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL global

#define threadIdx ((uint2)(get_local_id(0), get_local_id(1)))
#define blockIdx ((uint2)(get_group_id(0), get_group_id(1)))
#define blockDim ((uint2)(get_local_size(0), get_local_size(1)))
#define gridDim ((uint2)(get_num_groups(0), get_num_groups(1)))

#define atomicAdd atomic_add
#define expf exp
#define fmaf fma
#define fmaxf fmax
#define rsqrtf rsqrt
