// Requests that fail. The statuses are those of the InfiniBand specification.
#pragma once

#include <sys/mman.h>

#include "rig.h"

// Nothing is written, the peer hears of it, and the rest is flushed at both ends.
static void expect_remote_error(Link &link, const ibv_send_wr &request, uint32_t size, ibv_wc_status status)
{
    auto &[a, b] = link;
    a.fill(size);
    b.post_receive({}, 8);
    a.post(request, {a.part(0, size)});
    a.post(rdma(IBV_WR_RDMA_WRITE, b, 0, 0), {a.part(0, 8)});
    a.expect(status);
    a.expect(IBV_WC_WR_FLUSH_ERR);
    EXPECT_EQUAL(b.expect(IBV_WC_WR_FLUSH_ERR).wr_id, 8);
    EXPECT_EQUAL(b.take_event(),
                 status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR);
    EXPECT(a.state() == IBV_QPS_ERR && b.state() == IBV_QPS_ERR);
    EXPECT(is_zero(b.bytes, BUFFER_SIZE));
}

SCENARIO(writes_with_its_own_key)
{
    Link link;
    expect_remote_error(link, rdma(IBV_WR_RDMA_WRITE, link.b.bytes, link.a.region->rkey), 8,
                        IBV_WC_REM_ACCESS_ERR);
}

SCENARIO(writes_with_an_old_key)
{
    Link link;
    ibv_mr *gone = VERBS_MADE(ibv_reg_mr(link.b.domain, link.b.bytes, 8, ALL_ACCESS));
    uint32_t key = gone->rkey;
    VERBS_CHECK(ibv_dereg_mr(gone));
    link.b.add_region(link.b.bytes, 8, ALL_ACCESS);
    expect_remote_error(link, rdma(IBV_WR_RDMA_WRITE, link.b.bytes, key), 8, IBV_WC_REM_ACCESS_ERR);
}

SCENARIO(writes_past_a_region)
{
    Link link;
    expect_remote_error(link, rdma(IBV_WR_RDMA_WRITE, link.b, BUFFER_SIZE - (1 << 20) + 1), 1 << 20,
                        IBV_WC_REM_ACCESS_ERR);
}

SCENARIO(reads_before_a_region)
{
    Link link;
    expect_remote_error(link, rdma(IBV_WR_RDMA_READ, link.b.bytes - 4, link.b.region->rkey), 8,
                        IBV_WC_REM_ACCESS_ERR);
}

SCENARIO(writes_to_a_region_for_reading)
{
    Link link;
    uint32_t key = link.b.add_region(link.b.bytes, 8, IBV_ACCESS_REMOTE_READ)->rkey;
    expect_remote_error(link, rdma(IBV_WR_RDMA_WRITE, link.b.bytes, key), 8, IBV_WC_REM_ACCESS_ERR);
}

SCENARIO(writes_to_a_queue_pair_for_reading)
{
    Link link([](ibv_qp_attr &attributes) { attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ; });
    expect_remote_error(link, rdma(IBV_WR_RDMA_WRITE, link.b, 0), 8, IBV_WC_REM_INV_REQ_ERR);
}

SCENARIO(adds_at_an_odd_address)
{
    Link link;
    expect_remote_error(link, atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, link.b.bytes + 4, link.b.region->rkey, 1),
                        8, IBV_WC_REM_INV_REQ_ERR);
}

SCENARIO(writes_to_unmapped_memory)
{
    Link link;
    char *pages = (char *)mmap(nullptr, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint32_t key = link.b.add_region(pages, 3 * 4096, ALL_ACCESS)->rkey;
    EXPECT(mprotect(pages + 4096, 4096, PROT_NONE) == 0);
    expect_remote_error(link, rdma(IBV_WR_RDMA_WRITE, pages + 4096, key), 8, IBV_WC_REM_ACCESS_ERR);
}

SCENARIO(sends_from_past_its_region)
{
    Link link;
    auto &[a, b] = link;
    a.word(0) = 1;
    a.post(rdma(IBV_WR_RDMA_WRITE, b, 0), {a.part(0, 8)});
    a.post(rdma(IBV_WR_RDMA_WRITE, b, 8, 0), {a.part(0, 8), a.part(BUFFER_SIZE - 4, 8)});
    a.expect();
    a.expect(IBV_WC_LOC_PROT_ERR);
    EXPECT(b.word(0) == 1 && b.word(8) == 0 && b.state() == IBV_QPS_RTS);
}

SCENARIO(sends_more_than_the_receive_holds)
{
    Link link;
    auto &[a, b] = link;
    b.post_receive({b.part(0, 10)});
    a.carry_out(request_of(IBV_WR_SEND), {a.part(0, 11)}, IBV_WC_REM_INV_REQ_ERR);
    b.expect(IBV_WC_LOC_LEN_ERR);
}

SCENARIO(receives_into_a_region_for_reading)
{
    Link link;
    auto &[a, b] = link;
    b.post_receive({{uint64_t(b.bytes), 8, b.add_region(b.bytes, 8, 0)->lkey}});
    a.carry_out(request_of(IBV_WR_SEND), {a.part(0, 8)}, IBV_WC_REM_OP_ERR);
    b.expect(IBV_WC_LOC_PROT_ERR);
}

SCENARIO(sends_before_the_receive_without_retries)
{
    Link link([](ibv_qp_attr &attributes) { attributes.rnr_retry = 0; });
    link.a.carry_out(request_of(IBV_WR_SEND), {}, IBV_WC_RNR_RETRY_EXC_ERR);
}

SCENARIO(starts_from_another_psn)
{
    Link link([](ibv_qp_attr &attributes) { attributes.sq_psn = 7; });
    link.a.carry_out(rdma(IBV_WR_RDMA_WRITE, link.b, 0), {}, IBV_WC_RETRY_EXC_ERR);
}

SCENARIO(overruns_a_completion_queue)
{
    Link link([](ibv_qp_attr &) {}, 3);
    for (int i = 0; i < 5; i++)
        link.a.post(rdma(IBV_WR_RDMA_WRITE, link.b, 0), {});
    EXPECT_EQUAL(link.a.take_event(), IBV_EVENT_CQ_ERR);
}

CASE(a_queue_pair_is_flushed_and_can_be_connected_again)
{
    Link link;
    auto &[a, b] = link;
    a.carry_out(rdma(IBV_WR_RDMA_WRITE, b, 0), {});
    a.post_receive({}, 1);
    VERBS_CHECK(move_to(a.pair, IBV_QPS_ERR, {}));
    EXPECT_EQUAL(a.expect(IBV_WC_WR_FLUSH_ERR).wr_id, 1);
    a.post_receive({}, 2);
    EXPECT_EQUAL(a.expect(IBV_WC_WR_FLUSH_ERR).wr_id, 2);
    a.carry_out(request_of(IBV_WR_SEND, 0), {}, IBV_WC_WR_FLUSH_ERR);

    for (auto [own, peer] : {std::pair{&a, &b}, {&b, &a}}) {
        VERBS_CHECK(move_to(own->pair, IBV_QPS_RESET, {}));
        connect_queue_pair(own->pair, attributes_for(peer->endpoint()));
    }
    a.post_receive({}, 3);
    b.carry_out(request_of(IBV_WR_SEND), {});
    EXPECT_EQUAL(a.expect().wr_id, 3);
    a.carry_out(rdma(IBV_WR_RDMA_WRITE, b, 0), {});
}
