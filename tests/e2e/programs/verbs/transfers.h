// Messages that arrive.
#pragma once

#include "rig.h"

constexpr uint32_t SIZES[] = {0, 1, 7, 64, 4097, (128 << 10) + 1, (2 << 20) + 13};

CASE(writes_and_reads_move_their_bytes_and_no_others)
{
    Link link;
    auto &[a, b] = link;
    for (uint32_t size : SIZES) {
        std::memset(b.bytes, 0, BUFFER_SIZE);
        a.fill(size + 8);
        EXPECT_EQUAL(a.carry_out(rdma(IBV_WR_RDMA_WRITE, b, 5), {a.part(3, size)}).opcode, IBV_WC_RDMA_WRITE);
        EXPECT(std::memcmp(b.bytes + 5, a.bytes + 3, size) == 0);
        EXPECT(is_zero(b.bytes, 5) && is_zero(b.bytes + 5 + size, 64));

        std::memset(a.bytes, 0, BUFFER_SIZE);
        ibv_wc read = a.carry_out(rdma(IBV_WR_RDMA_READ, b, 5),
                                  {a.part(1, size / 2), a.part(size / 2 + 2, size - size / 2)});
        EXPECT(read.opcode == IBV_WC_RDMA_READ && read.byte_len == size);
        EXPECT(std::memcmp(a.bytes + 1, b.bytes + 5, size / 2) == 0 && !a.bytes[size / 2 + 1]);
        EXPECT(std::memcmp(a.bytes + size / 2 + 2, b.bytes + 5 + size / 2, size - size / 2) == 0);
    }
    ibv_wc none;
    EXPECT(!b.poll(&none));
}

CASE(sends_are_gathered_and_scattered)
{
    Link link;
    auto &[a, b] = link;
    for (uint32_t size : SIZES) {
        std::memset(b.bytes, 0, BUFFER_SIZE);
        a.fill(size);
        b.post_receive({b.part(0, size / 3), b.part(size / 3 + 1, size + 100)}, size);
        ibv_send_wr request = request_of(IBV_WR_SEND_WITH_IMM);
        request.imm_data = 0x01020304;
        request.wr_id = 77;
        EXPECT_EQUAL(a.carry_out(request, {a.part(0, size / 2), a.part(size / 2, size - size / 2)}).wr_id,
                     77);
        ibv_wc received = b.expect();
        EXPECT(received.opcode == IBV_WC_RECV && received.wr_id == size && received.byte_len == size);
        EXPECT(received.wc_flags == IBV_WC_WITH_IMM && received.imm_data == 0x01020304 &&
               received.qp_num == b.pair->qp_num);
        EXPECT(std::memcmp(b.bytes, a.bytes, size / 3) == 0 && !b.bytes[size / 3] && !b.bytes[size + 1]);
        EXPECT(std::memcmp(b.bytes + size / 3 + 1, a.bytes + size / 3, size - size / 3) == 0);
    }
}

CASE(a_write_with_immediate_takes_a_receive)
{
    Link link;
    auto &[a, b] = link;
    a.fill(100);
    b.post_receive({}, 5);
    ibv_send_wr request = rdma(IBV_WR_RDMA_WRITE_WITH_IMM, b, 0, 0);
    request.imm_data = 9;
    a.post(request, {a.part(0, 100)});
    ibv_wc received = b.expect();
    EXPECT(received.opcode == IBV_WC_RECV_RDMA_WITH_IMM && received.imm_data == 9 &&
           received.byte_len == 100 && received.wr_id == 5);
    EXPECT(std::memcmp(a.bytes, b.bytes, 100) == 0);
}

