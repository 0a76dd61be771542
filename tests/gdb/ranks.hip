// Each rank scales its number in a kernel, and all add the results up. For gdb to change on one of them.
// hipcc: -g -lrccl
#include <cstdio>

#include "rendezvous.h"

extern "C" __global__ void contribute(unsigned *out, unsigned rank)
{
    asm volatile("s_mov_b32 s20, 10" : : : "s20");
    asm volatile("v_mul_lo_u32 %0, %1, s20" : "=v"(*out) : "v"(rank + 1) : "s20"); // BREAK
}

int main()
{
    Rank rank = rank_from_environment();
    ncclComm_t communicator = join_communicator(rank);
    unsigned *value, sum;
    HIP_CHECK(hipMalloc(&value, sizeof sum));
    contribute<<<1, 1>>>(value, rank.index);
    RCCL_CHECK(ncclAllReduce(value, value, 1, ncclUint32, ncclSum, communicator, nullptr));
    HIP_CHECK(hipMemcpy(&sum, value, sizeof sum, hipMemcpyDeviceToHost));
    printf("sum %u\n", sum);
    RCCL_CHECK(ncclCommDestroy(communicator));
}
