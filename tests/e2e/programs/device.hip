// Kernels that go wrong, that wait for each other, and that store zeros.
// hipcc: --offload-arch=gfx950 --offload-arch=gfx90a --offload-arch=gfx1151 --offload-arch=gfx1201

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <thread>

#include "runtime/fixtures.h"

__global__ void store_at(int *where, unsigned block, unsigned thread)
{
    if (blockIdx.y == block && threadIdx.x == thread)
        *where = 1;
}

__global__ void load_from(const int *where, unsigned *result)
{
    *result = *where;
}

__global__ void call(void (*function)())
{
    function();
}

__global__ void run_illegal_instruction()
{
    asm volatile(".long 0xffffffff, 0xffffffff");
}

__global__ void trap_in_one_wave()
{
    if (blockIdx.x == 2 && threadIdx.x == 64)
        __builtin_trap();
}

static void announce_and_store(void *where)
{
    std::printf("address %p\n", where);
    std::fflush(stdout);
    store_at<<<dim3(1, 6), 256>>>(static_cast<int *>(where), 4, 2 * 64 + 5);
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(write_to_freed_memory)
{
    DeviceWords keeps_the_gpu_in_use;
    void *memory;
    HIP_CHECK(hipMalloc(&memory, 64 * MiB));
    store_at<<<1, 1>>>(static_cast<int *>(memory), 0, 0);
    HIP_CHECK(hipFree(memory));
    announce_and_store(static_cast<char *>(memory) + 32 * MiB);
}

SCENARIO(write_outside_the_address_space)
{
    announce_and_store(reinterpret_cast<void *>(0xdead00000000bee0));
}

SCENARIO(read_from_null)
{
    load_from<<<1, 1>>>(nullptr, DeviceWords());
}

SCENARIO(jump_to_nowhere)
{
    call<<<1, 1>>>(reinterpret_cast<void (*)()>(0x1000));
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(illegal_instruction)
{
    run_illegal_instruction<<<1, 1>>>();
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(trap)
{
    trap_in_one_wave<<<4, 128>>>();
    HIP_CHECK(hipDeviceSynchronize());
}

static void note_host_fault(int)
{
    static const char message[] = "the program's handler ran\n";
    _exit(write(STDOUT_FILENO, message, sizeof message - 1) > 0 ? 42 : 1);
}

// Host memory that is registered with the GPU and then taken away, with a handler installed meanwhile.
static int *lose_registered_page()
{
    void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    HIP_CHECK(hipHostRegister(page, 4096, hipHostRegisterDefault));
    store_at<<<1, 1>>>(static_cast<int *>(page), 0, 0);
    HIP_CHECK(hipDeviceSynchronize());
    EXPECT(signal(SIGSEGV, note_host_fault) == SIG_DFL);
    EXPECT(mprotect(page, 4096, PROT_NONE) == 0);
    return static_cast<int *>(page);
}

SCENARIO(gpu_writes_to_vanished_host_memory)
{
    announce_and_store(lose_registered_page());
}

SCENARIO(host_writes_to_vanished_host_memory)
{
    *static_cast<volatile int *>(lose_registered_page()) = 1;
}

__device__ unsigned load_shared_word(const unsigned *word)
{
    return __hip_atomic_load(word, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
}

__device__ void store_shared_word(unsigned *word, unsigned value)
{
    __hip_atomic_store(word, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

// Each block waits for its neighbour, with no s_sleep, and passes on one more than it got.
__global__ void relay(unsigned *batons, int step)
{
    unsigned from = blockIdx.x - step;
    unsigned baton = 0;
    while (from < gridDim.x && baton == 0)
        baton = load_shared_word(&batons[from]);
    store_shared_word(&batons[blockIdx.x], baton + 1);
}

// As a scan with decoupled look-back does. The grid is far larger than the GPU holds.
CASE(blocks_wait_for_earlier_blocks)
{
    constexpr unsigned blocks = 20000;
    DeviceWords batons(blocks);
    relay<<<blocks, 64>>>(batons, 1);
    EXPECT_EQUAL(word_at(batons + blocks - 1), blocks);
}

// As a Stream-K GEMM may, with a block for each CU.
CASE(blocks_wait_for_later_blocks)
{
    unsigned blocks = attribute(hipDeviceAttributeMultiprocessorCount);
    DeviceWords batons(blocks);
    relay<<<blocks, 64>>>(batons, -1);
    EXPECT_EQUAL(word_at(batons), blocks);
}

// There is no barrier between reading the first word and overwriting it, but there is a load from memory.
__global__ void reuse_lds_after_a_load(const unsigned *zeros, unsigned *sum)
{
    __shared__ unsigned words[256];
    if (threadIdx.x == 0)
        words[0] = 1;
    __syncthreads();
    unsigned shared = words[0];
    words[threadIdx.x] = zeros[threadIdx.x % 2 + shared / 2];
    __syncthreads();
    atomicAdd(sum, shared + words[255 - threadIdx.x]);
}

SCENARIO(waves_leave_a_barrier_together)
{
    DeviceWords zeros(2), sum;
    reuse_lds_after_a_load<<<1, 256>>>(zeros, sum);
    EXPECT_EQUAL(word_at(sum), 256);
}

__global__ void find_end_of_lds(unsigned *end)
{
    extern __shared__ volatile unsigned words[];
    unsigned count = 0;
    while (words[count] = 1, words[count] == 1)
        count++;
    *end = count * sizeof(unsigned);
}

SCENARIO(lds_comes_in_blocks)
{
    DeviceWords end;
    find_end_of_lds<<<1, 1, 4>>>(end);
    std::printf("%u bytes\n", word_at(end));
}

__global__ void subtract_with_dpp(unsigned *difference)
{
    unsigned result, lane = threadIdx.x;
    asm("s_nop 1\nv_subrev_u32_dpp %0, %1, %1 quad_perm:[1,0,3,2]" : "=v"(result) : "v"(lane));
    if (lane == 0)
        *difference = result;
}

SCENARIO(reversed_subtraction_with_dpp)
{
    DeviceWords difference;
    subtract_with_dpp<<<1, 4>>>(difference);
    EXPECT_EQUAL(word_at(difference), 1);
}

// The waves of a block take turns from the last to the first, through LDS alone.
__global__ void take_turns_in_lds(unsigned *order)
{
    __shared__ unsigned turns_taken;
    if (threadIdx.x == 0)
        turns_taken = 0;
    __syncthreads();
    unsigned turn = (blockDim.x - 1 - threadIdx.x) / warpSize;
    while (__hip_atomic_load(&turns_taken, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) < turn)
        continue;
    if (threadIdx.x % warpSize == 0) {
        *order = *order * 10 + threadIdx.x / warpSize;
        __hip_atomic_store(&turns_taken, turn + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    }
}

CASE(waves_wait_for_later_waves)
{
    DeviceWords order;
    take_turns_in_lds<<<1, 8 * attribute(hipDeviceAttributeWarpSize)>>>(order);
    EXPECT_EQUAL(word_at(order), 76543210);
}

// One thread polls and tells the rest, so the loop holds barriers and its registers keep changing.
__global__ void meet_with_barriers_in_the_loop(unsigned *arrived, unsigned *left)
{
    if (threadIdx.x == 0)
        atomicAdd(arrived, 1);
    unsigned polls = 1;
    while (!__syncthreads_or(threadIdx.x == 0 && load_shared_word(arrived) == gridDim.x))
        polls += polls != ~0u;
    atomicAdd(left, polls != 0);
}

CASE(wait_loop_may_hold_barriers)
{
    DeviceWords arrived, left;
    meet_with_barriers_in_the_loop<<<100, 256>>>(arrived, left);
    EXPECT_EQUAL(word_at(left), 100 * 256);
}

__global__ void count_under_lock(unsigned *lock, unsigned *count)
{
    for (unsigned i = 0; threadIdx.x % warpSize == 0 && i < 20; i++) {
        while (atomicCAS(lock, 0, 1) != 0)
            continue;
        __threadfence();
        ++*count;
        store_shared_word(lock, 0);
    }
}

CASE(waves_share_a_spin_lock)
{
    DeviceWords lock, count;
    count_under_lock<<<300, 4 * attribute(hipDeviceAttributeWarpSize)>>>(lock, count);
    EXPECT_EQUAL(word_at(count), 300 * 4 * 20);
}

__global__ void reread(const unsigned *word, unsigned times, unsigned *sum)
{
    for (unsigned i = 0; i < times; i++)
        *sum += *static_cast<const volatile unsigned *>(word);
}

CASE(loop_that_looks_like_a_wait_ends_by_itself)
{
    DeviceWords word, sum;
    append_digit<<<1, 1>>>(word, 3);
    reread<<<1, 1>>>(word, 100000, sum);
    EXPECT_EQUAL(word_at(sum), 300000);
}

// Every block is resident, with live private arrays, before any reads its own back.
__global__ void keep_scratch_across_a_meeting(unsigned *arrived, unsigned stride, unsigned *wrong)
{
    constexpr unsigned words = 67;
    volatile unsigned mine[words];
    for (unsigned i = 0; i < words; i++)
        mine[i * stride % words] = pattern(global_thread(), i);
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(arrived, 1);
    while (load_shared_word(arrived) < gridDim.x)
        __builtin_amdgcn_s_sleep(8);
    for (unsigned i = 0; i < words; i++)
        if (mine[i * stride % words] != pattern(global_thread(), i))
            atomicAdd(wrong, 1);
}

CASE(resident_waves_have_their_own_scratch)
{
    DeviceWords arrived, wrong;
    keep_scratch_across_a_meeting<<<100, 192>>>(arrived, 5, wrong);
    EXPECT_EQUAL(word_at(arrived), 100);
    EXPECT_EQUAL(word_at(wrong), 0);
}

__device__ __noinline__ unsigned sum_down_from(unsigned depth)
{
    volatile unsigned frame[8];
    frame[depth % 8] = depth;
    return depth ? sum_down_from(depth - 1) + frame[depth % 8] : 0;
}

__global__ void recurse(unsigned depth, unsigned *sum)
{
    atomicAdd(sum, sum_down_from(depth));
    __syncthreads();
}

static void recurse_under_limit(size_t bytes)
{
    DeviceWords sum;
    HIP_CHECK(hipDeviceSetLimit(hipLimitStackSize, bytes));
    recurse<<<1, 128>>>(100, sum);
    EXPECT_EQUAL(word_at(sum), 128 * 5050);
}

SCENARIO(recursion_outgrows_its_stack)
{
    recurse_under_limit(2048);
}

SCENARIO(recursion_fits_a_raised_limit)
{
    recurse_under_limit(16384);
}

__global__ void write_local_array(unsigned stride, unsigned *result)
{
    volatile unsigned words[64];
    words[threadIdx.x * stride] = 1;
    *result = words[0];
}

SCENARIO(one_lane_writes_far_past_a_local_array)
{
    write_local_array<<<1, 2>>>(1000, DeviceWords());
}

static size_t resident_shared_bytes()
{
    std::FILE *status = std::fopen("/proc/self/status", "r");
    size_t kilobytes = 0;
    for (char line[256]; std::fgets(line, sizeof line, status);)
        std::sscanf(line, "RssShmem: %zu", &kilobytes);
    std::fclose(status);
    EXPECT(kilobytes > 0);
    return kilobytes << 10;
}

SCENARIO(fill_with_zero_touches_few_pages)
{
    constexpr size_t words = 512 * MiB / sizeof(unsigned);
    size_t before = (DeviceWords(), resident_shared_bytes());
    DeviceWords zeros(words);
    EXPECT(resident_shared_bytes() < before + 8 * MiB);

    const size_t dirty[] = {0, 12345, words / 2 + 7, words - 1};
    for (size_t index : dirty)
        set_flag<<<1, 1>>>(zeros + index);
    HIP_CHECK(hipMemset(zeros, 0, words * sizeof(unsigned)));
    for (size_t index : dirty)
        EXPECT_EQUAL(word_at(zeros + index), 0);
    EXPECT(resident_shared_bytes() < before + 128 * MiB);
}

// A store of zero shows that the pages are untouched. Then one is written, in one of four ways, and cleared.
__global__ void clear_after_a_write(unsigned *words, unsigned way, unsigned *steps)
{
    unsigned *target = words + 4096 + threadIdx.x;
    auto in_order = [] { asm volatile("" ::: "memory"); };
    words[threadIdx.x] = 0;
    in_order();
    if (way == 0) {
        *target = 1;
    } else if (way == 1) {
        atomicAdd(target, 1);
    } else if (way == 2) {
        words[threadIdx.x ? 4096 + threadIdx.x : 0] = threadIdx.x;
    } else {
        __hip_atomic_store(&steps[0], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
        in_order();
        words[threadIdx.x] = 0;
        while (!__hip_atomic_load(&steps[1], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM))
            continue;
    }
    in_order();
    *target = 0;
}

SCENARIO(zero_replaces_what_was_written_before_it)
{
    for (unsigned way = 0; way < 4; way++) {
        DeviceWords words(4 * MiB);
        PinnedWords steps(2);
        Stream stream(hipStreamNonBlocking);
        clear_after_a_write<<<1, 64, 0, stream>>>(words, way, steps);
        if (way == 3) {
            while (!__atomic_load_n(steps.handle, __ATOMIC_ACQUIRE))
                usleep(100);
            fill_on_gpu(words + 4096, 64, 1);
            set_flag<<<1, 1>>>(steps + 1);
        }
        HIP_CHECK(hipDeviceSynchronize());
        EXPECT(download(words + 4096, 64) == std::vector<unsigned>(64));
    }
}

static long sleeps_of_this_thread()
{
    rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

SCENARIO(host_waits_for_a_kernel)
{
    Gate gate;
    gate.block(nullptr);
    std::thread opener([&gate] {
        for (int n = 0; n < 300; n++) // In pieces, of which a stall of the machine uses up only one.
            usleep(1000);
        gate.open();
    });
    long before = sleeps_of_this_thread();
    HIP_CHECK(hipDeviceSynchronize());
    std::printf("%ld sleeps\n", sleeps_of_this_thread() - before);
    opener.join();
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
