/* Writes completions, and posts an event when an armed queue has one. */
#include "nic/completions.h"

#include <endian.h>

#include "nic/dma.h"
#include "nic/reports.h"

/* A doorbell keeps only its last store, so the records must tell which queues have been armed. The driver
 * swaps this, which no arming writes, into the word for it. The provider never reads that word. */
#define ARMING_TAKEN UINT32_MAX

static uint32_t swap_arming(const struct mg_completion_queue *queue)
{
    const struct mg_nic_atomic swap = {.size = sizeof(uint32_t), .operand = ARMING_TAKEN, .mask = UINT32_MAX};
    uint64_t old = ARMING_TAKEN;
    mg_dma_atomic(MG_DMA_RECORD, mg_area_at(queue->record, MLX5_RECORD_ARM), &swap, &old);
    return be32toh((uint32_t)old);
}

static void release(struct mg_object *object)
{
    struct mg_completion_queue *queue = (struct mg_completion_queue *)object;
    if (queue->channel) {
        LIST_REMOVE(queue, on_page);
        queue->channel->object.users--;
    }
    queue->page->object.users--;
    mg_area_release(&queue->ring);
    mg_area_release(&queue->record);
}

struct mg_completion_queue *mg_completion_queue_create(struct mg_context *context,
                                                       const struct mg_completion_queue *model)
{
    struct mg_completion_queue *queue =
        mg_object_create(context, MG_OBJECT_COMPLETION_QUEUE, sizeof *queue, release);
    struct mg_object object = queue->object;
    *queue = *model;
    queue->object = object;
    queue->page->object.users++;
    if (queue->channel) {
        LIST_INSERT_HEAD(&queue->page->completion_queues, queue, on_page);
        queue->channel->object.users++;
        swap_arming(queue);
    }
    return queue;
}

static void notify(struct mg_completion_queue *queue)
{
    queue->arming = MG_UNARMED;
    queue->events += mg_event_file_post_completion(&queue->channel->file, queue->object.user_handle);
}

void mg_completion_queue_take_arming(struct mg_completion_queue *queue)
{
    uint32_t word = swap_arming(queue);
    if (word == ARMING_TAKEN)
        return;
    bool wants_solicited = word & MLX5_ARM_SOLICITED && queue->arming != MG_ARMED;
    queue->arming = wants_solicited ? MG_ARMED_FOR_SOLICITED : MG_ARMED;
    /* The word says how far the program had polled, and anything later counts. */
    uint32_t unseen = (queue->produced - word) & MLX5_NUMBER_MASK;
    if (unseen > (wants_solicited ? queue->produced - queue->produced_at_last_solicited : 0))
        notify(queue);
}

static bool has_room(const struct mg_queue_pair *queue_pair, struct mg_completion_queue *queue)
{
    if (queue->ignores_overrun || queue->has_overrun)
        return !queue->has_overrun;
    uint32_t consumed = mg_dma_read_record(queue->record, MLX5_RECORD_CONSUMED);
    if (((queue->produced - consumed) & MLX5_NUMBER_MASK) < queue->size)
        return true;
    queue->has_overrun = true;
    mg_reports_overrun(queue_pair, queue);
    if (!queue->object.is_devx)
        queue->asynchronous_events += mg_event_file_post_asynchronous(
            &queue->object.context->asynchronous, MG_ASYNC_COMPLETION_QUEUE_ERROR, queue->object.user_handle);
    return false;
}

void mg_completions_add(const struct mg_queue_pair *queue_pair, struct mg_completion completion)
{
    bool is_send = completion.kind == MLX5_REQUEST_DONE || completion.kind == MLX5_REQUEST_FAILED;
    struct mg_completion_queue *queue =
        is_send ? queue_pair->sends.completions : queue_pair->receives.completions;
    if (!has_room(queue_pair, queue))
        return;
    const struct mlx5_completion entry = {
        .source_lid = htobe16(queue_pair->attributes.dest.dlid),
        .source_number = htobe32(queue_pair->attributes.dest_qp_num),
        .user_index = htobe32(queue_pair->user_index),
        .immediate = completion.immediate,
        .length = htobe32(completion.size),
        .syndrome = completion.syndrome,
        .opcode_and_number = htobe32((uint32_t)completion.opcode << 24 | queue_pair->number),
        .index = htobe16(completion.index),
        .kind_and_owner = (uint8_t)(completion.kind << 4 | completion.is_solicited << 1 |
                                    queue->produced / queue->size % 2),
    };
    uint64_t end = (queue->is_collapsed ? 1 : queue->produced % queue->size + 1ULL) * queue->stride;
    mg_dma_write(MG_DMA_COMPLETION, mg_area_at(queue->ring, end - sizeof entry), &entry, sizeof entry);
    queue->produced++;
    bool is_urgent = completion.is_solicited || completion.syndrome;
    if (is_urgent)
        queue->produced_at_last_solicited = queue->produced;
    if (queue->arming == MG_ARMED || (queue->arming == MG_ARMED_FOR_SOLICITED && is_urgent))
        notify(queue);
}
