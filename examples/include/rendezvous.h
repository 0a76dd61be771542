// Reads a rank's place in the job from the environment, and hands rank 0's RCCL id to the others over TCP.
#pragma once

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>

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

inline void serve_id(const addrinfo &master, const ncclUniqueId &id, int peers)
{
    int listener = socket(master.ai_family, SOCK_STREAM, 0);
    int on = 1;
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener, master.ai_addr, master.ai_addrlen) != 0 || listen(listener, peers) != 0)
        die("cannot listen on MASTER_ADDR:MASTER_PORT", std::strerror(errno));
    for (int served = 0; served < peers; served++) {
        int peer = accept(listener, nullptr, nullptr);
        if (peer < 0 || send(peer, &id, sizeof id, MSG_NOSIGNAL) != sizeof id)
            die("cannot send the RCCL id", std::strerror(errno));
        close(peer);
    }
    close(listener);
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

inline ncclUniqueId fetch_id(const addrinfo &master)
{
    ncclUniqueId id;
    int connection = connect_patiently(master);
    if (recv(connection, &id, sizeof id, MSG_WAITALL) != sizeof id)
        die("rank 0", "closed the connection before it sent the RCCL id");
    close(connection);
    return id;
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

    if (rank.world_size > 1) {
        const char *host = std::getenv("MASTER_ADDR");
        const char *port = std::getenv("MASTER_PORT");
        if (!host || !port)
            die("MASTER_ADDR and MASTER_PORT", "both must be set when WORLD_SIZE is above 1");
        addrinfo wanted = {}, *master;
        wanted.ai_socktype = SOCK_STREAM;
        if (int error = getaddrinfo(host, port, &wanted, &master))
            die(host, gai_strerror(error));
        if (rank.index == 0)
            serve_id(*master, id, rank.world_size - 1);
        else
            id = fetch_id(*master);
        freeaddrinfo(master);
    }

    ncclComm_t communicator;
    RCCL_CHECK(ncclCommInitRank(&communicator, rank.world_size, id, rank.index));
    return communicator;
}
