// What each cache can keep from a kernel under --weak-memory. A scenario prints how many values were stale,
// first without its fence and then with it.
// hipcc: --offload-arch=gfx950 --offload-arch=gfx90a --offload-arch=gfx1151 --offload-arch=gfx1201
#include "cases.h"

struct Words {
    alignas(256) int data;
    alignas(256) int flag;
    alignas(256) int answer;
    alignas(256) int stale;
};

enum Memory {
    COARSE = hipDeviceMallocDefault,
    FINE = hipDeviceMallocFinegrained,
    UNCACHED = hipDeviceMallocUncached,
};

static Words *allocate(Memory memory, int count = 1)
{
    Words *words;
    HIP_CHECK(hipExtMallocWithFlags(reinterpret_cast<void **>(&words), count * sizeof(Words), memory));
    HIP_CHECK(hipMemset(words, 0, count * sizeof(Words)));
    HIP_CHECK(hipDeviceSynchronize());
    return words;
}

static Words *allocate_on_host(unsigned flags)
{
    Words *words;
    HIP_CHECK(hipHostMalloc(&words, sizeof(Words), flags));
    *words = {};
    return words;
}

static int was_stale(const Words *words)
{
    Words copy;
    HIP_CHECK(hipMemcpy(&copy, words, sizeof copy, hipMemcpyDefault));
    return copy.stale;
}

__device__ static void set(int *flag)
{
    __hip_atomic_store(flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);
}

__device__ static void await(int *flag)
{
    while (!__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM))
        continue;
}

// A plain vector load, which the compiler can neither drop nor make scalar.
__device__ static int load(const int *word)
{
    int value;
    asm volatile("global_load_dword %0, %1, off\ns_waitcnt vmcnt(0)" : "=v"(value) : "v"(word) : "memory");
    return value;
}

