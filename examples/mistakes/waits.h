// Mistakes for --check wait. A compiler makes none of them, so they are in assembly.
#pragma once

#include "common.h"

#if !defined(__GFX9__)
#define GLOBAL_LOAD "global_load_b32"
#define SCALAR_LOAD "s_load_b32"
#define LDS_READ "ds_load_b32"
#define LDS_WRITE "ds_store_b32"
#else
#define GLOBAL_LOAD "global_load_dword"
#define SCALAR_LOAD "s_load_dword"
#define LDS_READ "ds_read_b32"
#define LDS_WRITE "ds_write_b32"
#endif

// GFX12 has a counter for each kind of load, and its barrier is two instructions.
#if defined(__GFX12__)
#define WAIT_GLOBAL "s_wait_loadcnt "
#define WAIT_LDS "s_wait_dscnt "
#define WAIT_SCALAR "s_wait_kmcnt "
#define BARRIER "s_barrier_signal -1\n s_barrier_wait -1"
#else
#define WAIT_GLOBAL "s_waitcnt vmcnt"
#define WAIT_LDS "s_waitcnt lgkmcnt"
#define WAIT_SCALAR "s_waitcnt lgkmcnt"
#define BARRIER "s_barrier"
#endif

// Loads arrive in order, so with one left outstanding only the first is there.
template <int outstanding> __global__ void add_pair(float *values)
{
    float first, second;
    asm volatile(GLOBAL_LOAD " %0, %1, off" : "=&v"(first) : "v"(values));
    asm volatile(GLOBAL_LOAD " %0, %1, off offset:4" : "=&v"(second) : "v"(values));
    asm volatile(WAIT_GLOBAL "(1)\n v_add_f32 %0, %0, %0" : "+v"(first));
    asm volatile(WAIT_GLOBAL "(%2)\n v_add_f32 %0, %0, %1" : "+v"(first) : "v"(second), "n"(outstanding));
    values[0] = first;
}

MISTAKE(wait_count_too_high)
{
    DeviceArray values(2);
    (fixed ? add_pair<0> : add_pair<1>)<<<1, 1>>>(values.data);
    finish();
}

// A wave's read of LDS needs no wait for its own write, but its result needs one.
template <int outstanding> __global__ void pass_through_lds(float *values)
{
    float value = values[0], read;
    asm volatile(LDS_WRITE " %1, %2\n" LDS_READ " %0, %1" : "=&v"(read) : "v"(0), "v"(value));
    asm volatile(WAIT_LDS "(%1)\n v_mul_f32 %0, %0, %0" : "+v"(read) : "n"(outstanding));
    values[0] = read;
}

MISTAKE(lds_read_not_awaited)
{
    DeviceArray values(1);
    (fixed ? pass_through_lds<0> : pass_through_lds<1>)<<<1, 1, sizeof(float)>>>(values.data);
    finish();
}

// Scalar loads arrive in any order, so only a count of 0 covers one.
template <int outstanding> __global__ void load_scalars(float *values)
{
    float early, late, copy;
    asm volatile(SCALAR_LOAD " %0, %2, 0\n" SCALAR_LOAD " %1, %2, 4"
                 : "=&s"(early), "=&s"(late)
                 : "s"(values));
    asm volatile(WAIT_SCALAR "(%2)\n v_mov_b32 %0, %1" : "=v"(copy) : "s"(early), "n"(outstanding));
    asm volatile(WAIT_SCALAR "(0)" : "+s"(late));
    values[0] = copy + late;
}

MISTAKE(scalar_loads_taken_in_order)
{
    DeviceArray values(2);
    (fixed ? load_scalars<0> : load_scalars<1>)<<<1, 1>>>(values.data);
    finish();
}

// A load that goes straight to LDS counts in vmcnt, and ds_read does not wait for it. RDNA has none.
template <int outstanding> __global__ void stage_in_lds([[maybe_unused]] float *values)
{
#if defined(__GFX9__)
    float staged;
    auto resource = __builtin_amdgcn_make_buffer_rsrc(values, 0, 64 * sizeof(float), 0x20000);
    unsigned offset = threadIdx.x * sizeof(float);
    asm volatile("s_mov_b32 m0, 0\n s_nop 4\n buffer_load_dword %0, %1, 0 offen lds" ::"v"(offset),
                 "s"(resource));
    asm volatile("s_waitcnt vmcnt(%2)\n ds_read_b32 %0, %1" : "=v"(staged) : "v"(offset), "n"(outstanding));
    asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)" : "+v"(staged));
    values[threadIdx.x] = 2 * staged;
#endif
}

MISTAKE(load_to_lds_not_awaited)
{
    DeviceArray values(64);
    (fixed ? stage_in_lds<0> : stage_in_lds<1>)<<<1, 64, 64 * sizeof(float)>>>(values.data);
    finish();
}

// __syncthreads() waits for the wave's stores to LDS. The bare instruction does not.
template <bool waits> __global__ void swap_halves(float *values)
{
    __shared__ float halves[128];
    halves[threadIdx.x] = values[threadIdx.x];
    if (waits)
        __syncthreads();
    else
        asm volatile(BARRIER ::: "memory");
    values[threadIdx.x] = halves[threadIdx.x ^ 64];
}

MISTAKE(barrier_without_wait)
{
    DeviceArray values(128);
    (fixed ? swap_halves<true> : swap_halves<false>)<<<1, 128>>>(values.data);
    finish();
}
