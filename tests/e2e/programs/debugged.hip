// Kernels to stop in, with gdb or under --record. Their values sit in named registers, for tests to find.
// hipcc: -g
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstdio>
#include <string>

#include "hip_check.h"

constexpr unsigned items = 128, groups = 300;

extern "C" __global__ void scale(unsigned *out)
{
    __shared__ unsigned staged[items];
    unsigned index = blockIdx.x * items + threadIdx.x, value;
    staged[threadIdx.x] = 0xabc000 + threadIdx.x;
    __syncthreads();
    asm volatile("v_mov_b32 v20, %0\n s_mov_b32 s20, 7" : : "v"(index + 1000) : "v20", "s20");
    asm volatile("s_nop 0\n v_mul_lo_u32 %0, v20, s20" : "=v"(value) : : "v20", "s20");           // BREAK
    out[index] = value + (staged[items - 1 - threadIdx.x] != 0xabc000 + items - 1 - threadIdx.x); // STORE
}

// One work-item follows a wild index. Nothing reads v20, so compiled code need not keep it.
extern "C" __global__ void gather(unsigned *out, const long *places, const unsigned *in, bool in_place)
{
    __shared__ unsigned staged[items];
    unsigned index = blockIdx.x * items + threadIdx.x;
    staged[threadIdx.x] = 0xabc000 + threadIdx.x;
    if (in_place)
        out[index] += 1;
    __syncthreads();
    asm volatile("v_mov_b32 v20, %0" : : "v"(index + 1000) : "v20", "memory");
    out[index] = in[places[index]] + staged[items - 1 - threadIdx.x]; // FAULT
    asm volatile("v_mov_b32 v20, 0" : : : "v20", "memory");
}

extern "C" __global__ void trap(unsigned *out)
{
    asm volatile("v_mov_b32 v20, %0" : : "v"(threadIdx.x + 1000) : "v20");
    __builtin_debugtrap(); // TRAP
    out[threadIdx.x] = 7000;
}

extern "C" __global__ void fail(const unsigned *in)
{
    assert(in[0] == 1);
}

extern "C" __global__ void spin(unsigned *out, const unsigned *flag)
{
    unsigned seen;
    while (!(seen = __hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM)))
        asm volatile("s_mov_b32 s20, 0x5eed" : : : "s20");
    out[0] = seen;
}

extern "C" __global__ void overrun(unsigned *out, unsigned count)
{
    out[count] = 1; // OVERRUN
}

__device__ __noinline__ unsigned pick(const volatile unsigned *values, unsigned index)
{
    return values[index]; // CALLEE
}

extern "C" __global__ void call(unsigned *out)
{
    volatile unsigned values[16];
    for (unsigned i = 0; i < 16; i++)
        values[i] = 0x5c000 + i;
    out[threadIdx.x] = pick(values, threadIdx.x % 16);
}

unsigned *out, *zeros;

int main(int argc, char **argv)
{
    std::string name = argc > 1 ? argv[1] : "";
    constexpr size_t count = items * groups;
    HIP_CHECK(hipMalloc(&out, count * sizeof *out));
    HIP_CHECK(hipMalloc(&zeros, count * sizeof *zeros));
    HIP_CHECK(hipMemset(zeros, 0, count * sizeof *zeros));
    HIP_CHECK(hipMemset(out, 0, count * sizeof *out));
    if (name == "gather" || name == "gather_in_place") {
        long *places, wild = (16 - (long)zeros) / 4;
        HIP_CHECK(hipMalloc(&places, count * sizeof *places));
        HIP_CHECK(hipMemset(places, 0, count * sizeof *places));
        HIP_CHECK(hipMemcpy(places + 5 * items + 70, &wild, sizeof wild, hipMemcpyHostToDevice));
        gather<<<groups, items>>>(out, places, zeros, name != "gather");
    } else if (name == "trap") {
        trap<<<1, 32>>>(out);
    } else if (name == "fail") {
        fail<<<1, 1>>>(zeros);
    } else if (name == "spin") {
        spin<<<1, 1>>>(out, zeros);
    } else if (name == "overrun") {
        overrun<<<1, 1>>>(out, count);
    } else if (name == "call") {
        call<<<1, 32>>>(out);
    } else {
        scale<<<name == "grid" ? groups : 1, items>>>(out);
    }
    static unsigned results[count];
    HIP_CHECK(hipMemcpy(results, out, sizeof results, hipMemcpyDeviceToHost));
    unsigned long sum = 0;
    for (unsigned result : results)
        sum += result;
    printf("first %u, sum %lu\n", results[0], sum);
}
