/* The memory accesses of command processors. */
#include "gpu/access.h"

#include <string.h>

#include "gpu/counting.h"
#include "gpu/device.h"
#include "gpu/queue.h"
#include "wave/tlb.h"

void *mg_access_span(struct mg_worker *worker, uint64_t address, unsigned rights, uint64_t *size)
{
    uint64_t contiguous;
    void *host = mg_tlb_translate(worker->tlb, address, rights, &contiguous);
    if (!host) {
        bool mapped = mg_tlb_translate(worker->tlb, address, MG_READ, &contiguous);
        mg_worker_fault(worker,
                        (struct mg_wave_fault){.address = address, .rights = rights, .mapped = mapped});
    }
    *size = mg_min(*size, contiguous);
    return host;
}

void mg_access_read(struct mg_worker *worker, uint64_t address, void *to, uint64_t size)
{
    uint64_t done = mg_tlb_read(worker->tlb, address, to, size);
    if (done < size)
        mg_worker_fault(worker, (struct mg_wave_fault){.address = address + done, .rights = MG_READ});
}

static void *word(struct mg_worker *worker, uint64_t address, unsigned rights, uint64_t size)
{
    return mg_access_span(worker, address & ~(size - 1), rights, &size);
}

uint64_t mg_access_load(struct mg_worker *worker, uint64_t address, unsigned size)
{
    const void *host = word(worker, address, MG_READ, size);
    return size == 8 ? __atomic_load_n((const uint64_t *)host, __ATOMIC_SEQ_CST)
                     : __atomic_load_n((const uint32_t *)host, __ATOMIC_SEQ_CST);
}

void mg_access_store(struct mg_worker *worker, uint64_t address, unsigned size, uint64_t value)
{
    void *host = word(worker, address, MG_WRITE, size);
    if (size == 8)
        __atomic_store_n((uint64_t *)host, value, __ATOMIC_SEQ_CST);
    else
        __atomic_store_n((uint32_t *)host, (uint32_t)value, __ATOMIC_SEQ_CST);
}

static uint64_t combine(struct mg_worker *worker, unsigned operation, unsigned bits, uint64_t old,
                        uint64_t value, uint64_t compare)
{
    bool less = mg_sign_extend(value, bits) < mg_sign_extend(old, bits);
    switch (operation % MG_ATOMIC_64) {
    case MG_ATOMIC_SWAP:
        return value;
    case MG_ATOMIC_COMPARE_SWAP:
        return old == compare ? value : old;
    case MG_ATOMIC_ADD:
        return old + value;
    case MG_ATOMIC_SUB:
        return old - value;
    case MG_ATOMIC_SMIN:
        return less ? value : old;
    case MG_ATOMIC_UMIN:
        return mg_min(old, value);
    case MG_ATOMIC_SMAX:
        return less ? old : value;
    case MG_ATOMIC_UMAX:
        return mg_max(old, value);
    case MG_ATOMIC_AND:
        return old & value;
    case MG_ATOMIC_OR:
        return old | value;
    case MG_ATOMIC_XOR:
        return old ^ value;
    case MG_ATOMIC_INC:
        return old >= value ? 0 : old + 1;
    case MG_ATOMIC_DEC:
        return old == 0 || old > value ? value : old - 1;
    default:
        mg_worker_raise(worker, MG_EXCEPTION_PACKET_UNSUPPORTED, "atomic operation %u is not implemented",
                        operation);
    }
}

static bool replace(void *host, unsigned size, uint64_t old, uint64_t new)
{
    return size == 8 ? __sync_bool_compare_and_swap((uint64_t *)host, old, new)
                     : __sync_bool_compare_and_swap((uint32_t *)host, (uint32_t)old, (uint32_t) new);
}

bool mg_access_atomic(struct mg_worker *worker, unsigned operation, uint64_t address, uint64_t value,
                      uint64_t compare)
{
    unsigned size = operation & MG_ATOMIC_64 ? 8 : 4;
    unsigned bits = size * 8;
    value = mg_bits(value, bits - 1, 0);
    compare = mg_bits(compare, bits - 1, 0);
    void *host = word(worker, address, MG_WRITE, size);
    uint64_t old;
    do
        old = mg_access_load(worker, address, size);
    while (!replace(host, size, old, combine(worker, operation, bits, old, value, compare)));
    return old == compare;
}

static bool meets(struct mg_worker *worker, uint64_t value, unsigned function, uint64_t reference)
{
    enum {
        ALWAYS,
        LESS,
        LESS_EQUAL,
        EQUAL,
        NOT_EQUAL,
        GREATER_EQUAL,
        GREATER
    };
    switch (function) {
    case ALWAYS:
        return true;
    case LESS:
        return value < reference;
    case LESS_EQUAL:
        return value <= reference;
    case EQUAL:
        return value == reference;
    case NOT_EQUAL:
        return value != reference;
    case GREATER_EQUAL:
        return value >= reference;
    case GREATER:
        return value > reference;
    default:
        mg_worker_raise(worker, MG_EXCEPTION_PACKET_UNSUPPORTED, "a poll with the reserved function %u",
                        function);
    }
}

bool mg_access_poll(struct mg_worker *worker, uint64_t address, unsigned size, uint64_t mask,
                    unsigned function, uint64_t reference)
{
    struct mg_queue *queue = worker->queue;
    queue->awaited = (struct mg_awaited_word){.address = address};
    bool is_met = meets(worker, mg_access_load(worker, address, size) & mask, function, reference);
    if (is_met)
        mg_counting_note_order(queue, MG_ORDER_WAIT, address);
    if (is_met && queue->race)
        mg_race_hear(queue->race, mg_tlb_find(worker->tlb, address), address);
    return is_met;
}

void mg_access_note_signal(struct mg_worker *worker, uint64_t address)
{
    mg_counting_note_order(worker->queue, MG_ORDER_SIGNAL, address);
    if (worker->queue->race)
        mg_race_signal(worker->queue->race, mg_tlb_find(worker->tlb, address), address);
}

void mg_access_interrupt(struct mg_worker *worker, uint32_t event_id, unsigned valid_bits)
{
    const struct mg_gpu *gpu = worker->queue->gpu;
    gpu->callbacks->interrupt(gpu->driver, event_id % (1ULL << valid_bits), valid_bits);
}
