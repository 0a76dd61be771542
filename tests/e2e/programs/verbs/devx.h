// A queue pair made with DevX, as rocSHMEM and mori make theirs, and work requests written by hand.
#pragma once

#include <endian.h>
#include <infiniband/mlx5dv.h>

#include "rig.h"

// A command of the firmware's, in big-endian words of 32 bits.
struct Command {
    explicit Command(uint32_t opcode, uint32_t number = 0)
    {
        set(0x00, opcode << 16).set(0x08, number);
    }

    Command &set(size_t byte, uint32_t value)
    {
        words[byte / 4] = htobe32(value);
        return *this;
    }

    uint32_t words[0x110 / 4] = {};
};

// One page holds 16 blocks of requests, a completion queue of one entry, and the two doorbell records.
struct DevxEnd : End {
    static constexpr size_t COMPLETION = 1024, QP_RECORD = 2048, CQ_RECORD = 2112, CONTEXT = 0x18;

    explicit DevxEnd(const End &peer) : End(0)
    {
        std::memset(page, 0, 4096);
        completion()->op_own = MLX5_CQE_INVALID << 4;
        memory = VERBS_MADE(mlx5dv_devx_umem_reg(context, page, 4096, IBV_ACCESS_LOCAL_WRITE));
        doorbells = VERBS_MADE(mlx5dv_devx_alloc_uar(context, MLX5DV_UAR_ALLOC_TYPE_NC_DEDICATED));
        mlx5dv_pd own_domain = {};
        mlx5dv_obj objects = {};
        objects.pd = {domain, &own_domain};
        VERBS_CHECK(mlx5dv_init_obj(&objects, MLX5DV_OBJ_PD));

        constexpr uint32_t collapsed = 1 << 20, ignores_overrun = 1 << 17, no_receives = 3 << 24;
        uint32_t id = memory->umem_id, uar = doorbells->page_id, cq_number;
        cq = create(Command(0x400)
                        .set(0x10, collapsed | ignores_overrun)
                        .set(0x14, id)
                        .set(0x1c, uar)
                        .set(0x4c, CQ_RECORD)
                        .set(0x54, COMPLETION)
                        .set(0x58, id),
                    &cq_number);
        qp = create(Command(0x500)
                        .set(CONTEXT + 0x04, own_domain.pdn)
                        .set(CONTEXT + 0x08, 4 << 11)
                        .set(CONTEXT + 0x0c, uar)
                        .set(CONTEXT + 0x7c, cq_number)
                        .set(CONTEXT + 0xa4, QP_RECORD)
                        .set(CONTEXT + 0xac, no_receives)
                        .set(CONTEXT + 0xe4, id)
                        .set(0x108, id),
                    &number);
        Command to_rts = Command(0x504, number).set(CONTEXT + 0x20, 20 << 27);
        EXPECT_EQUAL(modify(to_rts), 0x10); // The state is wrong.
        EXPECT_EQUAL(modify(Command(0x502, number).set(CONTEXT + 0x3c, 1 << 16)), 0);
        EXPECT_EQUAL(modify(Command(0x503, number)
                                .set(CONTEXT + 0x08, 5U << 29)
                                .set(CONTEXT + 0x14, peer.pair->qp_num)
                                .set(CONTEXT + 0x1c, peer.endpoint().lid)),
                     0);
        EXPECT_EQUAL(modify(to_rts), 0);
        connect_queue_pair(peer.pair, attributes_for(endpoint_of(context, number)));
    }

    ~DevxEnd()
    {
        EXPECT_EQUAL(mlx5dv_devx_obj_destroy(cq), EBUSY);
        VERBS_CHECK(mlx5dv_devx_obj_destroy(qp));
        VERBS_CHECK(mlx5dv_devx_obj_destroy(cq));
        VERBS_CHECK(mlx5dv_devx_umem_dereg(memory));
        mlx5dv_devx_free_uar(doorbells);
        std::free(page);
    }

    mlx5dv_devx_obj *create(const Command &command, uint32_t *made)
    {
        uint32_t answer[4];
        mlx5dv_devx_obj *object =
            VERBS_MADE(mlx5dv_devx_obj_create(context, &command, sizeof command, answer, sizeof answer));
        *made = be32toh(answer[2]);
        return object;
    }

    // Returns the firmware's status.
    int modify(const Command &command)
    {
        uint8_t answer[16];
        int error = mlx5dv_devx_obj_modify(qp, &command, sizeof command, answer, sizeof answer);
        EXPECT_EQUAL(error, answer[0] ? EREMOTEIO : 0);
        return answer[0];
    }

