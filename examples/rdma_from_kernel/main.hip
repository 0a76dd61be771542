// A kernel on each of two nodes writes to the other's GPU memory through its NIC, as rocSHMEM's GDA back end
// does. The hosts only make the connection.
//
//   morgana run --sdk --num-nodes 2 --nics-per-node 1 -- build/examples/rdma_from_kernel [MISTAKE]
//
// MISTAKE is `overrun`, which writes past the peer's region, or `no-doorbell`, which hangs. `--check race`
// finds two more: `no-fence` posts without a release, and `late-wait` reads the inbox before it waits.
//
// hipcc: -libverbs -lmlx5
#include "rendezvous.h"
#include "send_queue.h"

constexpr int ROUNDS = 20, WORDS = 4096, THREADS = 256;

enum class Mistake {
    none,
    overrun,
    no_doorbell,
    no_fence,
    late_wait
};

// A rank may be one round ahead of its peer, so rounds take turns with two inboxes.
struct Mailbox {
    uint64_t arrivals, old_value;
    uint32_t outbox[WORDS];
    uint32_t inbox[2][WORDS];
};

struct Result {
    int syndrome;
    unsigned wrong_words;
};

__device__ static uint32_t word_from(int rank, int round, int index)
{
    return (rank * ROUNDS + round) * WORDS + index;
}

__device__ static Keyed at(Keyed mailbox, size_t offset)
{
    return {mailbox.address + offset, mailbox.key};
}

__device__ static int send_outbox(SendQueue &queue, Keyed own, Keyed peer, int round, Mistake mistake)
{
    size_t inbox = offsetof(Mailbox, inbox) + round % 2 * sizeof(Mailbox::outbox);
    queue.write(at(peer, inbox + (mistake == Mistake::overrun ? 8 : 0)), at(own, offsetof(Mailbox, outbox)),
                sizeof(Mailbox::outbox));
    queue.fetch_and_add(at(peer, offsetof(Mailbox, arrivals)), 1, at(own, offsetof(Mailbox, old_value)));
    int order = mistake == Mistake::no_fence ? __ATOMIC_RELAXED : __ATOMIC_RELEASE;
    queue.update_record(order);
    if (mistake != Mistake::no_doorbell)
        queue.ring_doorbell(order);
    return queue.wait_for_completion();
}

__device__ static void wait_for_message(Mailbox *mailbox, uint64_t round)
{
    while (__hip_atomic_load(&mailbox->arrivals, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) <= round) {
    }
}

__global__ void exchange(SendQueue queue, Mailbox *mailbox, Keyed own, Keyed peer, int rank, Mistake mistake,
                         Result *result)
{
    __shared__ int syndrome;
    unsigned wrong_words = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = threadIdx.x; i < WORDS; i += THREADS)
            mailbox->outbox[i] = word_from(rank, round, i);
        if (mistake != Mistake::no_fence)
            __threadfence_system();
        __syncthreads();
        if (threadIdx.x == 0) {
            result->syndrome = syndrome = send_outbox(queue, own, peer, round, mistake);
            if (!syndrome && mistake != Mistake::late_wait)
                wait_for_message(mailbox, round);
        }
        __syncthreads();
        if (syndrome)
            return;
        for (int i = threadIdx.x; i < WORDS; i += THREADS)
            wrong_words += mailbox->inbox[round % 2][i] != word_from(1 - rank, round, i);
        if (threadIdx.x == 0 && mistake == Mistake::late_wait)
            wait_for_message(mailbox, round);
    }
    atomicAdd(&result->wrong_words, wrong_words);
}

template <typename T> static T swap_with_peer(int connection, const T &own)
{
    send_whole(connection, own);
    return receive_whole<T>(connection);
}

static Mistake parse_mistake(int argc, char **argv)
{
    const std::string names[] = {"", "overrun", "no-doorbell", "no-fence", "late-wait"};
    for (size_t i = 0; i < std::size(names) && argc <= 2; i++)
        if (names[i] == (argc == 2 ? argv[1] : ""))
            return Mistake(i);
    die("usage", "rdma_from_kernel [overrun | no-doorbell | no-fence | late-wait]");
}

int main(int argc, char **argv)
{
    Mistake mistake = parse_mistake(argc, argv);
    Rank rank = rank_from_environment();
    if (rank.world_size != 2)
        die("rdma_from_kernel", "it needs two ranks");
    select_gpu(rank);

    // A NIC does not go through the GPU's caches, so a running kernel must not keep this memory in them.
    Mailbox *mailbox;
    HIP_CHECK(hipExtMallocWithFlags((void **)&mailbox, sizeof *mailbox, hipDeviceMallocUncached));
    HIP_CHECK(hipMemset(mailbox, 0, sizeof *mailbox));
    HIP_CHECK(hipDeviceSynchronize());

    ibv_context *nic = open_nic(0);
    ibv_pd *domain = VERBS_MADE(ibv_alloc_pd(nic));
    ibv_mr *region = VERBS_MADE(ibv_reg_mr(domain, mailbox, sizeof *mailbox, ALL_ACCESS));
    ibv_qp_init_attr wanted = {};
    wanted.send_cq = wanted.recv_cq = VERBS_MADE(ibv_create_cq(nic, 7, nullptr, nullptr, 0));
    wanted.cap.max_send_wr = 8;
    wanted.cap.max_send_sge = 1;
    wanted.qp_type = IBV_QPT_RC;
    ibv_qp *queue_pair = VERBS_MADE(ibv_create_qp(domain, &wanted));

    int connection = connect_ranks(rank)[0];
    connect_queue_pair(queue_pair,
                       attributes_for(swap_with_peer(connection, endpoint_of(nic, queue_pair->qp_num))));
    Keyed peer = swap_with_peer(connection, Keyed{uint64_t(mailbox), region->rkey});

    Result *result;
    HIP_CHECK(hipHostMalloc(&result, sizeof *result));
    *result = {};
    exchange<<<1, THREADS>>>(SendQueue(queue_pair), mailbox, {uint64_t(mailbox), region->lkey}, peer,
                             rank.index, mistake, result);
    HIP_CHECK(hipDeviceSynchronize());
    if (result->syndrome || result->wrong_words) {
        std::fprintf(stderr, "rank %d: syndrome 0x%x, and %u wrong words\n", rank.index, result->syndrome,
                     result->wrong_words);
        return EXIT_FAILURE;
    }
    std::printf("rank %d received %d messages of %d words\n", rank.index, ROUNDS, WORDS);

    VERBS_CHECK(ibv_dereg_mr(region));
    HIP_CHECK(hipFree(mailbox));
    HIP_CHECK(hipHostFree(result));
}
