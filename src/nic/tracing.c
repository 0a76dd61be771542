/* Writes an event for each run of like requests. */
#include "nic/tracing.h"

#include "base/clock.h"
#include "journal/journal.h"
#include "node/identity.h"

void mg_nic_tracing_note(struct mg_queue_pair *queue_pair, const struct mg_work_request *request)
{
    if (!mg_journal_is_open)
        return;
    enum mg_transfer_kind kind = mg_opcode_is_atomic(request->opcode) ? MG_TRANSFER_ATOMIC
                                 : mg_opcode_is_send(request->opcode) ? MG_TRANSFER_SEND
                                 : request->opcode == MLX5_READ       ? MG_TRANSFER_READ
                                                                      : MG_TRANSFER_WRITE;
    struct mg_event_transfer *event = queue_pair->traced;
    uint64_t start = mg_max(queue_pair->requester.busy_since_ns, event ? event->end_ns : 0);
    if (!event || event->kind != kind || start != event->end_ns) {
        const struct mg_event_transfer begun = {
            .start_ns = start,
            .end_ns = start,
            .queue_pair = queue_pair->number,
            .peer_rank = queue_pair->peer_rank,
            .peer_node = mg_identity_node_of(queue_pair->attributes.dest.dlid),
            .nic = (uint16_t)queue_pair->object.context->nic,
            .kind = kind,
        };
        if (!(event = queue_pair->traced = mg_journal_add(MG_EVENT_TRANSFER, &begun, sizeof begun)))
            return;
    }
    event->end_ns = mg_clock_ns();
    event->bytes += request->size;
    event->requests++;
}
