// Queue pairs with registered memory, and the posting and polling that every case does.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "../cases.h"
#include "verbs_connection.h"

constexpr uint32_t BUFFER_SIZE = 3 << 20, DEPTH = 64;

struct End {
    explicit End(int nic, int completions = 4 * DEPTH) : context(open_nic(nic))
    {
        domain = VERBS_MADE(ibv_alloc_pd(context));
        channel = VERBS_MADE(ibv_create_comp_channel(context));
        queue = VERBS_MADE(ibv_create_cq(context, completions, nullptr, channel, 0));
        ibv_qp_init_attr wanted = {};
        wanted.send_cq = wanted.recv_cq = queue;
        wanted.cap = {DEPTH, DEPTH, 4, 4, 200};
        wanted.qp_type = IBV_QPT_RC;
        pair = VERBS_MADE(ibv_create_qp(domain, &wanted));
        region = add_region(bytes, BUFFER_SIZE, ALL_ACCESS);
    }

    End(const End &) = delete;

    ~End()
    {
        for (ibv_mr *each : regions)
            VERBS_CHECK(ibv_dereg_mr(each));
        VERBS_CHECK(pair ? ibv_destroy_qp(pair) : 0);
        VERBS_CHECK(ibv_destroy_cq(queue));
        VERBS_CHECK(ibv_destroy_comp_channel(channel));
        VERBS_CHECK(ibv_dealloc_pd(domain));
        VERBS_CHECK(ibv_close_device(context));
        std::free(bytes);
    }

    ibv_mr *add_region(void *memory, size_t size, int access)
    {
        return regions.emplace_back(VERBS_MADE(ibv_reg_mr(domain, memory, size, access)));
    }

    Endpoint endpoint() const
    {
        return endpoint_of(context, pair->qp_num);
    }

    ibv_sge part(uint32_t offset, uint32_t size) const
    {
        return {uint64_t(bytes) + offset, size, region->lkey};
    }

    uint64_t &word(uint32_t offset) const
    {
        return *reinterpret_cast<uint64_t *>(bytes + offset);
    }

    void fill(uint32_t size) const
    {
        for (uint32_t i = 0; i < size; i++)
            bytes[i] = 1 + i % 251;
    }

    void post(ibv_send_wr request, std::vector<ibv_sge> parts) const
    {
        ibv_send_wr *bad;
        request.sg_list = parts.data();
        request.num_sge = parts.size();
        VERBS_CHECK(ibv_post_send(pair, &request, &bad));
    }

    void post_receive(std::vector<ibv_sge> parts, uint64_t id = 0) const
    {
        ibv_recv_wr request = {id, nullptr, parts.data(), int(parts.size())}, *bad;
        VERBS_CHECK(ibv_post_recv(pair, &request, &bad));
    }

    bool poll(ibv_wc *completion) const
    {
        int count = ibv_poll_cq(queue, 1, completion);
        EXPECT(count >= 0);
        return count;
    }

    ibv_wc expect(ibv_wc_status status = IBV_WC_SUCCESS) const
    {
        ibv_wc completion;
        while (!poll(&completion))
            usleep(20);
        EXPECT_EQUAL(completion.status, status);
        return completion;
    }

    ibv_wc carry_out(const ibv_send_wr &request, std::vector<ibv_sge> parts,
                     ibv_wc_status status = IBV_WC_SUCCESS) const
    {
        post(request, parts);
        return expect(status);
    }

    ibv_qp_state state() const
    {
        ibv_qp_attr attributes;
        ibv_qp_init_attr made;
        VERBS_CHECK(ibv_query_qp(pair, &attributes, IBV_QP_STATE, &made));
        return attributes.qp_state;
    }

    ibv_event_type take_event() const
    {
        ibv_async_event event;
        VERBS_CHECK(ibv_get_async_event(context, &event));
        ibv_ack_async_event(&event);
        return event.event_type;
    }

    // Returns once the NIC has done what it can for now: it catches up before it gives up a region.
    void settle() const
    {
        VERBS_CHECK(ibv_dereg_mr(VERBS_MADE(ibv_reg_mr(domain, bytes, 1, 0))));
    }

    ibv_context *context;
    ibv_pd *domain;
    ibv_comp_channel *channel;
    ibv_cq *queue;
    ibv_qp *pair;
    ibv_mr *region;
    std::vector<ibv_mr *> regions;
    uint8_t *const bytes = static_cast<uint8_t *>(std::calloc(BUFFER_SIZE, 1));
};

// `adjust` changes the attributes of both ends.
struct Link {
    explicit Link(
        void (*adjust)(ibv_qp_attr &) = [](ibv_qp_attr &) {}, int completions = 4 * DEPTH)
        : a(0, completions), b(1)
    {
        for (auto [own, peer] : {std::pair{&a, &b}, {&b, &a}}) {
            ibv_qp_attr attributes = attributes_for(peer->endpoint());
            adjust(attributes);
            connect_queue_pair(own->pair, attributes);
        }
    }

    End a, b;
};

inline ibv_send_wr request_of(ibv_wr_opcode opcode, unsigned flags = IBV_SEND_SIGNALED)
{
    ibv_send_wr request = {};
    request.opcode = opcode;
    request.send_flags = flags;
    return request;
}

inline ibv_send_wr rdma(ibv_wr_opcode opcode, const void *address, uint32_t key,
                        unsigned flags = IBV_SEND_SIGNALED)
{
    ibv_send_wr request = request_of(opcode, flags);
    request.wr.rdma = {uint64_t(address), key};
    return request;
}

inline ibv_send_wr rdma(ibv_wr_opcode opcode, const End &peer, uint32_t offset,
                        unsigned flags = IBV_SEND_SIGNALED)
{
    return rdma(opcode, peer.bytes + offset, peer.region->rkey, flags);
}

inline ibv_send_wr atomic(ibv_wr_opcode opcode, const void *address, uint32_t key, uint64_t first,
                          uint64_t swap = 0)
{
    ibv_send_wr request = request_of(opcode);
    request.wr.atomic = {uint64_t(address), first, swap, key};
    return request;
}

inline bool is_readable(int descriptor)
{
    pollfd file = {descriptor, POLLIN, 0};
    return poll(&file, 1, 0) == 1;
}

inline bool is_zero(const uint8_t *bytes, size_t size)
{
    return !size || (!bytes[0] && std::memcmp(bytes, bytes + 1, size - 1) == 0);
}
