/* Sends work requests in order, and completes them as the responses come. When one is refused it starts over
 * from there, as InfiniBand does: requests stay in their queue until they complete. */
#include "nic/requester.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "inject/inject.h"
#include "nic/completions.h"
#include "nic/engine.h"
#include "nic/links.h"
#include "nic/queue_pairs.h"
#include "nic/reports.h"
#include "nic/tracing.h"
#include "node/identity.h"

enum {
    PACKETS_IN_A_TURN = 64,
    ENDLESS_RNR_RETRIES = 7,
    TIMEOUT_UNIT_NS = 4096,
    RETRY_DIVISOR = 4, /* The pause before a retry is this fraction of the wait so far. */
    LEAST_PAUSE_NS = 20000,
    MOST_PAUSE_NS = 10000000,

    /* An emulated rank may be this much later than a real one. Nor does a request to a peer that has gone
     * fail sooner, since on hardware a program that is about to end never sees that failure. */
    LEAST_PATIENCE_NS = 1000000000,
};

static void start_over(struct mg_requester *requester)
{
    static uint32_t attempts;
    requester->attempt = ++attempts;
    requester->next = requester->oldest;
    requester->next_sequence = requester->oldest_sequence;
    requester->sent = 0;
}

void mg_requester_begin(struct mg_queue_pair *queue_pair)
{
    queue_pair->requester.oldest_sequence = queue_pair->attributes.sq_psn;
    start_over(&queue_pair->requester);
}

void mg_requester_take_doorbell(struct mg_queue_pair *queue_pair)
{
    struct mg_requester *requester = &queue_pair->requester;
    if (queue_pair->state == MG_QP_RESET || !queue_pair->sends.size)
        return;
    uint16_t posted = (uint16_t)mg_dma_read_record(queue_pair->record, MLX5_RECORD_SENDS);
    /* Threads that post at once may store their counts out of order. */
    if ((uint16_t)(posted - requester->posted - 1) > INT16_MAX)
        return;
    if (!mg_requester_has_work(queue_pair))
        requester->busy_since_ns = mg_clock_ns();
    requester->posted = posted;
    mg_engine_set_busy(queue_pair, true);
}

static void complete_oldest(struct mg_queue_pair *queue_pair, const struct mg_work_request *request,
                            enum mlx5_syndrome syndrome)
{
    struct mg_requester *requester = &queue_pair->requester;
    if (syndrome || request->flags & MLX5_SIGNALED)
        mg_completions_add(queue_pair, (struct mg_completion){
                                           syndrome ? MLX5_REQUEST_FAILED : MLX5_REQUEST_DONE, syndrome,
                                           request->opcode, .index = request->index, .size = request->size});
    requester->oldest += request->blocks;
    requester->refused_since_ns = 0;
}

static void fail_oldest(struct mg_queue_pair *queue_pair, enum mlx5_syndrome syndrome, const char *reason)
{
    struct mg_work_request request;
    mg_work_request_fetch_send(queue_pair, queue_pair->requester.oldest, &request, (char[MG_REASON_SIZE]){0});
    if (syndrome != MLX5_FLUSHED)
        mg_reports_failure(queue_pair, &request, syndrome, reason);
    mg_queue_pair_break(queue_pair);
    complete_oldest(queue_pair, &request, syndrome);
}

/* Returns how long the oldest request has been refused. */
static uint64_t pause_before_retry(struct mg_requester *requester, const char *reason, uint64_t least_ns)
{
    uint64_t now = mg_clock_ns();
    if (!requester->refused_since_ns)
        requester->refused_since_ns = now;
    uint64_t waited = now - requester->refused_since_ns;
    requester->retry_at_ns = now + mg_max(least_ns, mg_min(waited / RETRY_DIVISOR, MOST_PAUSE_NS));
    snprintf(requester->refusal, sizeof requester->refusal, "%s", reason);
    start_over(requester);
    return waited;
}

/* Where nothing can come of the retries, they are not waited for. */
static void retry_dropped(struct mg_queue_pair *queue_pair, const char *reason, bool is_for_good)
{
    const struct ib_uverbs_modify_qp *attributes = &queue_pair->attributes;
    uint64_t patience =
        is_for_good ? 0 : ((uint64_t)TIMEOUT_UNIT_NS << attributes->timeout) * (attributes->retry_cnt + 1U);
    uint64_t waited = pause_before_retry(&queue_pair->requester, reason, LEAST_PAUSE_NS);
    if (attributes->timeout && waited > mg_max(patience, LEAST_PATIENCE_NS))
        fail_oldest(queue_pair, MLX5_RETRIES_EXCEEDED, reason);
}

/* 10 µs for 1, 20 for 2, 30 for 3, and twice as long for each two more. 0 stands for 32. */
static uint64_t rnr_delay_ns(unsigned timer)
{
    timer = timer % 32 ? timer % 32 : 32;
    return timer == 1 ? 10000 : (timer % 2 ? 15000ULL : 10000ULL) << timer / 2;
}

