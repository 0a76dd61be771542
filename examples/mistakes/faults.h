// Mistakes that stop a queue. They need no check.
#pragma once

#include <cassert>

#include "common.h"

MISTAKE(far_overrun)
{
    constexpr int count = 1 << 20;
    DeviceArray values(count);
    fill<<<count / group_size + !fixed, group_size>>>(values.data, 1);
    finish();
}

MISTAKE(stale_pointer)
{
    float *values;
    HIP_CHECK(hipMalloc(&values, 512 << 20));
    if (!fixed)
        HIP_CHECK(hipFree(values));
    fill<<<1, group_size>>>(values + 4, 1);
    finish();
    HIP_CHECK(hipFree(values));
}

__global__ void count_at(char *bytes)
{
    atomicAdd(reinterpret_cast<unsigned long long *>(bytes), 1);
}

MISTAKE(misaligned_atomic)
{
    DeviceArray values(4);
    count_at<<<1, 1>>>(reinterpret_cast<char *>(values.data) + (fixed ? 8 : 4));
    finish();
}

__global__ void insist_below(unsigned limit)
{
    assert(threadIdx.x < limit);
}

MISTAKE(failed_assert)
{
    insist_below<<<1, group_size>>>(group_size - !fixed);
    finish();
}

__global__ void trap_at(unsigned thread)
{
    if (threadIdx.x == thread)
        __builtin_trap();
}

MISTAKE(trap)
{
    trap_at<<<1, group_size>>>(fixed ? group_size : 70);
    finish();
}

__global__ void run_garbage(bool skip)
{
    if (!skip)
        asm volatile(".long 0xffffffff, 0xffffffff");
}

MISTAKE(illegal_instruction)
{
    run_garbage<<<1, 1>>>(fixed);
    finish();
}
