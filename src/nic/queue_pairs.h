/* Queue pairs: their numbers and their states. */
#pragma once

#include "nic/objects.h"

/* A queue pair's number is its process's slot (nic/fabric.h) above an index. */
#define MG_QP_INDEX_BITS 14
#define MG_MAX_QUEUE_PAIRS (1U << MG_QP_INDEX_BITS)

enum {
    MG_MAX_LOG_QUEUE_SIZE = 15,
    MG_MAX_RECEIVE_SIZE = 512, /* Of its work request, in bytes. */
    MG_LARGEST_MTU = 5,        /* 4096 bytes. */
    MG_MAX_PENDING_READS = 16,
};

/* The bits of `attr_mask`. */
enum {
    MG_QP_STATE = 1 << 0,
    MG_QP_CURRENT_STATE = 1 << 1,
    MG_QP_ACCESS = 1 << 3,
    MG_QP_PARTITION = 1 << 4,
    MG_QP_PORT = 1 << 5,
    MG_QP_PATH = 1 << 7,
    MG_QP_MTU = 1 << 8,
    MG_QP_TIMEOUT = 1 << 9,
    MG_QP_RETRIES = 1 << 10,
    MG_QP_RNR_RETRIES = 1 << 11,
    MG_QP_RECEIVE_PSN = 1 << 12,
    MG_QP_READS = 1 << 13,
    MG_QP_ALTERNATE_PATH = 1 << 14,
    MG_QP_RNR_TIMER = 1 << 15,
    MG_QP_SEND_PSN = 1 << 16,
    MG_QP_PEER_READS = 1 << 17,
    MG_QP_MIGRATION = 1 << 18,
    MG_QP_PEER = 1 << 20,

    /* What each step of a connection needs. */
    MG_QP_FOR_INIT = MG_QP_PARTITION | MG_QP_PORT | MG_QP_ACCESS,
    MG_QP_FOR_RECEIVING =
        MG_QP_PATH | MG_QP_MTU | MG_QP_PEER | MG_QP_RECEIVE_PSN | MG_QP_PEER_READS | MG_QP_RNR_TIMER,
    MG_QP_FOR_SENDING = MG_QP_TIMEOUT | MG_QP_RETRIES | MG_QP_RNR_RETRIES | MG_QP_SEND_PSN | MG_QP_READS,
};

/* The size of the memory that holds its receive queue, and then its send queue. */
uint64_t mg_queue_pair_buffer_size(const struct mg_queue_pair *model);

/* Makes one like `model`, which has no areas yet. It holds on to the two given. These return 0 or an errno.
 */
int mg_queue_pair_create(struct mg_context *context, const struct mg_queue_pair *model, struct mg_area queues,
                         struct mg_area record, struct mg_queue_pair **queue_pair);
int mg_queue_pair_modify(struct mg_queue_pair *queue_pair, const struct ib_uverbs_modify_qp *changes);

/* Puts it in the error state, in which all of its requests are flushed. */
void mg_queue_pair_break(struct mg_queue_pair *queue_pair);

/* NULL unless it is one of this process's. */
struct mg_queue_pair *mg_queue_pairs_find(uint32_t lid, uint32_t number);

/* Counts through the process's queue pairs, from an index of 0. Returns NULL after the last. */
struct mg_queue_pair *mg_queue_pairs_next(uint32_t *index);

/* "RTR" */
const char *mg_queue_pair_state_name(enum mg_queue_pair_state state);

void mg_queue_pairs_forget(void);
