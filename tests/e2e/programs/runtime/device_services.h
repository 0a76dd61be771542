// What a kernel asks of the runtime while it runs: printf, malloc, assert, and a stack.
#pragma once

#include <cassert>

#include "fixtures.h"

__global__ void print_from_lanes()
{
    if (global_thread() % 50 == 0)
        printf("thread %u: %s %.2f %#llx\n", global_thread(), "text", global_thread() / 8.0, 1ull << 40);
}

SCENARIO(kernel_prints)
{
    print_from_lanes<<<2, 128>>>();
    HIP_CHECK(hipDeviceSynchronize());
}

__global__ void assert_in_one_thread()
{
    assert(global_thread() != 70);
}

SCENARIO(kernel_fails_an_assertion)
{
    assert_in_one_thread<<<2, 64>>>();
    HIP_CHECK(hipDeviceSynchronize());
}

// Sizes from a word to beyond the largest that the GPU's allocator serves from its own slabs.
__device__ inline unsigned block_words()
{
    return 1u << global_thread() % 12;
}

__global__ void allocate_blocks(unsigned **blocks)
{
    unsigned *block = blocks[global_thread()] = (unsigned *)malloc(4 * block_words());
    for (unsigned i = 0; block && i < block_words(); i++)
        block[i] = global_thread();
}

__global__ void check_and_free_blocks(unsigned **blocks, unsigned *intact)
{
    unsigned *block = blocks[global_thread()];
    bool same = block;
    for (unsigned i = 0; same && i < block_words(); i++)
        same = block[i] == global_thread();
    atomicAdd(intact, same);
    free(block);
}

CASE(kernel_allocates_memory_for_a_later_kernel)
{
    constexpr unsigned threads = 128;
    DeviceWords blocks(2 * threads), intact;
    for (int round = 0; round < 2; round++) {
        allocate_blocks<<<2, threads / 2>>>((unsigned **)blocks.handle);
        check_and_free_blocks<<<2, threads / 2>>>((unsigned **)blocks.handle, intact);
    }
    EXPECT_EQUAL(word_at(intact), 2 * threads);
}

// The volatile frame keeps the compiler from turning the recursion into a loop.
__host__ __device__ __attribute__((noinline)) inline unsigned recurse(unsigned depth)
{
    volatile unsigned frame[8];
    frame[depth % 8] = depth;
    return depth == 0 ? 1 : recurse(depth - 1) * 3 + frame[depth % 8];
}

__global__ void recurse_in_each_thread(unsigned *results)
{
    results[global_thread()] = recurse(global_thread());
}

CASE(recursion_uses_a_raised_stack_limit)
{
    constexpr unsigned threads = 128;
    size_t usual;
    HIP_CHECK(hipDeviceGetLimit(&usual, hipLimitStackSize));
    HIP_CHECK(hipDeviceSetLimit(hipLimitStackSize, 16 << 10));
    DeviceWords results(threads);
    recurse_in_each_thread<<<2, threads / 2>>>(results);
    std::vector<unsigned> values = download(results.handle, threads);
    for (unsigned depth = 0; depth < threads; depth++)
        EXPECT_EQUAL(values[depth], recurse(depth));
    HIP_CHECK(hipDeviceSetLimit(hipLimitStackSize, usual));
}

template <unsigned words> __global__ void use_private_array(unsigned *results)
{
    volatile unsigned local[words];
    for (unsigned i = 0; i < words; i += 16)
        local[i] = pattern(global_thread(), i);
    __syncthreads();
    unsigned chosen = global_thread() * 16 % words;
    results[global_thread()] = local[chosen] - chosen;
}

// Each larger frame makes the queue ask ROCr for more scratch; the largest is granted for one launch only.
CASE(scratch_grows_with_the_kernels_needs)
{
    constexpr unsigned threads = 1024;
    for (auto kernel : {use_private_array<64>, use_private_array<1024>, use_private_array<16384>,
                        use_private_array<64>, use_private_array<16384>}) {
        DeviceWords results(threads);
        kernel<<<threads / 256, 256>>>(results);
        EXPECT(downloads_as_pattern(results, threads, 0));
    }
}

struct Operation {
    __device__ virtual unsigned apply(unsigned value) const = 0;
};

struct Square : Operation {
    __device__ unsigned apply(unsigned value) const override
    {
        return value * value;
    }
};

struct Negate : Operation {
    __device__ unsigned apply(unsigned value) const override
    {
        return -value;
    }
};

__global__ void call_virtual_functions(unsigned *results)
{
    Square square;
    Negate negate;
    const Operation *volatile chosen = threadIdx.x % 3 ? (Operation *)&square : &negate;
    results[threadIdx.x] = chosen->apply(threadIdx.x);
}

CASE(lanes_call_different_virtual_functions)
{
    DeviceWords results(100);
    call_virtual_functions<<<1, 100>>>(results);
    std::vector<unsigned> values = download(results.handle, 100);
    for (unsigned i = 0; i < 100; i++)
        EXPECT_EQUAL(values[i], i % 3 ? i * i : -i);
}
