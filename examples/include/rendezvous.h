// Reads a rank's place in the job from the environment, and hands rank 0's RCCL id to the others over TCP.
#pragma once

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <vector>

#include "rccl_check.h"

[[noreturn]] inline void die(const char *subject, const char *problem)
{
    std::fprintf(stderr, "%s: %s\n", subject, problem);
    std::exit(EXIT_FAILURE);
}

inline int number_from_environment(const char *name, int fallback, int least, int most)
{
    const char *text = std::getenv(name);
    if (!text)
        return fallback;
    char *end;
    long value = std::strtol(text, &end, 10);
    if (end == text || *end || value < least || value > most) {
        std::fprintf(stderr, "%s is '%s', not a number from %d to %d\n", name, text, least, most);
        std::exit(EXIT_FAILURE);
    }
    return value;
}

struct Rank {
    int index, world_size;
    int local_index; // among the ranks of its node
};

inline Rank rank_from_environment()
{
    int world_size = number_from_environment("WORLD_SIZE", 1, 1, INT_MAX);
    int index = number_from_environment("RANK", 0, 0, world_size - 1);
    return {index, world_size, number_from_environment("LOCAL_RANK", index, 0, INT_MAX)};
}

inline std::vector<int> accept_peers(const addrinfo &master, int peers)
{
    int listener = socket(master.ai_family, SOCK_STREAM, 0);
    int on = 1;
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener, master.ai_addr, master.ai_addrlen) != 0 || listen(listener, peers) != 0)
        die("cannot listen on MASTER_ADDR:MASTER_PORT", std::strerror(errno));
    std::vector<int> connections(peers);
    for (int &connection : connections)
        if ((connection = accept(listener, nullptr, nullptr)) < 0)
            die("cannot accept another rank", std::strerror(errno));
    close(listener);
    return connections;
}

// Rank 0 may start later than this rank, so a refused connection is tried again for five minutes.
inline int connect_patiently(const addrinfo &master)
{
    constexpr int attempts = 6000, pause_us = 50'000;
    for (int attempt = 1;; attempt++) {
        int connection = socket(master.ai_family, SOCK_STREAM, 0);
        if (connection >= 0 && connect(connection, master.ai_addr, master.ai_addrlen) == 0)
            return connection;
        if (errno != ECONNREFUSED || attempt == attempts)
            die("cannot reach rank 0 at MASTER_ADDR:MASTER_PORT", std::strerror(errno));
        close(connection);
        usleep(pause_us);
    }
}

// Rank 0 gets one connection for each other rank, in no set order, and they get one to rank 0.
inline std::vector<int> connect_ranks(const Rank &rank)
{
    if (rank.world_size == 1)
        return {};
    const char *host = std::getenv("MASTER_ADDR");
    const char *port = std::getenv("MASTER_PORT");
    if (!host || !port)
        die("MASTER_ADDR and MASTER_PORT", "both must be set when WORLD_SIZE is above 1");
    addrinfo wanted = {}, *master;
    wanted.ai_socktype = SOCK_STREAM;
    if (int error = getaddrinfo(host, port, &wanted, &master))
        die(host, gai_strerror(error));
    std::vector<int> connections = rank.index == 0 ? accept_peers(*master, rank.world_size - 1)
                                                   : std::vector{connect_patiently(*master)};
    freeaddrinfo(master);
    return connections;
}

template <typename T> void send_whole(int connection, const T &value)
{
    if (send(connection, &value, sizeof value, MSG_NOSIGNAL) != sizeof value)
        die("cannot send to another rank", std::strerror(errno));
}

template <typename T> T receive_whole(int connection)
{
    T value;
    if (recv(connection, &value, sizeof value, MSG_WAITALL) != sizeof value)
        die("another rank", "closed its connection too early");
    return value;
}

// A scheduler may show each rank all GPUs of its node, or only its own.
inline void select_gpu(const Rank &rank)
{
    int gpus;
    HIP_CHECK(hipGetDeviceCount(&gpus));
    HIP_CHECK(hipSetDevice(rank.local_index % gpus));
}

// Makes the rank's GPU current, and returns when all ranks have joined.
inline ncclComm_t join_communicator(const Rank &rank)
{
    select_gpu(rank);
    ncclUniqueId id;
    if (rank.index == 0)
        RCCL_CHECK(ncclGetUniqueId(&id));

    for (int connection : connect_ranks(rank)) {
        if (rank.index == 0)
            send_whole(connection, id);
        else
            id = receive_whole<ncclUniqueId>(connection);
        close(connection);
    }

    ncclComm_t communicator;
    RCCL_CHECK(ncclCommInitRank(&communicator, rank.world_size, id, rank.index));
    // RCCL leaves an error behind when another node has more GPUs than this one.
    (void)hipGetLastError();
    return communicator;
}
