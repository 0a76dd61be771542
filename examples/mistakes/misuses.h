// Calls that go wrong on a GPU with no word of the cause. They need no check.
#pragma once

#include "common.h"

__global__ void count_workgroups_run(float *count)
{
    if (threadIdx.x == 0)
        atomicAdd(count, 1);
}

MISTAKE(grid_wraps)
{
    DeviceArray count(1);
    count_workgroups_run<<<fixed ? 3 : (1 << 24) + 3, group_size>>>(count.data);
    std::printf("%s, and %.0f workgroups ran\n", hipGetErrorName(hipGetLastError()), count.download()[0]);
}

// It needs two GPUs.
MISTAKE(no_peer_access)
{
    DeviceArray values(1 << 20);
    HIP_CHECK(hipSetDevice(1));
    if (fixed)
        HIP_CHECK(hipDeviceEnablePeerAccess(0, 0));
    fill<<<1, group_size>>>(values.data, 1);
    finish();
    HIP_CHECK(hipSetDevice(0));
}