static void retry_without_receive(struct mg_queue_pair *queue_pair, const char *reason, unsigned timer)
{
    struct mg_requester *requester = &queue_pair->requester;
    unsigned allowed = queue_pair->attributes.rnr_retry;
    uint64_t waited = pause_before_retry(requester, reason, mg_min(rnr_delay_ns(timer), MOST_PAUSE_NS));
    /* With no retries at all, the program claims that its receives come first, however slow the ranks. */
    uint64_t patience = allowed ? mg_max(allowed * rnr_delay_ns(timer), LEAST_PATIENCE_NS) : 0;
    if (allowed != ENDLESS_RNR_RETRIES && waited >= patience)
        fail_oldest(queue_pair, MLX5_RNR_RETRIES_EXCEEDED, reason);
}

static void retry_unreachable(struct mg_queue_pair *queue_pair, int cause)
{
    char reason[MG_REASON_SIZE];
    if (cause == ENOENT)
        snprintf(reason, sizeof reason, "no NIC has that LID and queue pair");
    else if (cause == ECONNREFUSED || cause == ECONNRESET || cause == EPIPE)
        snprintf(reason, sizeof reason, "the peer's process has ended, or cannot be reached");
    else
        snprintf(reason, sizeof reason, "morgana cannot reach the peer: %s", strerror(cause));
    retry_dropped(queue_pair, reason, true);
}

/* Anything that stops the next request takes effect once the earlier ones have completed. */
static bool has_path(struct mg_queue_pair *queue_pair)
{
    struct mg_requester *requester = &queue_pair->requester;
    uint64_t down_until = mg_links_down_until(queue_pair->object.context->nic);
    if (down_until && requester->next == requester->oldest && !requester->sent)
        retry_dropped(queue_pair, "the link of this rank's NIC is down", down_until == MG_LINK_FOR_EVER);
    if (down_until && !requester->sent)
        return false;
    struct mg_fabric_address peer = {mg_identity_node_of(queue_pair->attributes.dest.dlid),
                                     queue_pair->attributes.dest_qp_num >> MG_QP_INDEX_BITS};
    if (!requester->connection && !(requester->connection = mg_fabric_connect(peer)))
        retry_unreachable(queue_pair, errno);
    return requester->connection;
}

static void describe_piece(struct mg_packet *header, const struct mg_queue_pair *queue_pair,
                           const struct mg_work_request *request)
{
    const struct mg_requester *requester = &queue_pair->requester;
    uint32_t piece_size = (uint32_t)mg_min(request->size - requester->sent, MG_PACKET_MAX_PAYLOAD);
    *header = (struct mg_packet){
        .kind = MG_PACKET_REQUEST,
        .opcode = request->opcode,
        .is_solicited = !!(request->flags & MLX5_SOLICITED),
        .payload_size = mg_opcode_is_atomic(request->opcode) ? sizeof request->atomic
                        : request->opcode == MLX5_READ       ? 0
                                                             : piece_size,
        .to_lid = queue_pair->attributes.dest.dlid,
        .from_lid = queue_pair->object.context->lid,
        .to_number = queue_pair->attributes.dest_qp_num,
        .from_number = queue_pair->number,
        .from_rank = mg_engine_rank(),
        .sequence = requester->next_sequence,
        .attempt = requester->attempt,
        .size = request->size,
        .offset = requester->sent,
        .piece_size = piece_size,
        .key = request->remote.key,
        .address = request->remote.address,
        .immediate = request->immediate,
    };
}

/* Returns false if it must wait. */
static bool send_piece(struct mg_queue_pair *queue_pair, const struct mg_work_request *request,
                       enum mlx5_syndrome *syndrome, char *reason)
{
    struct mg_requester *requester = &queue_pair->requester;
    struct mg_packet header;
    describe_piece(&header, queue_pair, request);
    struct mg_packet *packet =
        has_path(queue_pair) ? mg_connection_reserve(requester->connection, header.payload_size) : NULL;
    if (!packet)
        return false;
    *packet = header;
    if (mg_opcode_is_atomic(request->opcode))
        memcpy(packet->payload, &request->atomic, sizeof request->atomic);
    else if ((*syndrome = mg_work_request_gather(queue_pair, request, header.offset, packet->payload,
                                                 header.payload_size, reason)))
        return false;
    mg_connection_send(requester->connection, packet);
    requester->sent += header.piece_size;
    if (requester->sent == request->size) {
        requester->sent = 0;
        requester->next += request->blocks;
        requester->next_sequence = (requester->next_sequence + 1) & MLX5_NUMBER_MASK;
    }
    return true;
}

/* Tells --inject of each request once, however often it is sent. */
static void count_request(struct mg_queue_pair *queue_pair, const struct mg_work_request *request)
{
    struct mg_requester *requester = &queue_pair->requester;
    if (request->index != requester->first_uncounted)
        return;
    requester->first_uncounted += request->blocks;
    mg_inject_before_request(queue_pair->object.context->nic);
}

