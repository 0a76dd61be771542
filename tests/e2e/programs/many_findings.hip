// Reads past an allocation at 600 places, and with an argument at 600 others, after which it faults.
#include "hip_check.h"

template <int variant> __global__ void overrun(int *end)
{
    asm volatile(".rept 600\n global_load_dword v4, %0, off\n .endr\n s_waitcnt vmcnt(0)" ::"v"(end) : "v4");
}

__global__ void stray(int *nowhere)
{
    *nowhere = 1;
}

int main(int argc, char **)
{
    int *one;
    HIP_CHECK(hipMalloc(&one, sizeof *one));
    if (argc == 1) {
        overrun<1><<<1, 1>>>(one + 1);
    } else {
        overrun<2><<<1, 1>>>(one + 1);
        stray<<<1, 1>>>(reinterpret_cast<int *>(0x1000));
    }
    HIP_CHECK(hipFree(one));
}
