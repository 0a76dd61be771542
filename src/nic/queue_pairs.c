/* Makes queue pairs, and takes them from state to state. */
#include "nic/queue_pairs.h"

#include <errno.h>
#include <string.h>

#include "driver/ioctls.h"
#include "nic/engine.h"
#include "nic/fabric.h"
#include "nic/links.h"
#include "nic/mlx5.h"
#include "nic/requester.h"

static struct mg_table queue_pairs;
static uint32_t last_index;

/* Adds `change` to the users of each object that a queue pair uses. */
static void count_uses(const struct mg_queue_pair *queue_pair, int change)
{
    struct mg_object *used[] = {queue_pair->domain, (struct mg_object *)queue_pair->page,
                                (struct mg_object *)queue_pair->sends.completions,
                                (struct mg_object *)queue_pair->receives.completions};
    for (size_t i = 0; i < MG_COUNT(used); i++)
        if (used[i])
            used[i]->users += (unsigned)change;
}

static void release(struct mg_object *object)
{
    struct mg_queue_pair *queue_pair = (struct mg_queue_pair *)object;
    mg_engine_set_busy(queue_pair, false);
    LIST_REMOVE(queue_pair, on_page);
    mg_table_remove(&queue_pairs, queue_pair->number % MG_MAX_QUEUE_PAIRS);
    count_uses(queue_pair, -1);
    mg_area_release(&queue_pair->sends.ring);
    mg_area_release(&queue_pair->receives.ring);
    mg_area_release(&queue_pair->record);
}

static uint64_t receive_queue_size(const struct mg_queue_pair *model)
{
    return (uint64_t)model->receives.size * model->receives.stride;
}

uint64_t mg_queue_pair_buffer_size(const struct mg_queue_pair *model)
{
    return receive_queue_size(model) + (uint64_t)model->sends.size * MLX5_BLOCK_SIZE;
}

int mg_queue_pair_create(struct mg_context *context, const struct mg_queue_pair *model, struct mg_area queues,
                         struct mg_area record, struct mg_queue_pair **created)
{
    if (model->receives.size &&
        (model->receives.stride < MLX5_SEGMENT_SIZE || model->receives.stride > MG_MAX_RECEIVE_SIZE))
        return EINVAL;
    /* Numbers are reused as late as can be, so that a late packet finds no queue pair. */
    for (uint32_t tries = 0; mg_table_get(&queue_pairs, last_index = (last_index + 1) % MG_MAX_QUEUE_PAIRS);
         tries++)
        if (tries == MG_MAX_QUEUE_PAIRS)
            return ENOMEM;
    struct mg_queue_pair *queue_pair = *created =
        mg_object_create(context, MG_OBJECT_QUEUE_PAIR, sizeof *queue_pair, release);
    struct mg_object object = queue_pair->object;
    *queue_pair = *model;
    queue_pair->object = object;
    queue_pair->number = mg_fabric_slot() << MG_QP_INDEX_BITS | last_index;
    queue_pair->peer_rank = -1;
    mg_table_put(&queue_pairs, last_index, queue_pair);
    LIST_INSERT_HEAD(&queue_pair->page->queue_pairs, queue_pair, on_page);
    count_uses(queue_pair, 1);
    if (model->receives.size)
        queue_pair->receives.ring = mg_area_hold(queues);
    if (model->sends.size)
        queue_pair->sends.ring = mg_area_hold(mg_area_at(queues, receive_queue_size(model)));
    queue_pair->record = mg_area_hold(record);
    return 0;
}

/* As Linux's table for reliable connections has it. */
static bool is_allowed(enum mg_queue_pair_state from, enum mg_queue_pair_state to, uint32_t mask)
{
    enum {
        WHILE_SENDING =
            MG_QP_CURRENT_STATE | MG_QP_ALTERNATE_PATH | MG_QP_ACCESS | MG_QP_RNR_TIMER | MG_QP_MIGRATION,
    };
    static const struct {
        enum mg_queue_pair_state from, to;
        uint32_t required, optional;
    } steps[] = {
        {MG_QP_RESET, MG_QP_INIT, MG_QP_FOR_INIT, 0},
        {MG_QP_INIT, MG_QP_INIT, 0, MG_QP_FOR_INIT},
        {MG_QP_INIT, MG_QP_READY_TO_RECEIVE, MG_QP_FOR_RECEIVING,
         MG_QP_ALTERNATE_PATH | MG_QP_ACCESS | MG_QP_PARTITION},
        {MG_QP_READY_TO_RECEIVE, MG_QP_READY_TO_SEND, MG_QP_FOR_SENDING, WHILE_SENDING},
        {MG_QP_READY_TO_SEND, MG_QP_READY_TO_SEND, 0, WHILE_SENDING},
    };
    mask &= ~MG_QP_STATE;
    if (to == MG_QP_RESET || to == MG_QP_ERROR)
        return !mask && (from != MG_QP_RESET || to == MG_QP_RESET);
    for (size_t i = 0; i < MG_COUNT(steps); i++)
        if (steps[i].from == from && steps[i].to == to)
            return (mask & ~steps[i].optional) == steps[i].required;
    return false;
}

