// Work of known size, for the tests of --trace and `morgana report`: traced CASE [COUNT]
// hipcc: -lhsa-runtime64
#include <csignal>
#include <hsa/hsa_ext_amd.h>
#include <string>
#include <unistd.h>

#include "hip_check.h"

// A turn of its loop is 1 matrix, 4 vector, 2 scalar, 1 LDS, 1 control and 1 branch instruction.
__global__ void known_mix(int turns)
{
    asm volatile("1: v_mfma_f32_4x4x1_16b_f32 v[4:7], v0, v0, v[4:7]\n"
                 "v_add_u32 v1, v1, v0\n v_xor_b32 v2, v2, v1\n v_add_u32 v1, v1, v2\n v_and_b32 v3, 0, v1\n"
                 "ds_swizzle_b32 v2, v2\n s_waitcnt lgkmcnt(0)\n"
                 "s_sub_u32 %0, %0, 1\n s_cmp_lg_u32 %0, 0\n s_cbranch_scc1 1b"
                 : "+s"(turns)::"v1", "v2", "v3", "v4", "v5", "v6", "v7", "scc");
}

template <typename T> __global__ void brief()
{
}

// HIP finds a kernel by its symbol, which can be any text.
__global__ void markup() asm("=1+2,</script><img src=x onerror=document.title=1><!--&amp;|*x*");
__global__ void markup()
{
}

__global__ void endless(volatile int *flags)
{
    flags[0] = 1;
    __threadfence_system();
    while (!flags[1])
        continue;
}

__global__ void stray(int *nowhere)
{
    *nowhere = 1;
}

static hsa_agent_t owner_of(void *buffer)
{
    hsa_amd_pointer_info_t info = {};
    info.size = sizeof info;
    hsa_amd_pointer_info(buffer, &info, nullptr, nullptr, nullptr);
    return info.agentOwner;
}

// HIP would copy between GPUs with a kernel.
static void copy_by_engine(void *to, void *from, size_t size)
{
    hsa_signal_t done;
    if (hsa_signal_create(1, 0, nullptr, &done) ||
        hsa_amd_memory_async_copy(to, owner_of(to), from, owner_of(from), size, 0, nullptr, done))
        std::abort();
    while (hsa_signal_load_scacquire(done))
        usleep(1000);
    hsa_signal_destroy(done);
}

static void copy()
{
    constexpr size_t size = 24 << 20;
    void *host, *device[2];
    HIP_CHECK(hipHostMalloc(&host, size));
    for (int gpu : {1, 0}) {
        HIP_CHECK(hipSetDevice(gpu));
        HIP_CHECK(hipMalloc(&device[gpu], size));
    }
    HIP_CHECK(hipMemcpy(device[0], host, size, hipMemcpyHostToDevice));
    HIP_CHECK(hipDeviceEnablePeerAccess(1, 0));
    copy_by_engine(device[1], device[0], size / 2);
    HIP_CHECK(hipMemcpy(host, device[0], size / 4, hipMemcpyDeviceToHost));
    void *large;
    HIP_CHECK(hipMalloc(&large, 3ULL << 30));
    HIP_CHECK(hipFree(large));
}

static void die_in_a_kernel()
{
    volatile int *flags;
    HIP_CHECK(hipHostMalloc((void **)&flags, 2 * sizeof *flags));
    flags[0] = flags[1] = 0;
    endless<<<1, 1>>>(flags);
    while (!flags[0])
        usleep(1000);
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    std::string name = argc > 1 ? argv[1] : "";
    int count = argc > 2 ? std::atoi(argv[2]) : 1;
    brief<int><<<dim3(3, 2), dim3(16, 4), 256>>>();
    if (name == "mix")
        known_mix<<<4, 64>>>(count);
    if (name == "wide_mix")
        known_mix<<<count, 64>>>(100);
    for (int i = 0; name == "launches" && i < count; i++)
        brief<char><<<1, 1>>>();
    if (name == "markup")
        markup<<<1, 1>>>();
    if (name == "copies")
        copy();
    if (name == "killed")
        die_in_a_kernel();
    if (name == "fault")
        stray<<<1, 1>>>(reinterpret_cast<int *>(0x1000));
    HIP_CHECK(hipGetLastError());
    HIP_CHECK(hipDeviceSynchronize());
}
