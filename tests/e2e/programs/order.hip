// Ways to order accesses to memory, right and wrong, beyond the mistakes of the examples.
// hipcc: -gline-tables-only --offload-arch=gfx950
#include <hip/hip_cooperative_groups.h>

#include <string>

#include "cases.h"
#include "device_array.h"
#include "rendezvous.h"

constexpr int threads = 256, groups = 4, items = groups * threads;

template <typename T> static T *allocate(size_t count, unsigned flags = hipDeviceMallocDefault)
{
    T *pointer;
    HIP_CHECK(hipExtMallocWithFlags(reinterpret_cast<void **>(&pointer), count * sizeof(T), flags));
    HIP_CHECK(hipMemset(pointer, 0, count * sizeof(T)));
    HIP_CHECK(hipDeviceSynchronize());
    return pointer;
}

static hipStream_t new_stream()
{
    hipStream_t stream;
    HIP_CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

// Two ranks exchange values through each other's memory.

enum Flaw {
    NONE,
    NO_RELEASE,
    AGENT_RELEASE,
    NO_ACQUIRE,
    NO_BARRIER_BEFORE,
    NO_BARRIER_AFTER,
    NO_WAIT_FOR_READER,
};

template <Flaw flaw> __device__ void meet(int *own, int *peers, int round)
{
    if (flaw != NO_BARRIER_BEFORE)
        __syncthreads();
    if (threadIdx.x == 0) {
        if (flaw == AGENT_RELEASE)
            __threadfence();
        __hip_atomic_store(peers, round,
                           flaw == NO_RELEASE || flaw == AGENT_RELEASE ? __ATOMIC_RELAXED : __ATOMIC_RELEASE,
                           __HIP_MEMORY_SCOPE_SYSTEM);
        while (__hip_atomic_load(own, flaw == NO_ACQUIRE ? __ATOMIC_RELAXED : __ATOMIC_ACQUIRE,
                                 __HIP_MEMORY_SCOPE_SYSTEM) < round)
            continue;
    }
    if (flaw != NO_BARRIER_AFTER)
        __syncthreads();
}

struct Mailbox {
    int values[items], filled[groups], emptied[groups];
};

template <Flaw flaw> __global__ void exchange(Mailbox *own, Mailbox *peers, int *sums)
{
    int i = blockIdx.x * threads + threadIdx.x, sum = 0;
    for (int round = 1;; round++) {
        peers->values[i] = round;
        if (round == 3)
            break;
        meet<flaw>(&own->filled[blockIdx.x], &peers->filled[blockIdx.x], round);
        sum += own->values[i];
        if (flaw != NO_WAIT_FOR_READER)
            meet<NONE>(&own->emptied[blockIdx.x], &peers->emptied[blockIdx.x], round);
    }
    sums[i] = sum;
}

SCENARIO(ranks_exchange)
{
    Rank rank = rank_from_environment();
    select_gpu(rank);
    int connection = connect_ranks(rank)[0];
    auto kernels = {exchange<NONE>,
                    exchange<NO_RELEASE>,
                    exchange<AGENT_RELEASE>,
                    exchange<NO_ACQUIRE>,
                    exchange<NO_BARRIER_BEFORE>,
                    exchange<NO_BARRIER_AFTER>,
                    exchange<NO_WAIT_FOR_READER>};
    Mailbox *own = allocate<Mailbox>(kernels.size(), hipDeviceMallocFinegrained), *peers;
    int *sums = allocate<int>(items);
    hipIpcMemHandle_t handle;
    HIP_CHECK(hipIpcGetMemHandle(&handle, own));
    send_whole(connection, handle);
    HIP_CHECK(hipIpcOpenMemHandle(reinterpret_cast<void **>(&peers),
                                  receive_whole<hipIpcMemHandle_t>(connection),
                                  hipIpcMemLazyEnablePeerAccess));
    for (auto kernel : kernels)
        kernel<<<groups, threads>>>(own++, peers++, sums);
    HIP_CHECK(hipDeviceSynchronize());
    send_whole(connection, true);
    receive_whole<bool>(connection);
}

// Streams, copies and GPUs.

__global__ void produce(int *values, int value)
{
    values[blockIdx.x * threads + threadIdx.x] = value;
}

__global__ void consume(const int *values, int *copies)
{
    copies[blockIdx.x * threads + threadIdx.x] = values[blockIdx.x * threads + threadIdx.x];
}

constexpr int many = 1 << 18; // HIP gives a copy of so many to SDMA.

// The first has long ended when the second is submitted, but the host has not asked.
static void copy_in_and_out(bool has_events)
{
    int *values = allocate<int>(many), *copies = allocate<int>(many), *host;
    HIP_CHECK(hipHostMalloc(&host, 2 * many * sizeof(int)));
    hipStream_t in = new_stream(), work = new_stream(), out = new_stream();
    hipEvent_t event;
    HIP_CHECK(hipEventCreate(&event));
    auto order = [&](hipStream_t first, hipStream_t second) {
        usleep(100'000);
        if (has_events) {
            HIP_CHECK(hipEventRecord(event, first));
            HIP_CHECK(hipStreamWaitEvent(second, event));
        }
    };
    HIP_CHECK(hipMemcpyAsync(values, host, many * sizeof(int), hipMemcpyHostToDevice, in));
    order(in, work);
    consume<<<groups, threads, 0, work>>>(values, copies);
    order(work, out);
    HIP_CHECK(hipMemcpyAsync(host + many, copies, many * sizeof(int), hipMemcpyDeviceToHost, out));
    HIP_CHECK(hipDeviceSynchronize());
}

CASE(copies_with_events)
{
    copy_in_and_out(true);
}

SCENARIO(copies_without_events)
{
    copy_in_and_out(false);
}

// What counts is the memory, and not the address that a kernel knows it by.
SCENARIO(one_segment_at_two_addresses)
{
    constexpr size_t size = 2 << 20;
    hipMemAllocationProp properties{};
    properties.type = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t segment;
    HIP_CHECK(hipMemCreate(&segment, size, &properties, 0));
    void *views[2];
    for (void *&view : views) {
        HIP_CHECK(hipMemAddressReserve(&view, size, 0, nullptr, 0));
        HIP_CHECK(hipMemMap(view, size, 0, segment, 0));
        HIP_CHECK(hipMemSetAccess(view, size, &access, 1));
    }
    int *copies = allocate<int>(items);
    hipStream_t first = new_stream(), second = new_stream();
    HIP_CHECK(hipMemsetAsync(views[0], 1, items * sizeof(int), first));
    consume<<<groups, threads, 0, second>>>(static_cast<int *>(views[1]), copies);
}

__global__ void greet(int *theirs, int *own, bool writes_back)
{
    __builtin_nontemporal_store(7, theirs);
    if (writes_back)
        __threadfence_system();
    while (!__hip_atomic_load(own, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM))
        continue;
}

__global__ void count(int *counter, bool for_system)
{
    for_system ? atomicAdd_system(counter, 1) : atomicAdd(counter, 1);
}

static void between_gpus(bool is_right)
{
    int *words[2];
    for (int gpu : {1, 0}) {
        HIP_CHECK(hipSetDevice(gpu));
        HIP_CHECK(hipDeviceEnablePeerAccess(1 - gpu, 0));
        words[gpu] = allocate<int>(2, hipDeviceMallocFinegrained);
    }
    for (int gpu : {1, 0}) {
        HIP_CHECK(hipSetDevice(gpu));
        count<<<1, 1>>>(words[0] + 1, is_right);
        greet<<<1, 1>>>(words[1 - gpu], words[gpu], is_right);
    }
    for (int gpu : {1, 0}) {
        HIP_CHECK(hipSetDevice(gpu));
        HIP_CHECK(hipDeviceSynchronize());
    }
}

CASE(gpus_reach_each_other)
{
    between_gpus(true);
}

SCENARIO(gpus_stay_in_their_caches)
{
    between_gpus(false);
}

// Within a kernel.

// Coherent data needs no fence, but the flag must not overtake it.
template <bool waits> __global__ void send_coherently(int *message, int *flag, int *copies)
{
    if (blockIdx.x == 0) {
        __hip_atomic_store(&message[threadIdx.x], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
        asm volatile("s_waitcnt vmcnt(%0)" ::"n"(waits ? 0 : 1) : "memory");
        __hip_atomic_store(flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
        return;
    }
    while (!__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT))
        continue;
    asm volatile("" ::: "memory");
    copies[threadIdx.x] =
        __hip_atomic_load(&message[threadIdx.x], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

CASE(coherent_data_behind_a_wait)
{
    send_coherently<true><<<2, 64>>>(allocate<int>(64), allocate<int>(1), allocate<int>(64));
}

SCENARIO(coherent_data_without_a_wait)
{
    send_coherently<false><<<2, 64>>>(allocate<int>(64), allocate<int>(1), allocate<int>(64));
}

// An invalidation before the wait leaves no old line in the cache, unless a load puts it back.
template <bool peeks> __global__ void acquire_before_waiting(int *message, int *flags, int *copies)
{
    auto wait_for = [](int *flag) {
        while (!__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT))
            continue;
        asm volatile("" ::: "memory");
    };
    if (blockIdx.x == 0) {
        wait_for(&flags[0]);
        message[threadIdx.x] = 1;
    } else {
        __threadfence();
        copies[threadIdx.x] = peeks ? message[threadIdx.x] : 0;
    }
    __hip_atomic_store(&flags[1 - blockIdx.x], 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
    if (blockIdx.x == 1) {
        wait_for(&flags[1]);
        copies[threadIdx.x] += message[threadIdx.x];
    }
}

CASE(acquire_and_then_wait)
{
    acquire_before_waiting<false><<<2, 64>>>(allocate<int>(64), allocate<int>(2), allocate<int>(64));
}

SCENARIO(acquire_and_then_read_and_wait)
{
    acquire_before_waiting<true><<<2, 64>>>(allocate<int>(64), allocate<int>(2), allocate<int>(64));
}

// The atomic is at another address than any that the writer signals at.
__global__ void read_after_unrelated_atomic(int *values, int *counters, int *copies)
{
    if (blockIdx.x == 0)
        values[threadIdx.x] = 1;
    __threadfence();
    int ticket = atomicAdd(&counters[blockIdx.x], 1);
    __threadfence();
    if (blockIdx.x == 1)
        copies[ticket] = values[threadIdx.x];
}

SCENARIO(atomics_at_two_addresses)
{
    read_after_unrelated_atomic<<<2, 64>>>(allocate<int>(64), allocate<int>(2), allocate<int>(64));
}

__global__ void stream_through(int *values)
{
    int i = blockIdx.x * threads + threadIdx.x;
    __builtin_nontemporal_store(__builtin_nontemporal_load(&values[(i + threads) % items]) + 1, &values[i]);
}

SCENARIO(nontemporal_accesses)
{
    stream_through<<<groups, threads>>>(allocate<int>(items));
}

__global__ void reverse_in_volatile_lds(int *values)
{
    __shared__ int storage[threads];
    volatile int *tile = storage;
    asm volatile("" : "+v"(tile)); // So that the accesses are flat.
    tile[threadIdx.x] = threadIdx.x + 1;
    values[threadIdx.x] = tile[threads - 1 - threadIdx.x];
}

SCENARIO(volatile_lds)
{
    reverse_in_volatile_lds<<<1, threads>>>(allocate<int>(threads));
}

__global__ void add_under_lock(int *lock, int *totals)
{
    if (threadIdx.x == 0)
        while (atomicCAS(lock, 0, 1))
            __builtin_amdgcn_s_sleep(1);
    __syncthreads();
    __threadfence();
    totals[threadIdx.x] += blockIdx.x;
    __syncthreads();
    if (threadIdx.x == 0)
        __hip_atomic_store(lock, 0, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

CASE(lock)
{
    add_under_lock<<<32, threads>>>(allocate<int>(1), allocate<int>(threads));
}

// As in rocBLAS's trsv. The fences around the plain flag make it reach the poller.
__global__ void take_turns(int *turn, int *totals)
{
    int zero = 0;
    asm volatile("" : "+v"(zero)); // So that the flag is not read through the scalar cache.
    while (turn[zero] < int(blockIdx.x))
        __threadfence();
    __threadfence();
    totals[threadIdx.x]++;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0)
        turn[zero]++;
    __threadfence();
}

CASE(plain_flag_between_fences)
{
    take_turns<<<8, threads>>>(allocate<int>(1), allocate<int>(threads));
}

__global__ void rotate_across_grid(int *values)
{
    int i = blockIdx.x * threads + threadIdx.x;
    for (int round = 0; round < 3; round++) {
        int value = values[(i + threads) % items] + i;
        cooperative_groups::this_grid().sync();
        values[i] = value;
        cooperative_groups::this_grid().sync();
    }
}

CASE(grid_barrier)
{
    int *values = allocate<int>(items);
    void *arguments[] = {&values};
    HIP_CHECK(hipLaunchCooperativeKernel(rotate_across_grid, groups, threads, arguments, 0, nullptr));
    HIP_CHECK(hipDeviceSynchronize());
}

// Each atomic adds a record to the history, and five million are more than it holds.
__global__ void tally(int *bins, int *out)
{
    for (int i = 0; i < 5000; i++)
        atomicAdd(&bins[(blockIdx.x * threads + threadIdx.x + i * 7) % items], 1);
    if (blockIdx.x == 0)
        out[threadIdx.x] = 1;
}

SCENARIO(more_than_the_history_holds)
{
    int *values = allocate<int>(items), *bins = allocate<int>(items), *out = allocate<int>(items);
    hipStream_t first = new_stream(), second = new_stream();
    produce<<<groups, threads, 0, first>>>(values, 1);
    tally<<<groups, threads, 0, second>>>(bins, out);
    consume<<<groups, threads, 0, second>>>(values, bins);
    HIP_CHECK(hipDeviceSynchronize());
    stream_through<<<groups, threads>>>(values);
}

int main(int argc, char **argv)
{
    run_cases(argc, argv);
    HIP_CHECK(hipDeviceSynchronize());
}
