// A heap that every rank of a node has, and can reach in all the others, with the same object at the same
// offset in each. Kernels communicate by loading from and storing to it.
#pragma once

#include <array>

#include "rendezvous.h"

constexpr int MAX_RANKS = 64;

struct Heap {
    static constexpr size_t SIZE = 512 << 20;

    int rank, ranks;
    char *base[MAX_RANKS];

    // The counterpart, on a peer, of an object in this rank's heap.
    template <typename T> __host__ __device__ T *on(int peer, T *local) const
    {
        return reinterpret_cast<T *>(base[peer] + (reinterpret_cast<const char *>(local) - base[rank]));
    }

    __host__ __device__ int next() const
    {
        return (rank + 1) % ranks;
    }

    __host__ __device__ int previous() const
    {
        return (rank + ranks - 1) % ranks;
    }
};

using Handles = std::array<hipIpcMemHandle_t, MAX_RANKS>;

struct Introduction {
    int rank;
    hipIpcMemHandle_t handle;
};

// Everyone tells rank 0 its handle, and rank 0 tells everyone all of them.
inline Handles exchange_handles(const Rank &rank, const hipIpcMemHandle_t &own)
{
    Handles handles = {own};
    std::vector<int> connections = connect_ranks(rank);
    if (rank.index != 0) {
        send_whole(connections[0], Introduction{rank.index, own});
        handles = receive_whole<Handles>(connections[0]);
    } else {
        for (int connection : connections) {
            auto peer = receive_whole<Introduction>(connection);
            if (peer.rank < 1 || peer.rank >= rank.world_size)
                die("another rank", "has a RANK beyond WORLD_SIZE");
            handles[peer.rank] = peer.handle;
        }
        for (int connection : connections)
            send_whole(connection, handles);
    }
    for (int connection : connections)
        close(connection);
    return handles;
}

// The first `zeroed` bytes are zero before any peer can reach them.
inline Heap open_heap(const Rank &rank, size_t zeroed)
{
    if (rank.world_size > MAX_RANKS)
        die("WORLD_SIZE", "must be 64 at most");
    Heap heap = {rank.index, rank.world_size, {}};
    void *own;
    HIP_CHECK(hipExtMallocWithFlags(&own, Heap::SIZE, hipDeviceMallocUncached));
    HIP_CHECK(hipMemset(own, 0, zeroed));
    HIP_CHECK(hipDeviceSynchronize());

    hipIpcMemHandle_t handle;
    HIP_CHECK(hipIpcGetMemHandle(&handle, own));
    Handles handles = exchange_handles(rank, handle);
    for (int peer = 0; peer < heap.ranks; peer++) {
        void *base = own;
        if (peer != heap.rank)
            HIP_CHECK(hipIpcOpenMemHandle(&base, handles[peer], hipIpcMemLazyEnablePeerAccess));
        heap.base[peer] = static_cast<char *>(base);
    }
    return heap;
}