__global__ void read_twice(Words *words, bool acquires)
{
    if (blockIdx.x == 0) {
        await(&words->answer);
        words->data = 1;
        __hip_atomic_store(&words->flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
        return;
    }
    load(&words->data);
    set(&words->answer);
    await(&words->flag);
    if (acquires)
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    else
#if defined(__GFX12__) // Its acquire for a workgroup already empties the only cache before L2.
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#endif
    words->stale = !load(&words->data);
}

SCENARIO(line_in_l1)
{
    for (bool fixed : {false, true}) {
        Words *words = allocate(COARSE);
        read_twice<<<2, 1>>>(words, fixed);
        std::printf("%d ", was_stale(words));
    }
}

__device__ static int load_scalar(const int *word)
{
    int value;
    asm volatile("s_load_dword %0, %1, 0\ns_waitcnt lgkmcnt(0)" : "=s"(value) : "s"(word) : "memory");
    return value;
}

__global__ void read_own_store_as_scalar(Words *words, bool invalidates)
{
    words->data = load_scalar(&words->data) + 1;
    __threadfence();
    if (invalidates)
        __builtin_amdgcn_s_dcache_inv();
    words->stale = !load_scalar(&words->data);
}

SCENARIO(line_in_the_scalar_cache)
{
    for (bool fixed : {false, true}) {
        Words *words = allocate(COARSE);
        read_own_store_as_scalar<<<1, 1>>>(words, fixed);
        std::printf("%d ", was_stale(words));
    }
}

__global__ void read_around_the_host(Words *words, Words *flags, bool of_system)
{
    load(&words->data);
    set(&flags->answer);
    await(&flags->flag);
    if (of_system)
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
    else
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    flags->stale = !load(&words->data);
}

SCENARIO(line_in_l2)
{
    for (bool fixed : {false, true}) {
        Words *words = allocate_on_host(hipHostMallocNonCoherent);
        Words *flags = allocate_on_host(hipHostMallocCoherent);
        read_around_the_host<<<1, 1>>>(words, flags, fixed);
        while (!__atomic_load_n(&flags->answer, __ATOMIC_ACQUIRE))
            continue;
        words->data = 1;
        __atomic_store_n(&flags->flag, 1, __ATOMIC_RELEASE);
        std::printf("%d ", was_stale(flags));
    }
}

__global__ void write_data(Words *words)
{
    words->data = 1;
}

SCENARIO(event_without_a_system_fence)
{
    for (unsigned flags : {hipEventDisableSystemFence, hipEventDefault}) {
        Words *words = allocate_on_host(hipHostMallocNonCoherent);
        hipEvent_t event;
        HIP_CHECK(hipEventCreateWithFlags(&event, flags));
        write_data<<<1, 1>>>(words);
        HIP_CHECK(hipEventRecord(event));
        HIP_CHECK(hipEventSynchronize(event));
        std::printf("%d ", !words->data);
    }
}

// In each pair of workgroups, one wave writes the data and its sibling the flag.
__global__ void signal_for_a_sibling(Words *pairs, bool releases)
{
    Words *words = &pairs[blockIdx.x / 2];
    if (blockIdx.x % 2 == 0) {
        if (threadIdx.x == 64)
            words->data = 1;
        __syncthreads();
        if (threadIdx.x == 0) {
            if (releases)
                __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
            set(&words->flag);
            await(&words->answer);
        }
        __syncthreads();
    } else if (threadIdx.x == 0) {
        await(&words->flag);
        words->stale = !load(&words->data);
        set(&words->answer);
    }
}

// Prints a digit for each pair.
SCENARIO(siblings_store_in_flight)
{
    constexpr int pairs = 64;
    for (bool fixed : {false, true}) {
        Words *words = allocate(UNCACHED, pairs);
        signal_for_a_sibling<<<2 * pairs, 128>>>(words, fixed);
        for (int pair = 0; pair < pairs; pair++)
            std::printf("%d", was_stale(words + pair));
        std::printf(" ");
    }
}

__global__ void greet(Words *mine, Words *theirs, bool releases)
{
    __builtin_nontemporal_store(1, &theirs->flag);
    if (releases)
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
    asm volatile("" ::: "memory");
    await(&mine->flag);
}

// The second round never ends.
SCENARIO(store_to_a_peer_stays_in_l2)
{
    for (bool fixed : {true, false}) {
        Words *words[2];
        for (int gpu : {0, 1}) {
            HIP_CHECK(hipSetDevice(gpu));
            if (fixed)
                HIP_CHECK(hipDeviceEnablePeerAccess(1 - gpu, 0));
            words[gpu] = allocate(FINE);
        }
        for (int gpu : {0, 1}) {
            HIP_CHECK(hipSetDevice(gpu));
            greet<<<1, 1>>>(words[gpu], words[1 - gpu], fixed);
        }
        HIP_CHECK(hipDeviceSynchronize());
        std::puts("greeted");
        std::fflush(stdout);
    }
}

struct Access {
    unsigned kind, from, to;
};

constexpr unsigned access_kinds = 6;

template <typename Word> __host__ __device__ static void add(char *bytes, Access access)
{
    Word word;
    __builtin_memcpy(&word, bytes + access.from, sizeof word);
    word += access.to;
    __builtin_memcpy(bytes + access.to, &word, sizeof word);
}

__host__ __device__ static void perform(char *bytes, Access access)
{
    auto *from = reinterpret_cast<unsigned *>(bytes) + access.from / 4;
    auto *to = reinterpret_cast<unsigned *>(bytes) + access.to / 4;
    switch (access.kind) {
    case 0:
        return add<unsigned char>(bytes, access);
    case 1:
        return add<unsigned short>(bytes, access);
    case 2:
        return add<unsigned __int128>(bytes, access);
    case 3:
        return __atomic_store_n(to, __atomic_load_n(from, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED);
    case 4:
        return __builtin_nontemporal_store(__builtin_nontemporal_load(from) + 1, to);
    default:
        *from ^= __atomic_fetch_add(to, access.from, __ATOMIC_RELAXED);
    }
}

__global__ void perform_all(char *bytes, unsigned size, const Access *accesses, int count)
{
    for (unsigned i = threadIdx.x; i < size; i++)
        bytes[i] = i;
    for (int i = threadIdx.x; i < count; i++)
        perform(bytes, accesses[i]);
}

// Accesses of every size, alignment and scope, to memory that only this kernel has written.
CASE(a_wave_sees_its_own_accesses_in_order)
{
    constexpr unsigned size = 1024, count = 4000;
    std::vector<char> expected(size), actual(size);
    for (unsigned i = 0; i < size; i++)
        expected[i] = i;
    srandom(1);
    Access *accesses;
    HIP_CHECK(hipHostMalloc(&accesses, count * sizeof(Access)));
    for (Access *access = accesses; access < accesses + count; access++) {
        *access = {unsigned(random() % access_kinds), unsigned(random() % (size - 16)),
                   unsigned(random() % (size - 16))};
        perform(expected.data(), *access);
    }
    for (Memory memory : {COARSE, FINE, UNCACHED}) {
        char *bytes;
        HIP_CHECK(hipExtMallocWithFlags(reinterpret_cast<void **>(&bytes), size, memory));
        perform_all<<<1, 1>>>(bytes, size, accesses, count);
        HIP_CHECK(hipMemcpy(actual.data(), bytes, size, hipMemcpyDeviceToHost));
        EXPECT(actual == expected);
        HIP_CHECK(hipFree(bytes));
    }
    HIP_CHECK(hipHostFree(accesses));
}

constexpr int far_apart = (1 << 20) / sizeof(int), far_lines = 64;

__global__ void overfill_a_set(int *words)
{
    words[threadIdx.x * far_apart] = threadIdx.x;
    __threadfence_block();
    __syncthreads();
    words[threadIdx.x * far_apart + 1] = load(&words[(far_lines - 1 - threadIdx.x) * far_apart]);
}

CASE(evicted_lines_keep_their_stores)
{
    int *words, pair[2];
    HIP_CHECK(hipMalloc(&words, far_lines * far_apart * sizeof(int)));
    overfill_a_set<<<1, far_lines>>>(words);
    for (int line = 0; line < far_lines; line++) {
        HIP_CHECK(hipMemcpy(pair, words + line * far_apart, sizeof pair, hipMemcpyDeviceToHost));
        EXPECT(pair[0] == line && pair[1] == far_lines - 1 - line);
    }
    HIP_CHECK(hipFree(words));
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
