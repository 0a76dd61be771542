// Code that looks wrong to a checker and is not, and races that a coarse shadow could miss.
// hipcc: --offload-arch=gfx950 --offload-arch=gfx90a
#include "cases.h"
#include "device_array.h"

// The atomic becomes a load and a compare-and-swap of the whole dword, half of which is past the end.
__global__ void add_to_half(unsigned short *halves, int index)
{
    __hip_atomic_fetch_add(&halves[index], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

CASE(atomic_on_the_last_half)
{
    unsigned short *halves, last;
    HIP_CHECK(hipMalloc(&halves, 3 * sizeof *halves));
    HIP_CHECK(hipMemset(halves, 0, 3 * sizeof *halves));
    add_to_half<<<2, 64>>>(halves, 2);
    HIP_CHECK(hipMemcpy(&last, halves + 2, sizeof last, hipMemcpyDeviceToHost));
    EXPECT_EQUAL(last, 128);
    HIP_CHECK(hipFree(halves));
}

__global__ void pass_on_by_volatile_flag(volatile float *turn, float *total)
{
    while (*turn < blockIdx.x)
        continue;
    __threadfence();
    total[threadIdx.x] += 1;
    __threadfence();
    *turn = blockIdx.x + 1;
}

CASE(flag_of_volatile_accesses_and_fences)
{
    DeviceArray turn(1), total(1);
    pass_on_by_volatile_flag<<<8, 1>>>(turn.data, total.data);
    EXPECT_EQUAL(total.download()[0], 8);
}

__global__ void clear_by_reading_beyond_lds(float *values)
{
    float zero;
    asm volatile("ds_read_b32 %0, %1\n s_waitcnt lgkmcnt(0)" : "=v"(zero) : "v"(0xf00000));
    values[threadIdx.x] = zero + 1;
}

CASE(zeros_from_beyond_lds)
{
    DeviceArray values(64);
    clear_by_reading_beyond_lds<<<1, 64>>>(values.data);
    EXPECT_EQUAL(values.download()[63], 1);
}

__global__ void reverse_behind_a_counter(float *values)
{
    __shared__ float tile[256];
    __shared__ unsigned arrived;
    if (threadIdx.x == 0)
        arrived = 0;
    __syncthreads();
    tile[threadIdx.x] = threadIdx.x;
    __hip_atomic_fetch_add(&arrived, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    while (__hip_atomic_load(&arrived, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) < blockDim.x)
        continue;
    values[threadIdx.x] = tile[255 - threadIdx.x];
}

CASE(barrier_made_of_a_counter)
{
    DeviceArray values(256);
    reverse_behind_a_counter<<<2, 256>>>(values.data);
    EXPECT_EQUAL(values.download()[0], 255);
}

// The workgroups begin each round together, so that their stores overlap in time.
__global__ void number_rounds(float *values, float *arrivals, int rounds)
{
    for (int round = 1; round <= rounds; round++) {
        atomicAdd(arrivals, 1);
        while (__hip_atomic_load(arrivals, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) <
               round * gridDim.x * blockDim.x)
            continue;
        values[threadIdx.x * 1024] = round;
    }
}

CASE(workgroups_store_the_same_values)
{
    constexpr int rounds = 5000;
    DeviceArray values(64 * 1024), arrivals(1);
    number_rounds<<<2, 64>>>(values.data, arrivals.data, rounds);
    EXPECT_EQUAL(values.download()[0], rounds);
}

__global__ void greet()
{
    printf("workgroup %u\n", blockIdx.x);
}

CASE(device_printf)
{
    greet<<<8, 1>>>();
    HIP_CHECK(hipDeviceSynchronize());
}

// Neighbouring bytes belong to different waves, and then to different workgroups.
__global__ void interleave_bytes(char *bytes)
{
    __shared__ char tile[256];
    tile[threadIdx.x % 64 * 4 + threadIdx.x / 64] = 1;
    __syncthreads();
    bytes[threadIdx.x * 4 + blockIdx.x] = tile[threadIdx.x];
}

CASE(bytes_of_one_dword)
{
    DeviceArray dwords(256);
    interleave_bytes<<<4, 256>>>(reinterpret_cast<char *>(dwords.data));
    EXPECT_EQUAL(__builtin_bit_cast(int, dwords.download()[9]), 0x01010101);
}

// Only the first element of `tile` is written. As in PyTorch's embedding and mode, the others go into a
// condition that they cannot change: beside one that fails, or as a choice between values that agree in the
// bit that is used.
__global__ void decide_by_unwritten(float *values, unsigned other_choice)
{
    __shared__ unsigned tile[64];
    if (threadIdx.x == 0)
        tile[0] = 1;
    unsigned value = static_cast<volatile unsigned *>(tile)[threadIdx.x], choice;
    unsigned long long wanted;
    asm("s_nor_b64 %0, %1, %2"
        : "=s"(wanted)
        : "s"(__ballot(threadIdx.x > 0)), "s"(__ballot(value == 7))
        : "scc");
    if (__builtin_amdgcn_inverse_ballot_w64(wanted))
        values[0] = 1;
    asm("v_cndmask_b32 %0, 1, %1, %2" : "=v"(choice) : "v"(other_choice), "s"(__ballot(value == 7)));
    if (choice & 1)
        values[1 + threadIdx.x] = 1;
}

CASE(unwritten_values_that_decide_nothing)
{
    DeviceArray values(65);
    decide_by_unwritten<<<1, 64>>>(values.data, 3);
    EXPECT(values.download() == std::vector<float>(65, 1));
}

SCENARIO(unwritten_value_that_decides)
{
    DeviceArray values(65);
    decide_by_unwritten<<<1, 64>>>(values.data, 2);
    HIP_CHECK(hipDeviceSynchronize());
}

// Each workgroup writes whole lines, and one dword of its neighbour's is read.
__global__ void shift_in_place(float *values, int distance)
{
    int i = 64 + blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = values[i + distance] + 1;
}

static void shift(int distance)
{
    DeviceArray values(4 * 64);
    shift_in_place<<<2, 64>>>(values.data, distance);
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(read_before_a_neighbours_write)
{
    shift(1);
}

SCENARIO(read_after_a_neighbours_write)
{
    shift(-1);
}

SCENARIO(read_of_a_neighbours_whole_lines)
{
    shift(64);
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
