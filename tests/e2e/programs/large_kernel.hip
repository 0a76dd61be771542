// A loop that is too long for one region of the JIT. Usage: large_kernel ROUNDS

#include <cstdio>
#include <cstdlib>

#include "hip_check.h"

constexpr unsigned THREADS = 256, STEPS = 1000;

// Three instructions a step.
__host__ __device__ static unsigned scramble(unsigned x, unsigned rounds)
{
    for (unsigned round = 0; round < rounds; round++) {
#pragma unroll
        for (unsigned step = 0; step < STEPS; step++)
            x = (x ^ x >> (step % 13 + 3)) * 0x85ebca6bu;
    }
    return x;
}

__global__ void large_kernel(unsigned *results, unsigned rounds)
{
    results[threadIdx.x] = scramble(threadIdx.x % 2 + 1, rounds);
}

int main(int, char **argv)
{
    unsigned rounds = std::atoi(argv[1]), *results;
    HIP_CHECK(hipHostMalloc(&results, THREADS * sizeof *results));
    large_kernel<<<1, THREADS>>>(results, rounds);
    HIP_CHECK(hipDeviceSynchronize());
    const unsigned expected[] = {scramble(1, rounds), scramble(2, rounds)};
    for (unsigned i = 0; i < THREADS; i++) {
        if (results[i] != expected[i % 2]) {
            std::printf("thread %u has %#x, and should have %#x\n", i, results[i], expected[i % 2]);
            return 1;
        }
    }
}
