// What --check memory and the check of grids must see, or must let pass, beyond the mistakes of the examples.
// hipcc: -g --offload-arch=gfx950 -lhsa-runtime64
#include <hsa/hsa_ext_amd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

constexpr int threads = 256;
constexpr size_t bytes = threads * sizeof(int);

__global__ void put(int *to, int value)
{
    to[threadIdx.x] = value;
}

__global__ void increment(int *values)
{
    values[threadIdx.x]++;
}

static hipStream_t new_stream()
{
    hipStream_t stream;
    HIP_CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

// Every way to order a free after another stream's kernel, with blocks that are reused while work is queued.
SCENARIO(ordered_frees)
{
    hipMemPoolProps properties{};
    properties.allocType = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    hipMemPool_t pool;
    HIP_CHECK(hipMemPoolCreate(&pool, &properties));
    hipStream_t owner = new_stream(), user = new_stream(), between = new_stream(), blocking;
    HIP_CHECK(hipStreamCreate(&blocking));
    hipEvent_t event;
    HIP_CHECK(hipEventCreateWithFlags(&event, hipEventDisableTiming));
    auto order = [&](hipStream_t first, hipStream_t second) {
        HIP_CHECK(hipEventRecord(event, first));
        HIP_CHECK(hipStreamWaitEvent(second, event));
    };
    constexpr int rounds = 70;
    int *results;
    HIP_CHECK(hipHostMalloc(&results, rounds * sizeof(int)));
    for (int round = 0; round < rounds; round++) {
        int way = round % 7, *block;
        hipStream_t using_stream = way == 0 ? owner : way == 1 ? blocking : user;
        HIP_CHECK(round % 2 ? hipMallocAsync(&block, bytes, owner)
                            : hipMallocFromPoolAsync(reinterpret_cast<void **>(&block), bytes, pool, owner));
        order(owner, using_stream);
        put<<<1, threads, 0, using_stream>>>(block, round);
        HIP_CHECK(hipMemcpyAsync(results + round, block, sizeof(int), hipMemcpyDefault, using_stream));
        increment<<<1, threads, 0, using_stream>>>(block);
        if (way == 2)
            order(user, owner);
        if (way == 3)
            order(user, between), order(between, owner);
        if (way == 4 || way == 6)
            HIP_CHECK(hipStreamSynchronize(user));
        while (way == 5 && hipStreamQuery(user) == hipErrorNotReady)
            usleep(100);
        HIP_CHECK(way == 6 ? hipFree(block) : hipFreeAsync(block, way == 1 ? nullptr : owner));
    }
    HIP_CHECK(hipDeviceSynchronize());
    for (int round = 0; round < rounds; round++)
        EXPECT_EQUAL(results[round], round);
    HIP_CHECK(hipMemPoolDestroy(pool));
}

__global__ void put_and_tell(int *to, volatile int *step)
{
    while (*step == 0)
        continue;
    to[threadIdx.x] = 1;
    __threadfence_system();
    *step = 2;
}

// The verdict is the same whether the kernel runs before the free or after it.
static void free_beside_a_kernel(bool runs_first, bool is_async = true)
{
    hipStream_t owner = new_stream(), user = new_stream();
    int *block;
    volatile int *step;
    HIP_CHECK(hipHostMalloc(const_cast<int **>(&step), sizeof(int)));
    *step = runs_first;
    HIP_CHECK(hipMallocAsync(&block, bytes, owner));
    int *keeps_the_pool_mapped;
    HIP_CHECK(hipMallocAsync(&keeps_the_pool_mapped, 2 * bytes, owner));
    put_and_tell<<<1, 1, 0, user>>>(block, step);
    while (runs_first && *step != 2)
        usleep(100);
    HIP_CHECK(is_async ? hipFreeAsync(block, owner) : hipFree(block));
    HIP_CHECK(hipStreamSynchronize(owner));
    *step = 1;
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(kernel_before_free)
{
    free_beside_a_kernel(true);
}

SCENARIO(kernel_after_free)
{
    free_beside_a_kernel(false);
}

SCENARIO(kernel_before_plain_free)
{
    free_beside_a_kernel(true, false);
}

__global__ void raise_flag(uint32_t *flag)
{
    __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

__global__ void await_flag(uint32_t *flag)
{
    while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM))
        __builtin_amdgcn_s_sleep(1);
}

enum class Waiter {
    stream,
    kernel,
    host,
    host_at_once
};

// Only a flag lies between the user of a block and its free.
static void free_behind_a_flag(Waiter waiter, bool is_raised_first = false)
{
    static hipStream_t owner = new_stream(), user = new_stream();
    uint32_t *flag;
    HIP_CHECK(waiter >= Waiter::host ? hipHostMalloc(&flag, sizeof *flag) : hipMalloc(&flag, sizeof *flag));
    HIP_CHECK(hipMemset(flag, 0, sizeof *flag));
    int *block;
    HIP_CHECK(hipMallocAsync(&block, bytes, owner));
    HIP_CHECK(hipDeviceSynchronize());
    if (is_raised_first)
        raise_flag<<<1, 1, 0, user>>>(flag);
    put<<<1, threads, 0, user>>>(block, 1);
    if (waiter == Waiter::stream) {
        HIP_CHECK(hipStreamWriteValue32(user, flag, 1, 0));
        HIP_CHECK(hipStreamWaitValue32(owner, flag, 1, hipStreamWaitValueEq));
    } else if (!is_raised_first) {
        raise_flag<<<1, 1, 0, user>>>(flag);
    }
    if (waiter == Waiter::kernel)
        await_flag<<<1, 1, 0, owner>>>(flag);
    while (waiter >= Waiter::host && !__atomic_load_n(flag, __ATOMIC_ACQUIRE))
        usleep(100);
    HIP_CHECK(waiter == Waiter::host_at_once ? hipFree(block) : hipFreeAsync(block, owner));
    HIP_CHECK(hipStreamSynchronize(owner));
    HIP_CHECK(hipDeviceSynchronize());
    HIP_CHECK(waiter >= Waiter::host ? hipHostFree(flag) : hipFree(flag));
}

SCENARIO(frees_ordered_by_flags)
{
    for (Waiter waiter : {Waiter::stream, Waiter::kernel, Waiter::host, Waiter::host_at_once})
        free_behind_a_flag(waiter);
}

SCENARIO(flag_before_kernel)
{
    int *keeps_the_pool_mapped;
    HIP_CHECK(hipMallocAsync(&keeps_the_pool_mapped, 2 * bytes, nullptr));
    free_behind_a_flag(Waiter::kernel, true);
}

SCENARIO(allocation_node)
{
    hipGraph_t graph;
    hipGraphNode_t node;
    hipGraphExec_t executable;
    hipMemAllocNodeParams parameters{};
    parameters.poolProps.allocType = hipMemAllocationTypePinned;
    parameters.poolProps.location.type = hipMemLocationTypeDevice;
    parameters.bytesize = bytes;
    HIP_CHECK(hipGraphCreate(&graph, 0));
    HIP_CHECK(hipGraphAddMemAllocNode(&node, graph, nullptr, 0, &parameters));
    HIP_CHECK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    HIP_CHECK(hipGraphLaunch(executable, nullptr));
    increment<<<1, threads>>>(static_cast<int *>(parameters.dptr));
    put<<<1, threads + 1>>>(static_cast<int *>(parameters.dptr), 1);
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(freed_by_a_graph)
{
    hipStream_t stream = new_stream();
    hipGraph_t graph;
    hipGraphExec_t executable;
    int *temporary;
    HIP_CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    HIP_CHECK(hipMallocAsync(&temporary, bytes, stream));
    HIP_CHECK(hipFreeAsync(temporary, stream));
    HIP_CHECK(hipStreamEndCapture(stream, &graph));
    HIP_CHECK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    HIP_CHECK(hipGraphLaunch(executable, stream));
    put<<<1, threads, 0, stream>>>(temporary, 1);
    HIP_CHECK(hipDeviceSynchronize());
}

SCENARIO(pinned_memory_freed)
{
    int *pinned;
    HIP_CHECK(hipHostMalloc(&pinned, bytes));
    put<<<1, threads>>>(pinned, 1);
    HIP_CHECK(hipHostFree(pinned));
    increment<<<1, 1>>>(pinned);
    HIP_CHECK(hipDeviceSynchronize());
}

// The child opens the parent's second buffer, which shares a block of ROCr's with the first.
static void use_a_peers_buffer(int written, int used)
{
    int handles[2];
    hipIpcMemHandle_t handle;
    EXPECT(pipe(handles) == 0);
    if (pid_t child = fork()) {
        int *other, *shared, status;
        HIP_CHECK(hipMalloc(&other, 100));
        HIP_CHECK(hipMalloc(&shared, bytes));
        HIP_CHECK(hipMemset(shared, 0, written * sizeof(int)));
        HIP_CHECK(hipDeviceSynchronize());
        HIP_CHECK(hipIpcGetMemHandle(&handle, shared));
        EXPECT(write(handles[1], &handle, sizeof handle) == sizeof handle);
        EXPECT(waitpid(child, &status, 0) == child && status == 0);
        HIP_CHECK(hipFree(shared));
        HIP_CHECK(hipFree(other));
        return;
    }
    void *peers;
    EXPECT(read(handles[0], &handle, sizeof handle) == sizeof handle);
    HIP_CHECK(hipIpcOpenMemHandle(&peers, handle, hipIpcMemLazyEnablePeerAccess));
    increment<<<1, used>>>(static_cast<int *>(peers));
    HIP_CHECK(hipDeviceSynchronize());
    HIP_CHECK(hipIpcCloseMemHandle(peers));
    std::exit(0);
}

SCENARIO(peer_within_bounds)
{
    use_a_peers_buffer(threads, threads);
}

SCENARIO(peer_overrun)
{
    use_a_peers_buffer(threads, threads + 1);
}

SCENARIO(peer_unwritten)
{
    use_a_peers_buffer(threads - 1, threads);
}

// Below HIP, as RCCL's proxies and UCX copy, nothing checks the size.
SCENARIO(sdma_overrun)
{
    void *device, *host;
    HIP_CHECK(hipMalloc(&device, bytes));
    HIP_CHECK(hipHostMalloc(&host, 2 * bytes));
    hsa_amd_pointer_info_t to{}, from{};
    to.size = from.size = sizeof to;
    hsa_signal_t done;
    EXPECT(!hsa_amd_pointer_info(device, &to, nullptr, nullptr, nullptr));
    EXPECT(!hsa_amd_pointer_info(host, &from, nullptr, nullptr, nullptr));
    for (size_t size : {bytes, bytes + 1}) {
        EXPECT(!hsa_signal_create(1, 0, nullptr, &done));
        EXPECT(
            !hsa_amd_memory_async_copy(device, to.agentOwner, host, from.agentOwner, size, 0, nullptr, done));
        hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
    }
    HIP_CHECK(hipFree(device));
}

// Each call fits exactly, and is then made one element too long.
SCENARIO(copies_and_fills)
{
    char *small, *large;
    HIP_CHECK(hipMalloc(&small, 1000));
    HIP_CHECK(hipMalloc(&large, 2000));
    for (size_t more : {0, 1}) {
        EXPECT_EQUAL(hipMemcpyAsync(large, small + 1, 999 + more, hipMemcpyDefault) != hipSuccess, more);
        (void)hipMemcpyPeer(small, 0, large, 0, 1000 + more);
        (void)hipMemcpy2D(small, 110, large, 200, 10 + more, 10, hipMemcpyDefault);
        (void)hipMemsetD16(small, 0, 500 + more);
        (void)hipMemsetD32Async(small, 0, 250 + more);
        (void)hipMemset2D(small, 110, 0, 10 + more, 10);
        (void)hipGetLastError();
        std::fputs(more ? "" : "all have fitted\n", stderr);
    }
    HIP_CHECK(hipFree(small));
    HIP_CHECK(hipFree(large));
}

template <bool InLds> __global__ void mirror(int *staging, int *results)
{
    __shared__ int tile[threads];
    int *shared = InLds ? tile : staging, i = blockIdx.x * blockDim.x + threadIdx.x;
    shared[i] = i;
    results[i] = shared[gridDim.x * blockDim.x - 1 - i];
}

// Its write is after a barrier, so no barrier would help.
__global__ void read_then_write(int *results)
{
    __shared__ int tile[threads];
    results[threadIdx.x] = const_cast<volatile int *>(tile)[threads - 1 - threadIdx.x];
    __syncthreads();
    const_cast<volatile int *>(tile)[threadIdx.x] = 1;
}

__global__ void follow(int **pointer)
{
    **pointer = 1;
}

// The flag is never set.
__global__ void increment_and_wait(int *values, volatile int *flag)
{
    atomicAdd(values, 1);
    while (!*flag)
        continue;
}

static void with_new_memory(void (*launch)(int *, int *))
{
    int *staging, *results;
    HIP_CHECK(hipMalloc(&staging, bytes));
    HIP_CHECK(hipMalloc(&results, bytes));
    HIP_CHECK(hipMemset(results, 0, bytes));
    launch(staging, results);
    HIP_CHECK(hipFree(staging));
    HIP_CHECK(hipFree(results));
}

SCENARIO(lds_without_barrier)
{
    with_new_memory([](int *staging, int *results) { mirror<true><<<1, threads>>>(staging, results); });
}

SCENARIO(global_without_barrier)
{
    with_new_memory([](int *staging, int *results) { mirror<false><<<1, threads>>>(staging, results); });
}

SCENARIO(across_workgroups)
{
    with_new_memory([](int *staging, int *results) { mirror<false><<<4, threads / 4>>>(staging, results); });
}

__global__ void put_when_told(int *to, volatile int *flag)
{
    while (!*flag)
        continue;
    to[threadIdx.x] = 1;
}

__global__ void double_into(int *to, const int *from)
{
    to[threadIdx.x] = 2 * from[threadIdx.x];
}

// The reader has ended before the writer, which was launched first, gets to its store.
SCENARIO(across_streams)
{
    with_new_memory([](int *staging, int *results) {
        hipStream_t writer = new_stream(), reader = new_stream();
        volatile int *flag;
        HIP_CHECK(hipHostMalloc(const_cast<int **>(&flag), sizeof(int)));
        *flag = 0;
        put_when_told<<<1, threads, 0, writer>>>(staging, flag);
        double_into<<<1, threads, 0, reader>>>(results, staging);
        HIP_CHECK(hipStreamSynchronize(reader));
        *flag = 1;
    });
}

// An older kernel is still running, but the one that writes has waited for the reader.
SCENARIO(written_by_a_later_kernel)
{
    with_new_memory([](int *staging, int *results) {
        hipStream_t older = new_stream(), stream = new_stream();
        int *flag;
        HIP_CHECK(hipHostMalloc(&flag, 2 * sizeof(int)));
        *flag = 0;
        put_when_told<<<1, 1, 0, older>>>(flag + 1, flag);
        double_into<<<1, threads, 0, stream>>>(results, staging);
        put<<<1, threads, 0, stream>>>(staging, 1);
        HIP_CHECK(hipStreamSynchronize(stream));
        *flag = 1;
    });
}

SCENARIO(written_after_a_barrier)
{
    with_new_memory([](int *, int *results) { read_then_write<<<1, threads>>>(results); });
}

SCENARIO(written_by_the_reader)
{
    with_new_memory([](int *staging, int *) { increment<<<1, threads>>>(staging); });
}

SCENARIO(unwritten_pointer)
{
    with_new_memory([](int *staging, int *) { follow<<<1, 1>>>(reinterpret_cast<int **>(staging)); });
}

SCENARIO(unwritten_before_a_hang)
{
    with_new_memory([](int *staging, int *results) { increment_and_wait<<<1, 1>>>(staging, results); });
}

// 2^24 + 1 workgroups of 256 are 256 work-items more than 32 bits can count.
SCENARIO(grids_that_wrap)
{
    int *values, value = 1;
    void *arguments[] = {&values, &value}, *kernel = reinterpret_cast<void *>(put);
    hipFunction_t function;
    hipGraph_t graph;
    hipGraphNode_t node;
    HIP_CHECK(hipMalloc(&values, bytes));
    HIP_CHECK(hipGetFuncBySymbol(&function, kernel));
    HIP_CHECK(hipGraphCreate(&graph, 0));
    unsigned groups = (1 << 24) + 1;
    hipLaunchConfig_t configuration{dim3(groups), dim3(threads), 0, nullptr, nullptr, 0};
    hipKernelNodeParams parameters{dim3(1, threads), nullptr, kernel, dim3(1, groups), arguments, 0};
    (void)hipModuleLaunchKernel(function, 1, 1, groups, 1, 1, threads, 0, nullptr, arguments, nullptr);
    (void)hipLaunchKernelExC(&configuration, kernel, arguments);
    (void)hipGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
    parameters.gridDim.y = (1 << 24) - 1;
    (void)hipGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
    HIP_CHECK(hipFree(values));
}

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