static bool take_step(struct mg_queue_pair *queue_pair)
{
    struct mg_requester *requester = &queue_pair->requester;
    struct mg_work_request request;
    char reason[MG_REASON_SIZE];
    bool is_oldest = requester->next == requester->oldest;
    enum mlx5_syndrome syndrome = mg_work_request_fetch_send(queue_pair, requester->next, &request, reason);
    if (!syndrome && !requester->sent)
        syndrome = mg_work_request_check(queue_pair, &request, reason);
    if (!syndrome && requester->sent > request.size)
        requester->sent = request.size; /* The program has overwritten it. The peer will refuse the piece. */
    bool is_local = syndrome || request.opcode == MLX5_NOP;
    if ((is_local || (request.flags & MLX5_FENCES && !requester->sent)) && !is_oldest)
        return false;
    count_request(queue_pair, &request);
    if (!is_local && send_piece(queue_pair, &request, &syndrome, reason))
        return true;
    if (syndrome && is_oldest) {
        fail_oldest(queue_pair, syndrome, reason);
    } else if (is_local) {
        complete_oldest(queue_pair, &request, MLX5_SUCCESS);
        requester->next = requester->oldest;
    }
    return is_local;
}

bool mg_requester_advance(struct mg_queue_pair *queue_pair)
{
    struct mg_requester *requester = &queue_pair->requester;
    unsigned steps = 0;
    for (; queue_pair->state == MG_QP_ERROR && mg_requester_has_work(queue_pair); steps++)
        fail_oldest(queue_pair, MLX5_FLUSHED, NULL);
    if (!requester->refused_since_ns) {
        while (queue_pair->state == MG_QP_READY_TO_SEND && requester->next != requester->posted &&
               steps < PACKETS_IN_A_TURN && take_step(queue_pair))
            steps++;
    } else if (requester->next == requester->oldest && mg_clock_ns() >= requester->retry_at_ns) {
        /* Only the refused request is tried, and that is no progress until it is answered. */
        while (requester->next == requester->oldest && queue_pair->state == MG_QP_READY_TO_SEND &&
               requester->refused_since_ns && take_step(queue_pair)) {
        }
    }
    return steps;
}

static enum mlx5_syndrome take_data(const struct mg_queue_pair *queue_pair,
                                    const struct mg_work_request *request, const struct mg_packet *response,
                                    char *reason)
{
    if (response->opcode != request->opcode || response->size != request->size ||
        (uint64_t)response->offset + response->payload_size > request->size) {
        snprintf(reason, MG_REASON_SIZE,
                 "the program overwrote it in the send queue before it had completed");
        return MLX5_LOCAL_OPERATION;
    }
    if (!mg_opcode_fetches(request->opcode))
        return MLX5_SUCCESS;
    return mg_work_request_scatter(queue_pair, request, response->offset, response->payload,
                                   response->payload_size, reason);
}

static void take_success(struct mg_queue_pair *queue_pair, const struct mg_packet *response)
{
    struct mg_requester *requester = &queue_pair->requester;
    struct mg_work_request request;
    char reason[MG_REASON_SIZE];
    enum mlx5_syndrome syndrome = mg_work_request_fetch_send(queue_pair, requester->oldest, &request, reason);
    if (syndrome || (syndrome = take_data(queue_pair, &request, response, reason))) {
        fail_oldest(queue_pair, syndrome, reason);
    } else if (response->offset + response->piece_size == response->size) {
        mg_nic_tracing_note(queue_pair, &request);
        complete_oldest(queue_pair, &request, MLX5_SUCCESS);
        requester->oldest_sequence = (requester->oldest_sequence + 1) & MLX5_NUMBER_MASK;
    }
}

bool mg_requester_take_response(const struct mg_packet *response)
{
    struct mg_queue_pair *queue_pair = mg_queue_pairs_find(response->to_lid, response->to_number);
    if (!queue_pair || queue_pair->state != MG_QP_READY_TO_SEND || !mg_requester_has_work(queue_pair) ||
        response->attempt != queue_pair->requester.attempt ||
        response->sequence != queue_pair->requester.oldest_sequence)
        return false;
    if (response->from_rank >= 0)
        queue_pair->peer_rank = response->from_rank;
    if (response->kind == MG_PACKET_DONE) {
        take_success(queue_pair, response);
        return true;
    }
    char reason[MG_REASON_SIZE];
    snprintf(reason, sizeof reason, "%.*s", (int)response->payload_size, response->payload);
    if (response->kind == MG_PACKET_FAILED)
        fail_oldest(queue_pair, response->detail, reason);
    else if (response->kind == MG_PACKET_NO_RECEIVE)
        retry_without_receive(queue_pair, reason, response->detail);
    else
        retry_dropped(queue_pair, reason, response->kind == MG_PACKET_DROPPED_FOR_GOOD);
    return false;
}

void mg_requester_lose_connection(const struct mg_connection *connection)
{
    struct mg_queue_pair *queue_pair;
    for (uint32_t index = 0; (queue_pair = mg_queue_pairs_next(&index));) {
        if (queue_pair->requester.connection != connection)
            continue;
        queue_pair->requester.connection = NULL;
        if (queue_pair->state == MG_QP_READY_TO_SEND && mg_requester_has_work(queue_pair))
            retry_unreachable(queue_pair, ECONNRESET);
    }
}
