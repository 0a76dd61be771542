// Kernels that read 4,096 words in different ways. Usage: access_shapes correct|unwritten|short
// With `unwritten` one word is never written, and with `short` the last word lies outside the allocation.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>
#include <vector>

constexpr unsigned WORDS = 4096, GROUP = 256, HOLE = 2311;

__device__ unsigned item()
{
    return blockIdx.x * GROUP + threadIdx.x;
}

extern "C" __global__ void in_order(const unsigned *in, unsigned *out)
{
    out[item()] = 3 * in[item()];
}

extern "C" __global__ void wide(const unsigned *in, unsigned *out)
{
    if (blockIdx.x < WORDS / 4 / GROUP) {
        uint4 words = reinterpret_cast<const uint4 *>(in)[item()];
        out[item()] = words.x + words.y + words.z + words.w;
    }
}

extern "C" __global__ void last_bytes(const unsigned *in, unsigned *out)
{
    out[item()] = 3 * reinterpret_cast<const unsigned char *>(in)[4 * item() + 3];
}

extern "C" __global__ void columns(const unsigned *in, unsigned *out)
{
    out[item()] = 3 * in[threadIdx.x * (WORDS / GROUP) + blockIdx.x];
}

extern "C" __global__ void gathered(const unsigned *in, unsigned *out)
{
    out[item()] = 3 * in[(item() * item() + item()) / 2 % WORDS]; // Triangular numbers visit each word once.
}

extern "C" __global__ void uniform(const unsigned *__restrict__ in, unsigned *__restrict__ out)
{
    unsigned sum = 0;
    for (unsigned n = 0; n < GROUP; n++)
        sum += in[blockIdx.x * GROUP + n];
    out[item()] = sum;
}

extern "C" __global__ void atomic(unsigned *in, unsigned *out)
{
    out[item()] = atomicAdd(&in[item()], 2);
}

int main(int argc, char **argv)
{
    bool has_hole = argc > 1 && !strcmp(argv[1], "unwritten"),
         is_short = argc > 1 && !strcmp(argv[1], "short");
    const void *kernels[] = {(void *)in_order, (void *)wide,    (void *)last_bytes, (void *)columns,
                             (void *)gathered, (void *)uniform, (void *)atomic};
    const std::vector<unsigned> ones(WORDS, 1);
    unsigned *in, *out, count = WORDS - is_short;
    for (const void *kernel : kernels) {
        void *arguments[] = {&in, &out};
        if (hipMalloc(&in, 4 * count) || hipMalloc(&out, 4 * WORDS) ||
            hipMemcpy(in, ones.data(), 4 * (HOLE + !has_hole), hipMemcpyHostToDevice) ||
            hipMemcpy(in + HOLE + 1, ones.data(), 4 * (count - HOLE - 1), hipMemcpyHostToDevice) ||
            hipLaunchKernel(kernel, WORDS / GROUP, GROUP, arguments, 0, nullptr) || hipFree(in) ||
            hipFree(out))
            return 2;
    }
    puts("ended");
}
