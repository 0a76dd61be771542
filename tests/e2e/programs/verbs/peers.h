// Two ranks, each with one end of a connection.
#pragma once

#include "rendezvous.h"
#include "rig.h"

struct Peer {
    Peer()
    {
        struct Greeting {
            Endpoint endpoint;
            uint8_t *bytes;
            uint32_t key;
        };
        send_whole(connection, Greeting{end.endpoint(), end.bytes, end.region->rkey});
        Greeting other = receive_whole<Greeting>(connection);
        bytes = other.bytes;
        key = other.key;
        connect_queue_pair(end.pair, attributes_for(other.endpoint));
        meet();
    }

    void meet() const
    {
        send_whole(connection, true);
        receive_whole<bool>(connection);
    }

    void wait_for_its_end() const
    {
        char byte;
        EXPECT(read(connection, &byte, 1) <= 0);
    }

    Rank rank = rank_from_environment();
    int connection = connect_ranks(rank)[0];
    End end{0};
    uint8_t *bytes;
    uint32_t key;
};

// Each rank sends 5 MiB, writes 1 MiB, reads 1 MiB and adds 100 times.
SCENARIO(exchanges_with_a_peer)
{
    constexpr uint32_t MIB = 1 << 20;
    Peer peer;
    const End &end = peer.end;
    end.fill(MIB);
    for (int i = 0; i < 5; i++) {
        end.post_receive({end.part(MIB, MIB)});
        end.carry_out(request_of(IBV_WR_SEND), {end.part(0, MIB)});
        end.expect();
        EXPECT(std::memcmp(end.bytes, end.bytes + MIB, MIB) == 0);
        std::memset(end.bytes + MIB, 0, MIB);
    }
    peer.meet();
    end.carry_out(rdma(IBV_WR_RDMA_WRITE, peer.bytes + MIB, peer.key), {end.part(0, MIB)});
    end.carry_out(rdma(IBV_WR_RDMA_READ, peer.bytes + MIB, peer.key), {end.part(2 * MIB, MIB)});
    EXPECT(std::memcmp(end.bytes, end.bytes + 2 * MIB, MIB) == 0);
    end.word(0) = 0;
    peer.meet();
    for (int i = 0; i < 100; i++) {
        end.carry_out(atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, peer.bytes, peer.key, 1), {end.part(8, 8)});
        EXPECT_EQUAL(end.word(8), i);
    }
    peer.meet();
}

SCENARIO(writes_to_a_peer_that_has_ended)
{
    Peer peer;
    ibv_send_wr write = rdma(IBV_WR_RDMA_WRITE, peer.bytes, peer.key);
    peer.end.carry_out(write, {peer.end.part(0, 8)});
    peer.meet();
    if (peer.rank.index == 1)
        _exit(0);
    peer.wait_for_its_end();
    // A process's descriptors do not all close at once.
    ibv_wc completion = {};
    while (completion.status == IBV_WC_SUCCESS) {
        peer.end.post(write, {peer.end.part(0, 8)});
        while (!peer.end.poll(&completion))
            usleep(1000);
    }
    EXPECT_EQUAL(completion.status, IBV_WC_RETRY_EXC_ERR);
}

// Rank 1 has the right key and address, but its host is not one of the job's.
SCENARIO(writes_from_outside_the_job)
{
    Peer peer;
    peer.end.word(8) = 1;
    if (peer.rank.index == 1)
        peer.end.carry_out(rdma(IBV_WR_RDMA_WRITE, peer.bytes, peer.key), {peer.end.part(8, 8)},
                           IBV_WC_RETRY_EXC_ERR);
    peer.meet();
    EXPECT_EQUAL(peer.end.word(0), 0);
}

// Neither rank waits for anything but the other's word, and then each ends at once.
SCENARIO(ends_as_soon_as_it_has_the_peers_word)
{
    Peer &peer = *new Peer;
    peer.end.word(8) = 1;
    if (peer.rank.index == 0)
        peer.end.carry_out(rdma(IBV_WR_RDMA_WRITE, peer.bytes, peer.key), {peer.end.part(8, 8)});
    while (!*(volatile uint64_t *)peer.end.bytes)
        usleep(20);
    if (peer.rank.index == 1)
        peer.end.post(rdma(IBV_WR_RDMA_WRITE, peer.bytes, peer.key, 0), {peer.end.part(8, 8)});
}

SCENARIO(sends_with_no_receive)
{
    Peer peer;
    VERBS_CHECK(ibv_req_notify_cq(peer.end.queue, 0));
    if (peer.rank.index == 0)
        peer.end.post(request_of(IBV_WR_SEND), {peer.end.part(0, 24)});
    ibv_cq *queue;
    void *context;
    ibv_get_cq_event(peer.end.channel, &queue, &context);
}

// Rank 0 writes three times, and prints how each write ends, and then what has happened to its port.
SCENARIO(writes_across_a_failing_link)
{
    Peer peer;
    for (int i = 0; i < 3 && peer.rank.index == 0; i++) {
        ibv_wc completion;
        peer.end.post(rdma(IBV_WR_RDMA_WRITE, peer.bytes, peer.key), {peer.end.part(0, 8)});
        while (!peer.end.poll(&completion))
            usleep(1000);
        std::printf("%s\n", ibv_wc_status_str(completion.status));
    }
    peer.end.settle();
    while (is_readable(peer.end.context->async_fd))
        std::printf("%s\n", ibv_event_type_str(peer.end.take_event()));
    peer.meet();
}
