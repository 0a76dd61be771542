/* Words findings, and answers the monitor's questions about queue pairs. */
#include "nic/reports.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "link/link.h"
#include "link/report.h"
#include "nic/engine.h"
#include "nic/links.h"
#include "nic/queue_pairs.h"
#include "nic/requester.h"
#include "nic/responder.h"
#include "node/identity.h"

static const char *status_name(enum mlx5_syndrome syndrome)
{
    static const char *const names[] = {
        [MLX5_LOCAL_LENGTH] = "IBV_WC_LOC_LEN_ERR",
        [MLX5_LOCAL_OPERATION] = "IBV_WC_LOC_QP_OP_ERR",
        [MLX5_LOCAL_PROTECTION] = "IBV_WC_LOC_PROT_ERR",
        [MLX5_REMOTE_INVALID_REQUEST] = "IBV_WC_REM_INV_REQ_ERR",
        [MLX5_REMOTE_ACCESS] = "IBV_WC_REM_ACCESS_ERR",
        [MLX5_REMOTE_OPERATION] = "IBV_WC_REM_OP_ERR",
        [MLX5_RETRIES_EXCEEDED] = "IBV_WC_RETRY_EXC_ERR",
        [MLX5_RNR_RETRIES_EXCEEDED] = "IBV_WC_RNR_RETRY_EXC_ERR",
    };
    return syndrome < MG_COUNT(names) && names[syndrome] ? names[syndrome] : "an error";
}

/* "work request 3 (RDMA write of 8 bytes to 0x1000)". Release with free. */
static char *name_request(const struct mg_work_request *request)
{
    const char *operation = mg_opcode_name(request->opcode);
    char *text = mg_text_format("work request %u", request->index);
    if (!operation || request->opcode == MLX5_NOP)
        return text;
    mg_text_append(&text, " (%s of %u bytes", operation, request->size);
    if (!mg_opcode_is_send(request->opcode))
        mg_text_append(&text, " %s 0x%" PRIx64,
                       request->opcode == MLX5_READ         ? "from"
                       : mg_opcode_fetches(request->opcode) ? "at"
                                                            : "to",
                       request->remote.address);
    mg_text_append(&text, ")");
    return text;
}

/* "queue pair 0x4001 of rank 1, on mlx5_0 of node 1". Release with free. */
static char *name_peer(const struct mg_queue_pair *queue_pair)
{
    unsigned lid = queue_pair->attributes.dest.dlid;
    char *text = mg_text_format("queue pair 0x%x", queue_pair->attributes.dest_qp_num);
    if (queue_pair->peer_rank >= 0)
        mg_text_append(&text, " of rank %d,", queue_pair->peer_rank);
    if (lid)
        mg_text_append(&text, " on " MG_NIC_NAME " of node %u", mg_identity_nic_of(lid),
                       mg_identity_node_of(lid));
    else
        mg_text_append(&text, " at LID 0, which no port has");
    return text;
}

void mg_reports_failure(const struct mg_queue_pair *queue_pair, const struct mg_work_request *request,
                        enum mlx5_syndrome syndrome, const char *reason)
{
    /* A lost peer fails every queue pair to it, and one report serves them all. */
    struct mg_finding finding;
    if (!mg_report_begin(
            &finding, MG_FINDING_WORK_REQUEST, (uint64_t)syndrome << 8 | request->opcode,
            mg_hash_mix(queue_pair->attributes.dest.dlid, mg_hash(reason, strcspn(reason, "0123456789")))))
        return;
    MG_AUTO_FREE char *what = name_request(request);
    MG_AUTO_FREE char *peer = name_peer(queue_pair);
    mg_finding_say(&finding, "%s fails with %s", what, status_name(syndrome));
    mg_finding_note(&finding, "%s", reason);
    mg_finding_advise(&finding,
                      "queue pair 0x%x on " MG_NIC_NAME
                      ", connected to %s, is now in the error state and flushes its other requests",
                      queue_pair->number, queue_pair->object.context->nic, peer);
    if (request->remote.size)
        finding.address = request->remote.address;
    mg_report_submit(&finding);
}

