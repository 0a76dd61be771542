/* Reading the rings and indirect buffers of SDMA and PM4. */
#include "gpu/stream.h"

#include "gpu/access.h"
#include "gpu/queue.h"

uint64_t mg_stream_available(const struct mg_worker *worker)
{
    const struct mg_stream *stream = &worker->queue->stream;
    return stream->depth ? stream->buffers[stream->depth - 1].dwords : stream->write - stream->read;
}

bool mg_stream_holds(struct mg_worker *worker, uint64_t dwords)
{
    bool holds = dwords <= mg_stream_available(worker);
    if (!holds && worker->queue->stream.depth)
        mg_worker_raise(worker, MG_EXCEPTION_PACKET_UNSUPPORTED,
                        "the packet 0x%08x runs past the end of its indirect buffer",
                        mg_stream_peek(worker, 0));
    return holds;
}

uint32_t mg_stream_peek(struct mg_worker *worker, uint64_t index)
{
    struct mg_queue *queue = worker->queue;
    const struct mg_stream *stream = &queue->stream;
    uint64_t address = queue->settings.ring + ((stream->read + index) * 4 & (queue->settings.ring_size - 1));
    if (stream->depth)
        address = stream->buffers[stream->depth - 1].address + index * 4;
    if (index == 0)
        queue->packet_address = address;
    return mg_access_load(worker, address, 4);
}

void mg_stream_advance(struct mg_worker *worker, uint64_t dwords, uint64_t buffer, uint64_t buffer_dwords)
{
    struct mg_stream *stream = &worker->queue->stream;
    if (stream->depth) {
        stream->buffers[stream->depth - 1].address += dwords * 4;
        stream->buffers[stream->depth - 1].dwords -= dwords;
    } else {
        stream->read += dwords;
    }
    while (stream->depth && stream->buffers[stream->depth - 1].dwords == 0)
        stream->depth--;

    if (buffer_dwords == 0)
        return;
    if (stream->depth == MG_STREAM_MAX_DEPTH)
        mg_worker_raise(worker, MG_EXCEPTION_PACKET_UNSUPPORTED, "indirect buffers nest more than %d deep",
                        MG_STREAM_MAX_DEPTH);
    stream->buffers[stream->depth].address = buffer;
    stream->buffers[stream->depth++].dwords = buffer_dwords;
}
