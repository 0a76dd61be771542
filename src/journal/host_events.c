/* The events of the program's own threads: allocations, and calls of RCCL. */
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "journal/journal.h"

static MG_THREAD_LOCAL struct {
    int32_t id; /* 0 until the next batch has a call. */
    struct mg_event_batch *batch;
} thread;

void mg_journal_note_memory(int32_t gpu, int64_t bytes)
{
    if (!mg_journal_is_open)
        return;
    struct mg_event_memory event = {.time_ns = mg_clock_ns(), .bytes = bytes, .gpu = gpu};
    mg_journal_add(MG_EVENT_MEMORY, &event, sizeof event);
}

void mg_journal_note_call(const struct mg_call *call)
{
    if (!mg_journal_is_open)
        return;
    if (!thread.id)
        thread.id = gettid();
    struct mg_event_call event = {.thread = thread.id, .call = *call};
    mg_journal_add(MG_EVENT_CALL, &event, sizeof event);
}

void mg_journal_begin_batch(void)
{
    if (!mg_journal_is_open || !thread.id)
        return;
    struct mg_event_batch event = {.thread = thread.id, .start_ns = mg_clock_ns()};
    thread.batch = mg_journal_add(MG_EVENT_BATCH, &event, sizeof event);
}

void mg_journal_note_packets(uint32_t queue, uint64_t first, uint64_t end)
{
    if (!mg_journal_is_open || !thread.batch)
        return;
    struct mg_event_packets event = {.thread = thread.id, .queue = queue, .first = first, .end = end};
    mg_journal_add(MG_EVENT_PACKETS, &event, sizeof event);
}

void mg_journal_end_batch(bool accepted)
{
    if (!mg_journal_is_open)
        return;
    if (!thread.batch) /* The calls were dropped before RCCL acted on them. */
        mg_journal_begin_batch();
    if (thread.batch) {
        thread.batch->is_refused = !accepted;
        thread.batch->end_ns = mg_clock_ns();
    }
    thread.id = 0;
    thread.batch = NULL;
}