void mg_reports_overrun(const struct mg_queue_pair *queue_pair, const struct mg_completion_queue *queue)
{
    struct mg_finding finding;
    if (!mg_report_begin(&finding, MG_FINDING_COMPLETION_OVERRUN, queue->size, 0))
        return;
    mg_finding_say(&finding, "a completion queue of %u entries on " MG_NIC_NAME " has overrun", queue->size,
                   queue->object.context->nic);
    mg_finding_note(&finding, "a completion of queue pair 0x%x is lost, and so are all later ones",
                    queue_pair->number);
    mg_report_submit(&finding);
}

static void take_heartbeat(struct mg_link_heartbeat *heartbeat)
{
    mg_engine_lock();
    heartbeat->progress += mg_engine_progress();
    const struct mg_queue_pair *queue_pair;
    for (uint32_t index = 0; (queue_pair = mg_queue_pairs_next(&index));) {
        uint64_t down_until = mg_links_down_until(queue_pair->object.context->nic);
        heartbeat->has_packets |= mg_requester_has_work(queue_pair);
        /* A link that will come back is no hang. */
        if (down_until && down_until != MG_LINK_FOR_EVER)
            heartbeat->progress += mg_clock_ns();
    }
    mg_engine_unlock();
}

/* NULL if it waits for nothing. Release with free. */
static char *describe_wait(const struct mg_queue_pair *queue_pair)
{
    const struct mg_requester *requester = &queue_pair->requester;
    if (mg_requester_has_work(queue_pair)) {
        struct mg_work_request request;
        mg_work_request_fetch_send(queue_pair, requester->oldest, &request, (char[MG_REASON_SIZE]){0});
        MG_AUTO_FREE char *what = name_request(&request);
        return mg_text_format("%s waits: %s", what,
                              queue_pair->state != MG_QP_READY_TO_SEND ? "the queue pair is not ready to send"
                              : requester->refused_since_ns            ? requester->refusal
                                                                       : "the peer has not answered");
    }
    if (queue_pair->state == MG_QP_ERROR)
        return mg_text_format("it is in the error state, and passes no message");
    if (queue_pair->state == MG_QP_RESET)
        return NULL;
    if (queue_pair->sends.size &&
        (uint16_t)mg_dma_read_record(queue_pair->record, MLX5_RECORD_SENDS) != requester->posted)
        return mg_text_format("work request %u is in the doorbell record, but the doorbell has not been rung",
                              requester->posted);
    unsigned receives = mg_responder_count_receives(queue_pair);
    return receives ? mg_text_format("%u posted receive%s for a message", receives,
                                     receives == 1 ? " waits" : "s wait")
                    : NULL;
}

static void send_snapshot(void)
{
    mg_engine_lock();
    struct mg_link_queue_pair *messages = NULL;
    size_t count = 0, capacity = 0, stuck = 0;
    const struct mg_queue_pair *queue_pair;
    for (uint32_t index = 0; (queue_pair = mg_queue_pairs_next(&index));) {
        messages = mg_alloc_grow(messages, &capacity, count + 1, sizeof *messages);
        struct mg_link_queue_pair *message = &messages[count++];
        /* Only the first few are shown, and a stuck request says more than a receive that waits. */
        if (mg_requester_has_work(queue_pair) || queue_pair->state == MG_QP_ERROR) {
            memmove(&messages[stuck + 1], &messages[stuck], (count - 1 - stuck) * sizeof *messages);
            message = &messages[stuck++];
        }
        *message = (struct mg_link_queue_pair){queue_pair->object.context->nic, queue_pair->number,
                                               queue_pair->peer_rank};
        MG_AUTO_FREE char *wait = describe_wait(queue_pair);
        MG_AUTO_FREE char *peer = queue_pair->attributes.dest_qp_num ? name_peer(queue_pair) : NULL;
        snprintf(message->state, sizeof message->state, "%s", mg_queue_pair_state_name(queue_pair->state));
        snprintf(message->peer, sizeof message->peer, "%s", peer ? peer : "");
        snprintf(message->wait, sizeof message->wait, "%s", wait ? wait : "");
    }
    mg_engine_unlock();
    /* The monitor may be slow to read, and the NIC must not wait for it. */
    for (size_t i = 0; i < count; i++)
        mg_link_send(MG_LINK_QUEUE_PAIR, &messages[i], sizeof *messages);
    free(messages);
}

void mg_reports_link_to_monitor(void)
{
    static const struct mg_link_answers answers = {take_heartbeat, send_snapshot};
    mg_link_answer_for_nics(&answers);
    mg_gpu_link_to_monitor();
}
