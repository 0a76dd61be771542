// The mechanisms under rocSHMEM and RCCL's GPU-initiated networking, each used from inside a kernel and
// checked. One process for each GPU of a node.
//
// hipcc: --offload-arch=gfx950 --offload-arch=gfx942 -lhsa-runtime64

#include "copy_engine.h"
#include "proxy.h"

constexpr unsigned THREADS = 256;
constexpr unsigned MESSAGES = 100, MESSAGE_WORDS = 300;

enum Mechanism {
    PUT,
    GET,
    COPY_ENGINE,
    PROXY,
    MECHANISMS
};

// At the start of every heap.
struct Control {
    Barrier barrier;
    uint64_t arrived[MECHANISMS];
    uint64_t tickets, ticket_sum, lock, guarded;
    uint64_t wrong;
};

// At the end of every heap.
struct Messages {
    unsigned outgoing[MESSAGES][MESSAGE_WORDS];
    unsigned incoming[MECHANISMS][MESSAGES][MESSAGE_WORDS];
};

struct Shared {
    Heap heap;
    Control *control;
    Messages *messages;
};

__device__ unsigned word_of(int rank, unsigned message, unsigned index)
{
    return (rank * MESSAGES + message + 1) * 2654435761u + index;
}

__device__ void expect(const Shared &shared, bool condition)
{
    if (!condition)
        for (int peer = 0; peer < shared.heap.ranks; peer++)
            fetch_add(shared.heap.on(peer, &shared.control->wrong), 1);
}

// Messages go round the ring of ranks.
__device__ void check_message(const Shared &shared, Mechanism mechanism, unsigned message)
{
    const unsigned *words = shared.messages->incoming[mechanism][message];
    for (unsigned i = threadIdx.x; i < MESSAGE_WORDS; i += THREADS)
        expect(shared, words[i] == word_of(shared.heap.previous(), message, i));
}

// Checks each message as soon as its signal says that it has come.
__device__ void receive(const Shared &shared, Mechanism mechanism)
{
    for (unsigned message = 0; message < MESSAGES; message++) {
        wait_until(&shared.control->arrived[mechanism], message + 1);
        check_message(shared, mechanism, message);
    }
}

__global__ void write_messages(Shared shared)
{
    for (unsigned i = threadIdx.x; i < MESSAGE_WORDS; i += THREADS)
        shared.messages->outgoing[blockIdx.x][i] = word_of(shared.heap.rank, blockIdx.x, i);
}

__global__ void meet(Shared shared)
{
    barrier_all(shared.heap, &shared.control->barrier);
}

// Block 0 receives while block 1 sends.
__global__ void put_with_signal(Shared shared)
{
    const Heap &heap = shared.heap;
    if (blockIdx.x == 0)
        return receive(shared, PUT);
    for (unsigned message = 0; message < MESSAGES; message++) {
        copy_words(heap.on(heap.next(), shared.messages->incoming[PUT][message]),
                   shared.messages->outgoing[message], MESSAGE_WORDS);
        notify(heap.on(heap.next(), &shared.control->arrived[PUT]));
    }
}

__global__ void get(Shared shared)
{
    const Heap &heap = shared.heap;
    copy_words(shared.messages->incoming[GET][blockIdx.x],
               heap.on(heap.previous(), shared.messages->outgoing[blockIdx.x]), MESSAGE_WORDS);
    check_message(shared, GET, blockIdx.x);
}

// Every thread draws a ticket from rank 0, and each rank takes rank 0's lock to raise a plain counter.
__global__ void use_atomics(Shared shared)
{
    Control *root = shared.heap.on(0, shared.control);
    fetch_add(&root->ticket_sum, fetch_add(&root->tickets, 1));
    for (unsigned turn = 0; threadIdx.x == 0 && turn < MESSAGES; turn++) {
        for (uint64_t free = 0; !__hip_atomic_compare_exchange_strong(
                 &root->lock, &free, 1, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);)
            free = 0;
        root->guarded++;
        store_release(&root->lock, 0);
    }

    barrier_all(shared.heap, &shared.control->barrier);
    uint64_t tickets = uint64_t{THREADS} * shared.heap.ranks;
    expect(shared, root->tickets == tickets && root->ticket_sum == tickets * (tickets - 1) / 2);
    expect(shared, root->guarded == uint64_t{MESSAGES} * shared.heap.ranks);
}

// Like put_with_signal, but one thread hands the work to something else.
template <typename Courier> __global__ void put_through(Shared shared, Mechanism mechanism, Courier *courier)
{
    const Heap &heap = shared.heap;
    if (blockIdx.x == 0)
        return receive(shared, mechanism);
    for (unsigned message = 0; threadIdx.x == 0 && message < MESSAGES; message++)
        courier->copy_and_notify(heap.on(heap.next(), shared.messages->incoming[mechanism][message]),
                                 shared.messages->outgoing[message], MESSAGE_WORDS * sizeof(unsigned),
                                 heap.on(heap.next(), &shared.control->arrived[mechanism]));
}

template <typename T> static T *pinned(const T &value)
{
    T *copy;
    HIP_CHECK(hipHostMalloc(&copy, sizeof value, hipHostMallocCoherent));
    *copy = value;
    return copy;
}

// Waits for all ranks to finish a step, and ends the program if any saw something wrong.
static void conclude(const Shared &shared, const char *step)
{
    meet<<<1, THREADS>>>(shared);
    HIP_CHECK(hipGetLastError());
    uint64_t wrong;
    HIP_CHECK(hipMemcpy(&wrong, &shared.control->wrong, sizeof wrong, hipMemcpyDeviceToHost));
    if (wrong != 0)
        die(step, "gave wrong values");
    if (shared.heap.rank == 0)
        std::printf("%s: ok\n", step);
}

int main()
{
    Rank rank = rank_from_environment();
    select_gpu(rank);
    Heap heap = open_heap(rank, sizeof(Control));
    char *own = heap.base[heap.rank];
    Shared shared = {heap, reinterpret_cast<Control *>(own),
                     reinterpret_cast<Messages *>(own + Heap::SIZE) - 1};

    write_messages<<<MESSAGES, THREADS>>>(shared);
    conclude(shared, "symmetric heap and barrier");

    put_with_signal<<<2, THREADS>>>(shared);
    conclude(shared, "put with signal");

    get<<<MESSAGES, THREADS>>>(shared);
    conclude(shared, "get");

    use_atomics<<<1, THREADS>>>(shared);
    conclude(shared, "system-scope atomics");

    put_through<<<2, THREADS>>>(shared, COPY_ENGINE, pinned(Driver(own).create_copy_engine()));
    conclude(shared, "SDMA queue rung by a kernel");

    int gpu;
    HIP_CHECK(hipGetDevice(&gpu));
    ProxyQueue *queue = pinned(ProxyQueue{});
    std::thread proxy(&ProxyQueue::serve, queue, gpu, MESSAGES);
    put_through<<<2, THREADS>>>(shared, PROXY, queue);
    proxy.join();
    conclude(shared, "queue served by a host thread");

    if (rank.index == 0)
        std::puts("gpu_initiated_ok");
}
