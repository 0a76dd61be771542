/* Completion queues, and their events. */
#pragma once

#include "nic/mlx5.h"
#include "nic/objects.h"

#define MG_MAX_LOG_COMPLETIONS 22
#define MG_COMPLETION_VECTORS 8

/* Makes a queue like `model`, whose areas it takes over. */
struct mg_completion_queue *mg_completion_queue_create(struct mg_context *context,
                                                       const struct mg_completion_queue *model);

struct mg_completion {
    enum mlx5_completion_kind kind;
    enum mlx5_syndrome syndrome;
    uint8_t opcode;
    bool is_solicited;
    uint16_t index;
    uint32_t size, immediate;
};

/* Writes to the queue pair's completion queue for sends or for receives, as the kind says. */
void mg_completions_add(const struct mg_queue_pair *queue_pair, struct mg_completion completion);

/* For when the doorbell that it shares with others has been rung. */
void mg_completion_queue_take_arming(struct mg_completion_queue *queue);
