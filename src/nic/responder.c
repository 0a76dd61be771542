/* Checks each piece of a request against its queue pair and its key, and carries it out. */
#include "nic/responder.h"

#include <endian.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "nic/completions.h"
#include "nic/engine.h"
#include "nic/links.h"
#include "nic/queue_pairs.h"
#include "nic/work_requests.h"

uint32_t mg_responder_room_for(const struct mg_packet *request)
{
    return (uint32_t)mg_max(request->opcode == MLX5_READ ? request->piece_size : 0, MG_REASON_SIZE);
}

uint16_t mg_responder_count_receives(const struct mg_queue_pair *queue_pair)
{
    if (!queue_pair->receives.size)
        return 0;
    return (uint16_t)(mg_dma_read_record(queue_pair->record, MLX5_RECORD_RECEIVES) -
                      queue_pair->responder.next_receive);
}

static void complete_receive(struct mg_queue_pair *queue_pair, struct mg_completion completion)
{
    completion.index = queue_pair->responder.next_receive++;
    mg_completions_add(queue_pair, completion);
}

bool mg_responder_flush_receives(struct mg_queue_pair *queue_pair)
{
    uint16_t count = mg_responder_count_receives(queue_pair);
    for (unsigned i = 0; i < count; i++)
        complete_receive(queue_pair, (struct mg_completion){MLX5_RECEIVE_FAILED, MLX5_FLUSHED});
    return count;
}

/* Always returns false. */
MG_PRINTF(4)
static bool refuse(struct mg_packet *response, enum mg_packet_kind kind, uint8_t detail, const char *format,
                   ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(response->payload, MG_REASON_SIZE, format, arguments);
    va_end(arguments);
    response->kind = kind;
    response->detail = detail;
    response->payload_size = (uint32_t)strlen(response->payload);
    return false;
}

/* A bad request ends the connection at both ends. */
static bool reject(struct mg_queue_pair *queue_pair, struct mg_packet *response, enum mlx5_syndrome syndrome,
                   const char *reason)
{
    mg_queue_pair_break(queue_pair);
    if (!queue_pair->object.is_devx)
        queue_pair->asynchronous_events += mg_event_file_post_asynchronous(
            &queue_pair->object.context->asynchronous,
            syndrome == MLX5_REMOTE_ACCESS ? MG_ASYNC_ACCESS_ERROR : MG_ASYNC_INVALID_REQUEST,
            queue_pair->object.user_handle);
    return refuse(response, MG_PACKET_FAILED, syndrome, "at the peer, %s", reason);
}

static bool admits(const struct mg_queue_pair *queue_pair, const struct mg_packet *request,
                   struct mg_packet *response)
{
    if (!queue_pair)
        return refuse(response, MG_PACKET_DROPPED_FOR_GOOD, 0,
                      "the peer has no such queue pair: has it been destroyed?");
    uint64_t down_until = mg_links_down_until(queue_pair->object.context->nic);
    if (down_until)
        return refuse(response,
                      down_until == MG_LINK_FOR_EVER ? MG_PACKET_DROPPED_FOR_GOOD : MG_PACKET_DROPPED, 0,
                      "the link of the peer's NIC is down");
    if (queue_pair->state != MG_QP_READY_TO_RECEIVE && queue_pair->state != MG_QP_READY_TO_SEND)
        return refuse(
            response, queue_pair->state == MG_QP_ERROR ? MG_PACKET_DROPPED_FOR_GOOD : MG_PACKET_DROPPED, 0,
            "the peer's queue pair is in the state %s", mg_queue_pair_state_name(queue_pair->state));
    const struct ib_uverbs_modify_qp *attributes = &queue_pair->attributes;
    if (attributes->dest.dlid != request->from_lid || attributes->dest_qp_num != request->from_number)
        return refuse(response, MG_PACKET_DROPPED_FOR_GOOD, 0,
                      "the peer's queue pair is connected to 0x%x at LID %u instead", attributes->dest_qp_num,
                      attributes->dest.dlid);
    /* Most such pieces only follow a refused one, and their sender ignores the answer. */
    if (request->sequence != queue_pair->responder.sequence ||
        (request->offset && request->offset != queue_pair->responder.received))
        return refuse(response, MG_PACKET_DROPPED_FOR_GOOD, 0,
                      "it is out of sequence: the peer's rq_psn, 0x%x, must be this queue pair's sq_psn",
                      attributes->rq_psn);
    bool takes_receive = mg_opcode_is_send(request->opcode) || request->opcode == MLX5_WRITE_IMMEDIATE;
    if (takes_receive && !mg_responder_count_receives(queue_pair))
        return refuse(response, MG_PACKET_NO_RECEIVE, attributes->min_rnr_timer,
                      "the peer has posted no receive");
    return true;
}

static bool is_well_formed(const struct mg_packet *request)
{
    const struct mg_nic_atomic *atomic = (const struct mg_nic_atomic *)request->payload;
    if (mg_opcode_is_atomic(request->opcode))
        return request->payload_size == sizeof *atomic && (atomic->size == 4 || atomic->size == 8) &&
               request->size == atomic->size && !request->offset && request->piece_size == atomic->size;
    return mg_opcode_name(request->opcode) && request->opcode != MLX5_NOP &&
           (uint64_t)request->offset + request->piece_size <= request->size &&
           request->payload_size == (request->opcode == MLX5_READ ? 0 : request->piece_size);
}

