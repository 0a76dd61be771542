// Kernels whose counts follow from their source, for the tests of --counters: counted CASE [NUMBER]
// hipcc: -gline-tables-only
#include <cstdlib>
#include <cstring>

#include "hip_check.h"

constexpr int EDGE = 256;

template <int PAD> __global__ void transpose(const float *in, float *out)
{
    __shared__ float tile[32][32 + PAD];
    int x = threadIdx.x, y = threadIdx.y;
    tile[y][x] = in[(blockIdx.y * 32 + y) * EDGE + blockIdx.x * 32 + x];
    __syncthreads();
    out[(blockIdx.x * 32 + y) * EDGE + blockIdx.y * 32 + x] = tile[x][y]; // Reads a column.
}

__global__ void gather(const float *in, float *out, int stride)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    out[i] = in[i * stride]; // Is strided.
}

// Every wave goes through the same 128 cache lines, again and again.
__global__ void reread(const float *in, float *out, int turns)
{
    float sum = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++)
        sum += in[(turn % 2 * 64 + threadIdx.x % 64) * 32];
    out[threadIdx.x] = sum;
}

__global__ void copy(const double *in, double *out, int count)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < count)
        out[i] = in[i];
}

__global__ void axpy(const float *x, float *y, float a, int count)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < count)
        y[i] = fmaf(a, x[i], y[i]);
}

// Its work depends on its workgroup.
__global__ void uneven(const float *in, float *out)
{
    float sum = 0;
#pragma unroll 1
    for (unsigned turn = 0; turn < blockIdx.x % 61; turn++)
        sum += in[turn * 64 + threadIdx.x];
    out[blockIdx.x * 64 + threadIdx.x] = sum;
}

__global__ void indexed(float *data, int first)
{
    float table[256];
#pragma unroll 1
    for (int i = 0; i < 256; i++)
        table[i] = i * first;
    data[threadIdx.x] = table[(first + threadIdx.x) & 255]; // Picks from the table.
}

__global__ void product(float *out)
{
    using Halves = _Float16 __attribute__((ext_vector_type(4)));
    using Floats = float __attribute__((ext_vector_type(4)));
    __shared__ float hoard[10240];
    hoard[threadIdx.x] = out[threadIdx.x];
    __syncthreads();
    Halves factor = static_cast<_Float16>(hoard[63 - threadIdx.x]);
    out[threadIdx.x] = __builtin_amdgcn_mfma_f32_16x16x16f16(factor, factor, Floats{}, 0, 0, 0)[0];
}

template <typename T> static T *allocate(size_t count)
{
    T *data;
    HIP_CHECK(hipMalloc(&data, count * sizeof(T)));
    return data;
}

static void run_patterns(float *a, float *b)
{
    transpose<0><<<dim3(EDGE / 32, EDGE / 32), dim3(32, 32)>>>(a, b);
    transpose<1><<<dim3(EDGE / 32, EDGE / 32), dim3(32, 32)>>>(a, b);
    gather<<<16, 256>>>(a, b, 32);
    reread<<<1, 512>>>(a, b, 20);
    indexed<<<1, 64>>>(b, 3);
    product<<<1, 64>>>(b);
    copy<<<4096, 256>>>(allocate<double>(1 << 20), allocate<double>(1 << 20), 1 << 20);
}

static void reach_others(float *own)
{
    float *host;
    HIP_CHECK(hipHostMalloc(&host, 1024));
    HIP_CHECK(hipSetDevice(1));
    HIP_CHECK(hipDeviceEnablePeerAccess(0, 0));
    gather<<<1, 256>>>(host, own, 1);
}

// Two kernels of one workgroup each, on two streams.
static void use_two_streams(float *a, float *b, bool is_ordered)
{
    hipStream_t first, second;
    hipEvent_t event;
    HIP_CHECK(hipStreamCreate(&first));
    HIP_CHECK(hipStreamCreate(&second));
    HIP_CHECK(hipEventCreateWithFlags(&event, hipEventDisableTiming));
    indexed<<<1, 64, 0, first>>>(a, 1);
    if (is_ordered) {
        HIP_CHECK(hipEventRecord(event, first));
        HIP_CHECK(hipStreamWaitEvent(second, event));
    }
    product<<<1, 64, 0, second>>>(b);
}

// Twenty steps, which go to two streams in turn.
static void take_turns(float *a, float *b)
{
    hipStream_t streams[2];
    for (hipStream_t &stream : streams)
        HIP_CHECK(hipStreamCreate(&stream));
    for (int step = 0; step < 20; step++) {
        axpy<<<4, 256, 0, streams[step % 2]>>>(a, b, 2, 1000);
        gather<<<4, 256, 0, streams[step % 2]>>>(b, a, 1);
        HIP_CHECK(hipStreamSynchronize(streams[step % 2]));
    }
}

int main(int argc, char **argv)
{
    auto is = [&](const char *name) { return argc > 1 && std::strcmp(argv[1], name) == 0; };
    int number = argc > 2 ? std::atoi(argv[2]) : 1;
    float *a = allocate<float>(1 << 23), *b = allocate<float>(1 << 23);
    if (is("patterns"))
        run_patterns(a, b);
    if (is("gather"))
        gather<<<16, 256>>>(a, b, number);
    if (is("large")) {
        axpy<<<(number + 255) / 256, 256>>>(a, b, 2, number);
        uneven<<<16384, 64>>>(a, b);
    }
    for (int step = 0; is("steps") && step < number; step++) {
        axpy<<<4, 256>>>(a, b, 2, 1000);
        gather<<<4, 256>>>(b, a, 1);
    }
    if (is("turns"))
        take_turns(a, b);
    if (is("others"))
        reach_others(a);
    if (is("streams"))
        use_two_streams(a, b, number);
    HIP_CHECK(hipGetLastError());
    HIP_CHECK(hipDeviceSynchronize());
}
