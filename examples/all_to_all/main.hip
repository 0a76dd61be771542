// All-to-all through RCCL at doubling sizes, with every word checked. One process for each GPU.
//
//   all_to_all [FIRST_BYTES [LAST_BYTES]]     what each rank sends in all: 128 bytes to 32 MiB by default
//
// hipcc: --offload-arch=gfx950 --offload-arch=gfx942 -lrccl

#include <chrono>

#include "rendezvous.h"

constexpr unsigned THREADS = 256;

__device__ unsigned word_for(unsigned sender, unsigned receiver, size_t count, size_t index)
{
    return ((sender * 1009 + receiver) * 2003 + count) * 2654435761u + index;
}

// Both kernels have a row of blocks for each peer.
__global__ void fill(unsigned *outgoing, size_t count, unsigned rank)
{
    size_t index = size_t{blockIdx.x} * THREADS + threadIdx.x;
    if (index < count)
        outgoing[blockIdx.y * count + index] = word_for(rank, blockIdx.y, count, index);
}

__global__ void count_wrong(const unsigned *incoming, size_t count, unsigned rank, unsigned *wrong)
{
    size_t index = size_t{blockIdx.x} * THREADS + threadIdx.x;
    if (index < count && incoming[blockIdx.y * count + index] != word_for(blockIdx.y, rank, count, index))
        atomicAdd(wrong, 1);
}

static size_t parse_bytes(const char *text)
{
    char *end;
    long long bytes = std::strtoll(text, &end, 10);
    if (*end || bytes < 1 || bytes > 1ll << 34)
        die(text, "not a number of bytes from 1 to 16 GiB");
    return bytes;
}

int main(int argc, char **argv)
{
    size_t first = argc > 1 ? parse_bytes(argv[1]) : 128;
    size_t last = argc > 2 ? parse_bytes(argv[2]) : std::max<size_t>(first, 32 << 20);
    if (argc > 3 || first > last)
        die("usage", "all_to_all [FIRST_BYTES [LAST_BYTES]], the first no more than the last");
    Rank rank = rank_from_environment();
    ncclComm_t communicator = join_communicator(rank);

    size_t bytes_per_count = rank.world_size * sizeof(unsigned);
    unsigned *outgoing, *incoming, *wrong;
    HIP_CHECK(hipMalloc(&outgoing, last + bytes_per_count));
    HIP_CHECK(hipMalloc(&incoming, last + bytes_per_count));
    HIP_CHECK(hipMalloc(&wrong, sizeof *wrong));
    HIP_CHECK(hipMemset(wrong, 0, sizeof *wrong));

    unsigned wrong_on_all_ranks = 0;
    for (size_t bytes = first; bytes <= last && wrong_on_all_ranks == 0; bytes *= 2) {
        size_t count = (bytes + bytes_per_count - 1) / bytes_per_count;
        dim3 blocks((count + THREADS - 1) / THREADS, rank.world_size);
        fill<<<blocks, THREADS>>>(outgoing, count, rank.index);
        HIP_CHECK(hipDeviceSynchronize());

        auto start = std::chrono::steady_clock::now();
        RCCL_CHECK(ncclAllToAll(outgoing, incoming, count, ncclUint32, communicator, nullptr));
        HIP_CHECK(hipDeviceSynchronize());
        std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;

        count_wrong<<<blocks, THREADS>>>(incoming, count, rank.index, wrong);
        RCCL_CHECK(ncclAllReduce(wrong, wrong, 1, ncclUint32, ncclSum, communicator, nullptr));
        HIP_CHECK(hipMemcpy(&wrong_on_all_ranks, wrong, sizeof *wrong, hipMemcpyDeviceToHost));
        if (rank.index == 0)
            std::printf("%10zu bytes %10.1f ms %u wrong\n", count * bytes_per_count, elapsed.count(),
                        wrong_on_all_ranks);
    }

    RCCL_CHECK(ncclCommDestroy(communicator));
    if (rank.index == 0 && wrong_on_all_ranks == 0)
        std::puts("all_to_all_ok");
    return wrong_on_all_ranks == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
