// Mistakes for --check memory with HIP's other allocators, and in copies.
#pragma once

#include "common.h"

constexpr size_t group_bytes = group_size * sizeof(float);

struct Stream {
    Stream()
    {
        HIP_CHECK(hipStreamCreateWithFlags(&handle, hipStreamNonBlocking));
    }

    ~Stream()
    {
        HIP_CHECK(hipStreamSynchronize(handle));
        HIP_CHECK(hipStreamDestroy(handle));
    }

    operator hipStream_t() const
    {
        return handle;
    }

    hipStream_t handle;
};

__global__ void count_up(float *values)
{
    values[threadIdx.x] = threadIdx.x;
}

MISTAKE(pool_overrun)
{
    Stream stream;
    float *first, *second;
    HIP_CHECK(hipMallocAsync(&first, group_bytes, stream));
    HIP_CHECK(hipMallocAsync(&second, group_bytes, stream));
    count_up<<<1, group_size + !fixed, 0, stream>>>(first);
    HIP_CHECK(hipFreeAsync(first, stream));
    HIP_CHECK(hipFreeAsync(second, stream));
}

__global__ void halve(float *values)
{
    values[threadIdx.x] /= 2;
}

// The pool hands out the same block again, and the old values in it hide the mistake.
MISTAKE(pool_block_never_cleared)
{
    Stream stream;
    for (int step = 0; step < 2; step++) {
        float *block;
        HIP_CHECK(hipMallocAsync(&block, group_bytes, stream));
        if (step == 0 || fixed)
            HIP_CHECK(hipMemsetAsync(block, 0, group_bytes, stream));
        halve<<<1, group_size, 0, stream>>>(block);
        HIP_CHECK(hipFreeAsync(block, stream));
    }
}

__global__ void count_down(float *values)
{
    values[threadIdx.x] = blockDim.x - threadIdx.x;
}

MISTAKE(pool_use_after_free)
{
    Stream stream;
    float *scratch;
    HIP_CHECK(hipMallocAsync(&scratch, group_bytes, stream));
    if (fixed)
        count_down<<<1, group_size, 0, stream>>>(scratch);
    HIP_CHECK(hipFreeAsync(scratch, stream));
    if (!fixed)
        count_down<<<1, group_size, 0, stream>>>(scratch);
}

__global__ void write_squares(float *values)
{
    values[threadIdx.x] = threadIdx.x * threadIdx.x;
}

MISTAKE(freed_on_another_stream)
{
    Stream owner, user;
    hipEvent_t used;
    float *lent;
    HIP_CHECK(hipEventCreate(&used));
    HIP_CHECK(hipMallocAsync(&lent, group_bytes, owner));
    HIP_CHECK(hipStreamSynchronize(owner));
    write_squares<<<1, group_size, 0, user>>>(lent);
    if (fixed) {
        HIP_CHECK(hipEventRecord(used, user));
        HIP_CHECK(hipStreamWaitEvent(owner, used));
    }
    HIP_CHECK(hipFreeAsync(lent, owner));
    finish();
    HIP_CHECK(hipEventDestroy(used));
}

__global__ void write_ones(float *values)
{
    values[threadIdx.x] = 1;
}

MISTAKE(graph_allocation_overrun)
{
    Stream stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    float *temporary;
    HIP_CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    HIP_CHECK(hipMallocAsync(&temporary, group_bytes, stream));
    write_ones<<<1, group_size + !fixed, 0, stream>>>(temporary);
    HIP_CHECK(hipFreeAsync(temporary, stream));
    HIP_CHECK(hipStreamEndCapture(stream, &graph));
    HIP_CHECK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    for (int replay = 0; replay < 2; replay++)
        HIP_CHECK(hipGraphLaunch(executable, stream));
    finish();
    HIP_CHECK(hipGraphExecDestroy(executable));
    HIP_CHECK(hipGraphDestroy(graph));
}

__global__ void add_one(float *values)
{
    values[threadIdx.x] += 1;
}

MISTAKE(mapped_memory_never_cleared)
{
    constexpr size_t size = 2 << 20;
    hipMemAllocationProp properties{};
    properties.type = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t memory;
    void *address;
    HIP_CHECK(hipMemAddressReserve(&address, size, 0, nullptr, 0));
    HIP_CHECK(hipMemCreate(&memory, size, &properties, 0));
    HIP_CHECK(hipMemMap(address, size, 0, memory, 0));
    HIP_CHECK(hipMemSetAccess(address, size, &access, 1));
    if (fixed)
        HIP_CHECK(hipMemset(address, 0, group_bytes));
    add_one<<<1, group_size>>>(static_cast<float *>(address));
    finish();
    HIP_CHECK(hipMemUnmap(address, size));
    HIP_CHECK(hipMemRelease(memory));
    HIP_CHECK(hipMemAddressFree(address, size));
}

// HIP refuses the copy, but nobody looks at its answer.
MISTAKE(copy_too_long)
{
    DeviceArray values(group_size);
    std::vector<float> more(group_size + !fixed);
    (void)hipMemcpy(values.data, more.data(), more.size() * sizeof(float), hipMemcpyHostToDevice);
    (void)hipGetLastError();
}

MISTAKE(fill_after_free)
{
    Stream stream;
    float *counters;
    HIP_CHECK(hipMallocAsync(&counters, group_bytes, stream));
    if (!fixed)
        HIP_CHECK(hipFreeAsync(counters, stream));
    HIP_CHECK(hipMemsetAsync(counters, 0, group_bytes, stream));
    if (fixed)
        HIP_CHECK(hipFreeAsync(counters, stream));
}
