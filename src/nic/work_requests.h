/* Reads work requests from their queues, and moves the data that they name. Each function returns
 * MLX5_SUCCESS, or the syndrome of a failure and its `reason`, which holds MG_REASON_SIZE bytes. */
#pragma once

#include "nic/dma.h"
#include "nic/mlx5.h"
#include "nic/regions.h"

#define MG_MAX_MESSAGE_SIZE (1U << 30)

struct mg_work_request {
    uint16_t index, blocks;
    uint8_t opcode, flags; /* As in its control segment. */
    uint32_t immediate;    /* Big-endian, as it stays. */
    uint32_t size;
    struct mg_keyed_range remote;
    struct mg_nic_atomic atomic;
    unsigned part_count;
    struct mg_work_part {
        struct mg_keyed_range range;
        const uint8_t *inline_data; /* In `bytes`, or NULL. */
    } parts[MLX5_MAX_SEGMENTS];
    _Alignas(uint64_t) uint8_t bytes[(MLX5_MAX_SEGMENTS + 1) * MLX5_SEGMENT_SIZE];
};

static inline bool mg_opcode_is_atomic(uint8_t opcode)
{
    return opcode == MLX5_COMPARE_SWAP || opcode == MLX5_FETCH_ADD || opcode == MLX5_MASKED_COMPARE_SWAP ||
           opcode == MLX5_MASKED_FETCH_ADD;
}

static inline bool mg_opcode_is_send(uint8_t opcode)
{
    return opcode == MLX5_SEND || opcode == MLX5_SEND_IMMEDIATE;
}

/* Whether data comes back. */
static inline bool mg_opcode_fetches(uint8_t opcode)
{
    return opcode == MLX5_READ || mg_opcode_is_atomic(opcode);
}

/* "RDMA write". NULL for an opcode that is not implemented. */
const char *mg_opcode_name(uint8_t opcode);

/* Even after a failure, `index`, `blocks` and `opcode` are set. */
enum mlx5_syndrome mg_work_request_fetch_send(const struct mg_queue_pair *queue_pair, uint16_t index,
                                              struct mg_work_request *request, char *reason);
enum mlx5_syndrome mg_work_request_fetch_receive(const struct mg_queue_pair *queue_pair, uint16_t index,
                                                 struct mg_work_request *request, char *reason);

/* Checks the keys of all of a send queue's request, so that none of a bad one is sent. */
enum mlx5_syndrome mg_work_request_check(const struct mg_queue_pair *queue_pair,
                                         const struct mg_work_request *request, char *reason);

/* These move `size` bytes of the message from `offset` on, which must be within it. */
enum mlx5_syndrome mg_work_request_gather(const struct mg_queue_pair *queue_pair,
                                          const struct mg_work_request *request, uint32_t offset, void *to,
                                          uint32_t size, char *reason);
enum mlx5_syndrome mg_work_request_scatter(const struct mg_queue_pair *queue_pair,
                                           const struct mg_work_request *request, uint32_t offset,
                                           const void *from, uint32_t size, char *reason);