// Requests of several sizes straddle the end of the queue, and there are more than its 16-bit counter holds.
CASE(inline_data_needs_no_key_and_the_queue_wraps)
{
    Link link;
    auto &[a, b] = link;
    for (uint32_t i = 0; i < 30000; i++) {
        uint32_t size = 1 + i % 199, flags = IBV_SEND_INLINE | (i % 30 == 29 ? IBV_SEND_SIGNALED : 0);
        std::vector<uint8_t> data(size, i);
        a.post(rdma(IBV_WR_RDMA_WRITE, b, i % 30 * 256, flags), {{uint64_t(data.data()), size, 0}});
        if (!(flags & IBV_SEND_SIGNALED))
            continue;
        a.expect();
        for (uint32_t earlier = i - 29; earlier <= i; earlier++)
            EXPECT_EQUAL(b.bytes[earlier % 30 * 256 + earlier % 199], earlier % 256);
    }
}

CASE(atomics_return_the_old_value)
{
    Link link;
    auto &[a, b] = link;
    b.word(8) = 0xffffffff;
    a.carry_out(atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, b.bytes + 8, b.region->rkey, 2), {a.part(0, 8)});
    EXPECT(a.word(0) == 0xffffffff && b.word(8) == 0x100000001);
    a.carry_out(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, b.bytes + 8, b.region->rkey, 1, 5), {a.part(0, 8)});
    EXPECT(a.word(0) == 0x100000001 && b.word(8) == 0x100000001);
    a.carry_out(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, b.bytes + 8, b.region->rkey, 0x100000001, 5),
                {a.part(0, 8)});
    EXPECT(a.word(0) == 0x100000001 && b.word(8) == 5);
}

CASE(a_fence_waits_for_earlier_reads)
{
    Link link;
    auto &[a, b] = link;
    b.word(0) = 42;
    ibv_sge part = a.part(0, 8);
    ibv_send_wr read = rdma(IBV_WR_RDMA_READ, b, 0, 0),
                write = rdma(IBV_WR_RDMA_WRITE, b, 8, IBV_SEND_SIGNALED | IBV_SEND_FENCE);
    write.sg_list = &part;
    write.num_sge = 1;
    read.next = &write;
    a.carry_out(read, {part});
    EXPECT_EQUAL(b.word(8), 42);
}

CASE(a_send_waits_for_its_receive_and_holds_up_later_requests)
{
    Link link;
    auto &[a, b] = link;
    a.word(0) = 1;
    a.carry_out(rdma(IBV_WR_RDMA_READ, b, 0), {});
    a.post(request_of(IBV_WR_SEND, 0), {a.part(0, 1 << 20)});
    a.post(atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, b.bytes + (1 << 20), b.region->rkey, 1), {a.part(8, 8)});
    a.settle();
    EXPECT(b.word(0) == 0 && b.word(1 << 20) == 0);
    b.post_receive({b.part(0, 1 << 20)});
    a.expect();
    EXPECT(b.word(0) == 1 && b.word(1 << 20) == 1);
}

CASE(a_request_is_retried_until_the_peer_is_ready)
{
    End a(0), b(0);
    connect_queue_pair(a.pair, attributes_for(b.endpoint()));
    a.word(0) = 1;
    a.post(rdma(IBV_WR_RDMA_WRITE, b, 0), {a.part(0, 8)});
    a.settle();
    EXPECT_EQUAL(b.word(0), 0);
    connect_queue_pair(b.pair, attributes_for(a.endpoint()));
    a.expect();
    EXPECT_EQUAL(b.word(0), 1);
}

CASE(a_region_can_have_addresses_of_its_own)
{
    Link link;
    auto &[a, b] = link;
    uint64_t address = 0x5000 + uint64_t(b.bytes) % 4096;
    ibv_mr *moved =
        b.regions.emplace_back(VERBS_MADE(ibv_reg_mr_iova(b.domain, b.bytes, 64, address, ALL_ACCESS)));
    a.word(0) = 3;
    a.carry_out(rdma(IBV_WR_RDMA_WRITE, (void *)(address + 56), moved->rkey), {a.part(0, 8)});
    EXPECT_EQUAL(b.word(56), 3);
}