static bool receive(struct mg_queue_pair *queue_pair, const struct mg_packet *request,
                    struct mg_packet *response)
{
    struct mg_work_request posted;
    char reason[MG_REASON_SIZE];
    enum mlx5_syndrome syndrome =
        mg_work_request_fetch_receive(queue_pair, queue_pair->responder.next_receive, &posted, reason);
    if (!syndrome && posted.size < request->size) {
        syndrome = MLX5_LOCAL_LENGTH;
        snprintf(reason, sizeof reason, "it has room for %u bytes", posted.size);
    }
    if (!syndrome && !(syndrome = mg_work_request_scatter(queue_pair, &posted, request->offset,
                                                          request->payload, request->piece_size, reason)))
        return true;
    mg_queue_pair_break(queue_pair);
    complete_receive(queue_pair, (struct mg_completion){MLX5_RECEIVE_FAILED, syndrome});
    return refuse(response, MG_PACKET_FAILED,
                  syndrome == MLX5_LOCAL_LENGTH ? MLX5_REMOTE_INVALID_REQUEST : MLX5_REMOTE_OPERATION,
                  "in the peer's receive %u, %s", posted.index, reason);
}

/* An old value of 8 bytes goes back in the host's order, and one of 4 bytes big-endian. */
static bool update(struct mg_area area, const struct mg_nic_atomic *atomic, struct mg_packet *response)
{
    uint64_t old;
    if (!mg_dma_atomic(MG_DMA_PAYLOAD, area, atomic, &old))
        return false;
    old = atomic->size == sizeof(uint32_t) ? htobe32((uint32_t)old) : old;
    memcpy(response->payload, &old, atomic->size);
    return true;
}

static bool access_memory(struct mg_queue_pair *queue_pair, const struct mg_packet *request,
                          struct mg_packet *response)
{
    bool is_atomic = mg_opcode_is_atomic(request->opcode), is_read = request->opcode == MLX5_READ;
    uint32_t access = is_atomic ? IB_UVERBS_ACCESS_REMOTE_ATOMIC
                      : is_read ? IB_UVERBS_ACCESS_REMOTE_READ
                                : IB_UVERBS_ACCESS_REMOTE_WRITE;
    char reason[MG_REASON_SIZE];
    if (!request->size)
        return true;
    if (!(queue_pair->attributes.qp_access_flags & access)) {
        snprintf(reason, sizeof reason, "the queue pair's access flags lack %s",
                 mg_regions_access_name(access));
        return reject(queue_pair, response, MLX5_REMOTE_INVALID_REQUEST, reason);
    }
    if (is_atomic && request->address % request->size) {
        snprintf(reason, sizeof reason, "0x%" PRIx64 " is not a multiple of %u", request->address,
                 request->size);
        return reject(queue_pair, response, MLX5_REMOTE_INVALID_REQUEST, reason);
    }
    struct mg_area area;
    if (!mg_regions_resolve(queue_pair,
                            (struct mg_keyed_range){request->address, request->size, request->key}, access,
                            &area, reason))
        return reject(queue_pair, response, MLX5_REMOTE_ACCESS, reason);
    area = mg_area_at(area, request->offset);
    response->payload_size = is_atomic || is_read ? request->piece_size : 0;
    bool is_done = is_atomic ? update(area, (const struct mg_nic_atomic *)request->payload, response)
                   : is_read ? mg_dma_read(MG_DMA_PAYLOAD, area, response->payload, request->piece_size)
                             : mg_dma_write(MG_DMA_PAYLOAD, area, request->payload, request->piece_size);
    return is_done || reject(queue_pair, response, MLX5_REMOTE_ACCESS, MG_REGION_IS_UNMAPPED);
}

static void finish_message(struct mg_queue_pair *queue_pair, const struct mg_packet *request)
{
    queue_pair->responder.received = 0;
    queue_pair->responder.sequence = (queue_pair->responder.sequence + 1) & MLX5_NUMBER_MASK;
    enum mlx5_completion_kind kind = request->opcode == MLX5_SEND             ? MLX5_RECEIVED_SEND
                                     : request->opcode == MLX5_SEND_IMMEDIATE ? MLX5_RECEIVED_SEND_IMMEDIATE
                                                                              : MLX5_RECEIVED_WRITE_IMMEDIATE;
    if (mg_opcode_is_send(request->opcode) || request->opcode == MLX5_WRITE_IMMEDIATE)
        complete_receive(queue_pair, (struct mg_completion){
                                         kind, .is_solicited = request->is_solicited, .size = request->size,
                                         .immediate = kind == MLX5_RECEIVED_SEND ? 0 : request->immediate});
}

bool mg_responder_take_request(const struct mg_packet *request, struct mg_packet *response)
{
    mg_packet_begin_response(response, request, MG_PACKET_DONE, mg_engine_rank());
    struct mg_queue_pair *queue_pair = mg_queue_pairs_find(request->to_lid, request->to_number);
    if (!admits(queue_pair, request, response))
        return true;
    queue_pair->peer_rank = request->from_rank;
    if (!is_well_formed(request))
        return !reject(queue_pair, response, MLX5_REMOTE_INVALID_REQUEST, "the request is malformed");
    if (!(mg_opcode_is_send(request->opcode) ? receive : access_memory)(queue_pair, request, response))
        return true;
    queue_pair->responder.received = request->offset + request->piece_size;
    bool is_last = queue_pair->responder.received == request->size;
    if (is_last)
        finish_message(queue_pair, request);
    return is_last || request->opcode == MLX5_READ;
}
