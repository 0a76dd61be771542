/* The ring of records, and the table of queues. */
#include "check/race/history.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "link/unchecked.h"

/* Records are forgotten this many at a time, well before they are overwritten. */
#define FORGETTING_STEP (MG_HISTORY_RECORDS / 64)
#define PREFETCHED_RECORDS 16

struct mg_history *mg_history;

uint32_t mg_history_add(union mg_record record, const void *appendix, size_t size)
{
    assert(sizeof record + size <= MG_HISTORY_MAX_BYTES);
    uint64_t length = 1 + (size + sizeof record - 1) / sizeof record;
    uint64_t number = atomic_fetch_add(&mg_history->count, length) + 1, end = number + length;
    if (MG_UNLIKELY(end >= UINT32_MAX)) {
        mg_history_raise(&mg_history->last_forgotten, UINT32_MAX);
        mg_unchecked_note(MG_UNCHECKED_RUN_TOO_LONG);
        return 0;
    }
    if (MG_UNLIKELY(end + FORGETTING_STEP > mg_history->last_forgotten + (uint64_t)MG_HISTORY_RECORDS))
        mg_history_raise(&mg_history->last_forgotten,
                         (uint32_t)(end + 2 * (uint64_t)FORGETTING_STEP - MG_HISTORY_RECORDS));
    union mg_record *place = mg_history_at((uint32_t)number);
    /* The next addition would wait for a store that has missed the cache. */
    __builtin_prefetch(place + PREFETCHED_RECORDS, 1);
    *place = record;
    if (size)
        memcpy(place + 1, appendix, size);
    return (uint32_t)number;
}

bool mg_history_read(uint32_t number, size_t offset, void *to, size_t size)
{
    memcpy(to, (const char *)(mg_history_at(number) + 1) + offset, size);
    atomic_signal_fence(memory_order_acquire);
    return mg_history_holds(number);
}

uint32_t mg_history_join(uint32_t left, uint32_t right)
{
    if (left == right || !mg_history_holds(left))
        return right;
    if (!mg_history_holds(right))
        return left;
    return mg_history_add((union mg_record){.join = {MG_RECORD_JOIN, .left = left, .right = right}}, NULL, 0);
}

void mg_history_accumulate(_Atomic uint32_t *number, uint32_t added)
{
    uint32_t old = *number;
    while (!atomic_compare_exchange_strong(number, &old, mg_history_join(old, added)))
        continue;
}

uint32_t mg_history_fence(uint32_t past, unsigned effects, unsigned gpu, uint32_t group)
{
    if (!effects || !mg_history_holds(past))
        return past;
    struct mg_fence fence = {MG_RECORD_FENCE, (uint8_t)effects, (uint16_t)gpu, group, past};
    return mg_history_add((union mg_record){.fence = fence}, NULL, 0);
}

/* A slot keeps its GPU and kind for good, since segments of its earlier owners still name it. */
static int reuse_slot(enum mg_slot_kind kind, unsigned gpu)
{
    for (unsigned i = 0; i < mg_history->slot_count; i++) {
        struct mg_slot *slot = &mg_history->slots[i];
        int32_t pid = slot->pid;
        bool is_free = pid < 0 || (pid && kill(pid, 0) != 0 && errno == ESRCH);
        if (is_free && slot->kind == kind && slot->gpu == gpu &&
            atomic_compare_exchange_strong(&slot->pid, &pid, getpid()))
            return (int)i;
    }
    return -1;
}

int mg_history_take_slot(enum mg_slot_kind kind, unsigned gpu)
{
    int reused = reuse_slot(kind, gpu);
    if (reused >= 0)
        return reused;
    uint32_t count = mg_history->slot_count;
    do {
        if (count == MG_HISTORY_SLOTS)
            return -1;
    } while (!atomic_compare_exchange_weak(&mg_history->slot_count, &count, count + 1));
    struct mg_slot *slot = &mg_history->slots[count];
    slot->kind = (uint8_t)kind;
    slot->gpu = (uint16_t)gpu;
    slot->pid = getpid();
    return (int)count;
}

void mg_history_free_slot(unsigned slot)
{
    mg_history->slots[slot].pid = -1;
}
