/* HSA signals. */
#include "gpu/hsa_signal.h"

#include "gpu/access.h"
#include "gpu/counting.h"
#include "gpu/queue.h"
#include "wave/tlb.h"

/* Offsets in amd_signal_t. */
enum {
    VALUE = 8,
    MAILBOX = 16,
    EVENT_ID = 24,
    START_TICKS = 32,
    END_TICKS = 40,
};

int64_t mg_signal_load(struct mg_worker *worker, uint64_t handle)
{
    return (int64_t)mg_access_load(worker, handle + VALUE, 8);
}

int64_t mg_signal_poll(struct mg_worker *worker, uint64_t handle)
{
    struct mg_queue *queue = worker->queue;
    int64_t value = mg_signal_load(worker, handle);
    if (value || !queue->awaited.address)
        queue->awaited = (struct mg_awaited_word){handle + VALUE, true};
    return value;
}

void mg_signal_end_wait(struct mg_worker *worker, uint64_t handle)
{
    if (handle)
        mg_counting_note_order(worker->queue, MG_ORDER_WAIT, handle + VALUE);
    if (worker->queue->race && handle)
        mg_race_hear(worker->queue->race, mg_tlb_find(worker->tlb, handle + VALUE), handle + VALUE);
}

static void change(struct mg_worker *worker, uint64_t handle, enum mg_atomic operation, uint64_t operand)
{
    /* A waiter may destroy the signal as soon as it sees the new value. */
    uint64_t mailbox = mg_access_load(worker, handle + MAILBOX, 8);
    uint32_t event_id = mg_access_load(worker, handle + EVENT_ID, 4);
    mg_access_note_signal(worker, handle + VALUE);
    mg_access_atomic(worker, operation | MG_ATOMIC_64, handle + VALUE, operand, 0);
    if (mailbox) {
        mg_access_store(worker, mailbox, 8, event_id);
        mg_access_interrupt(worker, event_id, 32);
    }
}

void mg_signal_store(struct mg_worker *worker, uint64_t handle, int64_t value)
{
    change(worker, handle, MG_ATOMIC_SWAP, (uint64_t)value);
}

void mg_signal_decrement(struct mg_worker *worker, uint64_t handle)
{
    change(worker, handle, MG_ATOMIC_SUB, 1);
}

void mg_signal_stamp(struct mg_worker *worker, uint64_t handle, uint64_t start_ticks, uint64_t end_ticks)
{
    mg_access_store(worker, handle + START_TICKS, 8, start_ticks);
    mg_access_store(worker, handle + END_TICKS, 8, end_ticks);
}
