// An mlx5 send queue and its completion queue, driven by one thread of a kernel with no help from the host.
#pragma once

#include <infiniband/mlx5dv.h>

#include "verbs_connection.h"

// Memory as a NIC knows it.
struct Keyed {
    uint64_t address;
    uint32_t key;
};

class SendQueue
{
  public:
    // The provider has made the queues in the host's memory, so the GPU must be given them, and the doorbell.
    explicit SendQueue(ibv_qp *queue_pair) : number(queue_pair->qp_num)
    {
        mlx5dv_qp queues = {};
        mlx5dv_cq cq = {};
        mlx5dv_obj objects = {};
        objects.qp = {queue_pair, &queues};
        objects.cq = {queue_pair->send_cq, &cq};
        VERBS_CHECK(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ));
        request_count = queues.sq.wqe_cnt;
        completion_count = cq.cqe_cnt;
        requests = map_on_gpu<Request>(queues.sq.buf, request_count);
        completions = map_on_gpu<mlx5_cqe64>(cq.buf, completion_count);
        posted_record = map_on_gpu<uint32_t>(&queues.dbrec[MLX5_SND_DBR], 1);
        consumed_record = map_on_gpu<uint32_t>(cq.dbrec, 1);
        doorbell = map_on_gpu<uint64_t>(queues.bf.reg, 1);
    }

    __device__ void write(Keyed to, Keyed from, uint32_t size)
    {
        Request &request = begin(MLX5_OPCODE_RDMA_WRITE, 3, 0, to);
        request.data = data_segment(from, size);
    }

    // It is carried out after the earlier writes, and is the only request that gets a completion.
    __device__ void fetch_and_add(Keyed counter, uint64_t amount, Keyed old_value)
    {
        Request &request = begin(MLX5_OPCODE_ATOMIC_FA, 4, MLX5_WQE_CTRL_CQ_UPDATE, counter);
        request.atomic = {__builtin_bswap64(amount), 0};
        request.old_value = data_segment(old_value, sizeof(uint64_t));
    }

    // The requests, and the data that they name, must reach memory before the NIC hears of them. So
    // `order` must be __ATOMIC_RELEASE.
    __device__ void update_record(int order)
    {
        __hip_atomic_store(posted_record, __builtin_bswap32(posted), order, __HIP_MEMORY_SCOPE_SYSTEM);
    }

    __device__ void ring_doorbell(int order)
    {
        const mlx5_wqe_ctrl_seg &last = requests[(posted - 1U) % request_count].control;
        __hip_atomic_store(doorbell, last.opmod_idx_opcode | uint64_t{last.qpn_ds} << 32, order,
                           __HIP_MEMORY_SCOPE_SYSTEM);
    }

    // Returns 0, or the syndrome of an error.
    __device__ int wait_for_completion()
    {
        mlx5_cqe64 &entry = completions[consumed % completion_count];
        uint8_t state;
        do
            state = __hip_atomic_load(&entry.op_own, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
        while (state >> 4 == MLX5_CQE_INVALID ||
               (state & MLX5_CQE_OWNER_MASK) != consumed / completion_count % 2);
        int syndrome = state >> 4 == MLX5_CQE_REQ ? 0 : reinterpret_cast<mlx5_err_cqe &>(entry).syndrome;
        __hip_atomic_store(consumed_record, __builtin_bswap32(++consumed), __ATOMIC_RELEASE,
                           __HIP_MEMORY_SCOPE_SYSTEM);
        return syndrome;
    }

  private:
    // One block of the send queue, in segments of 16 bytes. All of it is big-endian.
    struct Request {
        mlx5_wqe_ctrl_seg control;
        mlx5_wqe_raddr_seg remote;
        union {
            mlx5_wqe_data_seg data;
            mlx5_wqe_atomic_seg atomic;
        };
        mlx5_wqe_data_seg old_value;
    };

    template <typename T> static T *map_on_gpu(void *host, size_t count)
    {
        void *mapped;
        HIP_CHECK(hipHostRegister(host, count * sizeof(T), hipHostRegisterMapped));
        HIP_CHECK(hipHostGetDevicePointer(&mapped, host, 0));
        return static_cast<T *>(mapped);
    }

    __device__ static mlx5_wqe_data_seg data_segment(Keyed memory, uint32_t size)
    {
        return {__builtin_bswap32(size), __builtin_bswap32(memory.key), __builtin_bswap64(memory.address)};
    }

    __device__ Request &begin(uint8_t opcode, uint8_t segments, uint8_t flags, Keyed remote)
    {
        Request &request = requests[posted % request_count];
        request.control = {};
        request.control.opmod_idx_opcode = __builtin_bswap32(posted++ << 8 | opcode);
        request.control.qpn_ds = __builtin_bswap32(number << 8 | segments);
        request.control.fm_ce_se = flags;
        request.remote = {__builtin_bswap64(remote.address), __builtin_bswap32(remote.key), 0};
        return request;
    }

    uint32_t number, request_count, completion_count, consumed = 0;
    uint16_t posted = 0;
    Request *requests;
    mlx5_cqe64 *completions;
    uint32_t *posted_record, *consumed_record;
    uint64_t *doorbell;
};