static void merge(struct ib_uverbs_modify_qp *attributes, const struct ib_uverbs_modify_qp *changes)
{
#define FIELD(bit, name)                                                      \
    {                                                                         \
        bit, offsetof(struct ib_uverbs_modify_qp, name), sizeof changes->name \
    }
    static const struct {
        uint32_t bit;
        size_t offset, size;
    } fields[] = {
        FIELD(MG_QP_ACCESS, qp_access_flags),
        FIELD(MG_QP_PARTITION, pkey_index),
        FIELD(MG_QP_PORT, port_num),
        FIELD(MG_QP_PATH, dest),
        FIELD(MG_QP_MTU, path_mtu),
        FIELD(MG_QP_TIMEOUT, timeout),
        FIELD(MG_QP_RETRIES, retry_cnt),
        FIELD(MG_QP_RNR_RETRIES, rnr_retry),
        FIELD(MG_QP_RECEIVE_PSN, rq_psn),
        FIELD(MG_QP_READS, max_rd_atomic),
        FIELD(MG_QP_RNR_TIMER, min_rnr_timer),
        FIELD(MG_QP_SEND_PSN, sq_psn),
        FIELD(MG_QP_PEER_READS, max_dest_rd_atomic),
        FIELD(MG_QP_PEER, dest_qp_num),
    };
#undef FIELD
    for (size_t i = 0; i < MG_COUNT(fields); i++)
        if (changes->attr_mask & fields[i].bit)
            memcpy((char *)attributes + fields[i].offset, (const char *)changes + fields[i].offset,
                   fields[i].size);
    /* The hardware's fields are this wide. */
    attributes->timeout %= 32;
    attributes->min_rnr_timer %= 32;
    attributes->retry_cnt %= 8;
    attributes->rnr_retry %= 8;
    attributes->rq_psn &= MLX5_NUMBER_MASK;
    attributes->sq_psn &= MLX5_NUMBER_MASK;
    attributes->dest_qp_num &= MLX5_NUMBER_MASK;
}

static bool are_valid(const struct ib_uverbs_modify_qp *attributes, uint32_t mask)
{
    const struct ib_uverbs_qp_dest *path = &attributes->dest;
    return (!(mask & MG_QP_PORT) || attributes->port_num == MG_NIC_PORT) && attributes->pkey_index == 0 &&
           (!(mask & MG_QP_PATH) ||
            (path->port_num == MG_NIC_PORT && (!path->is_global || !path->sgid_index))) &&
           (!(mask & MG_QP_MTU) || (attributes->path_mtu >= 1 && attributes->path_mtu <= MG_LARGEST_MTU)) &&
           attributes->max_rd_atomic <= MG_MAX_PENDING_READS &&
           attributes->max_dest_rd_atomic <= MG_MAX_PENDING_READS;
}

int mg_queue_pair_modify(struct mg_queue_pair *queue_pair, const struct ib_uverbs_modify_qp *changes)
{
    uint32_t mask = changes->attr_mask;
    enum mg_queue_pair_state from = queue_pair->state, to = mask & MG_QP_STATE ? changes->qp_state : from;
    if (to == MG_QP_DRAINING)
        return mg_ioctl_refuse("the state SQD of a queue pair");
    struct ib_uverbs_modify_qp attributes = queue_pair->attributes;
    merge(&attributes, changes);
    if (!is_allowed(from, to, mask) || !are_valid(&attributes, mask))
        return EINVAL;
    queue_pair->attributes = attributes;
    queue_pair->state = to;
    if (to == MG_QP_RESET) {
        queue_pair->attributes = (struct ib_uverbs_modify_qp){0};
        queue_pair->requester = (struct mg_requester){0};
        queue_pair->responder = (struct mg_responder){0};
        queue_pair->peer_rank = -1;
        queue_pair->traced = NULL;
    }
    if (mask & MG_QP_RECEIVE_PSN)
        queue_pair->responder.sequence = attributes.rq_psn;
    if (mask & MG_QP_SEND_PSN)
        mg_requester_begin(queue_pair);
    mg_engine_set_busy(queue_pair, true);
    return 0;
}

void mg_queue_pair_break(struct mg_queue_pair *queue_pair)
{
    queue_pair->state = MG_QP_ERROR;
    mg_engine_set_busy(queue_pair, true);
}

struct mg_queue_pair *mg_queue_pairs_find(uint32_t lid, uint32_t number)
{
    struct mg_queue_pair *found = mg_table_get(&queue_pairs, number % MG_MAX_QUEUE_PAIRS);
    return found && found->number == number && found->object.context->lid == lid ? found : NULL;
}

struct mg_queue_pair *mg_queue_pairs_next(uint32_t *index)
{
    struct mg_queue_pair *found = NULL;
    while (!found && *index < queue_pairs.end)
        found = mg_table_get(&queue_pairs, (*index)++);
    return found;
}

const char *mg_queue_pair_state_name(enum mg_queue_pair_state state)
{
    static const char *const names[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
    return names[state];
}

void mg_queue_pairs_forget(void)
{
    queue_pairs = (struct mg_table){0};
}
