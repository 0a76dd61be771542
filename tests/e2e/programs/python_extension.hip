// A library for Python to call through ctypes. It has no source lines, as a framework's libraries have none.
// hipcc: -shared -fPIC -lrccl
#include <array>

#include "rendezvous.h"

namespace framework::native
{
template <class Value> struct DoublingFunctor {
    __device__ Value operator()(Value value) const
    {
        return 2 * value;
    }
};

template <int width, class Functor, class Pointers>
__global__ void elementwise_kernel(Functor functor, Pointers pointers)
{
    pointers[0][threadIdx.x] = functor(pointers[1][threadIdx.x]);
}
} // namespace framework::native

__global__ void await_flag(const int *flag)
{
    while (!__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM))
        continue;
}

__global__ void store_id(int *to)
{
    *to = blockIdx.x + 1;
}

extern "C" {
void *allocate(size_t bytes)
{
    void *memory;
    HIP_CHECK(hipMalloc(&memory, bytes));
    HIP_CHECK(hipMemset(memory, 0, bytes));
    return memory;
}

void release(void *memory)
{
    HIP_CHECK(hipFree(memory));
}

void double_values(float *values, size_t count)
{
    using namespace framework::native;
    elementwise_kernel<4><<<1, count>>>(DoublingFunctor<float>(), std::array{values, values});
}

void wait_for(const int *flag)
{
    await_flag<<<1, 1>>>(flag);
}

void race_for(int *word)
{
    store_id<<<2, 1>>>(word);
}

void synchronize()
{
    HIP_CHECK(hipDeviceSynchronize());
}

void *join()
{
    return join_communicator(rank_from_environment());
}

void all_reduce(ncclComm_t communicator, float *values, size_t count)
{
    RCCL_CHECK(ncclAllReduce(values, values, count, ncclFloat, ncclSum, communicator, nullptr));
}
}