    volatile mlx5_cqe64 *completion() const
    {
        return reinterpret_cast<mlx5_cqe64 *>(page + COMPLETION);
    }

    // An atomic on the peer's first word. Its old value goes to this end's. Returns the kind of the
    // completion.
    template <typename T> int carry_out_atomic(uint8_t opcode, const End &peer, std::vector<T> operands)
    {
        uint8_t *request = page + posted * MLX5_SEND_WQE_BB, *next = request + 32;
        size_t operand_bytes = (operands.size() * sizeof(T) + 15) / 16 * 16;
        uint8_t segments = 3 + operand_bytes / 16;
        mlx5dv_set_ctrl_seg((mlx5_wqe_ctrl_seg *)request, posted, opcode, sizeof(T) == 4 ? 8 : 9, number,
                            MLX5_WQE_CTRL_CQ_UPDATE, segments, 0, 0);
        *(mlx5_wqe_raddr_seg *)(request + 16) = {htobe64(uint64_t(peer.bytes)), htobe32(peer.region->rkey),
                                                 0};
        for (size_t i = 0; i < operands.size(); i++)
            ((T *)next)[i] = sizeof(T) == 4 ? htobe32(operands[i]) : htobe64(operands[i]);
        mlx5dv_set_data_seg((mlx5_wqe_data_seg *)(next + operand_bytes), sizeof(T), region->lkey,
                            uint64_t(bytes));

        uint16_t index = posted;
        posted += (segments + 3) / 4;
        __atomic_store_n((uint32_t *)(page + QP_RECORD) + MLX5_SND_DBR, htobe32(posted), __ATOMIC_RELEASE);
        __atomic_store_n((uint64_t *)doorbells->reg_addr, *(uint64_t *)request, __ATOMIC_RELEASE);
        while (completion()->op_own >> 4 == MLX5_CQE_INVALID || be16toh(completion()->wqe_counter) != index)
            usleep(20);
        return completion()->op_own >> 4;
    }

    uint8_t *const page = static_cast<uint8_t *>(std::aligned_alloc(4096, 4096));
    mlx5dv_devx_umem *memory;
    mlx5dv_devx_uar *doorbells;
    mlx5dv_devx_obj *cq, *qp;
    uint32_t number;
    uint16_t posted = 0;
};

// RCCL 2.30 asks, and takes any other answer for a broken NIC.
CASE(there_is_no_data_direct_interface)
{
    End end(0);
    char path[256];
    EXPECT_EQUAL(mlx5dv_get_data_direct_sysfs_path(end.context, path, sizeof path), ENODEV);
}

CASE(masked_atomics_change_only_their_fields)
{
    End b(1);
    DevxEnd a(b);
    // An addition does not carry out of the bits of its mask.
    b.word(0) = 0x1111111100ff00ff;
    EXPECT_EQUAL(a.carry_out_atomic<uint32_t>(MLX5_OPCODE_ATOMIC_MASKED_FA, b, {0x00010001, 0x00000080}),
                 MLX5_CQE_REQ);
    EXPECT(b.word(0) == 0x1111111101000000 && a.word(0) == htobe32(0x00ff00ff));
    a.carry_out_atomic<uint64_t>(MLX5_OPCODE_ATOMIC_MASKED_FA, b, {0x1010101001000001, UINT64_MAX});
    EXPECT(b.word(0) == 0x0101010100000001 && a.word(0) == 0x1111111101000000);

    // The operands are the new value, the value to compare, and a mask for each.
    a.carry_out_atomic<uint32_t>(MLX5_OPCODE_ATOMIC_MASKED_CS, b, {0xaaaaaaaa, 0xff000001, 0xff00, 0xff});
    EXPECT_EQUAL(b.word(0), 0x010101010000aa01);
    a.carry_out_atomic<uint64_t>(MLX5_OPCODE_ATOMIC_MASKED_CS, b, {0, 2, UINT64_MAX, 0xff});
    EXPECT(b.word(0) == 0x010101010000aa01 && a.word(0) == b.word(0));
    a.carry_out_atomic<uint64_t>(MLX5_OPCODE_ATOMIC_MASKED_CS, b, {0, 1, 0xffff000000000000, 0xff});
    EXPECT_EQUAL(b.word(0), 0x000001010000aa01);
}

SCENARIO(posts_an_unknown_opcode)
{
    End b(1);
    DevxEnd a(b);
    EXPECT_EQUAL(a.carry_out_atomic<uint64_t>(MLX5_OPCODE_UMR, b, {0, 0}), MLX5_CQE_REQ_ERR);
    EXPECT_EQUAL(((mlx5_err_cqe *)a.completion())->syndrome, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
}
