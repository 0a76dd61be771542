/* Holds the bytes of a copy against the allocation that it starts in. */
#include "check/copies.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "check/blocks.h"
#include "check/heap.h"
#include "link/report.h"

static struct {
    _Atomic uint64_t start, size;
} reported[64];
static atomic_uint reported_count;

bool mg_copies_were_reported(uint64_t address)
{
    for (size_t i = 0; i < mg_min(reported_count, MG_COUNT(reported)); i++)
        if (address - reported[i].start < reported[i].size)
            return true;
    return false;
}

/* `bad` is set to the first byte that may not be used. Memory that is not the GPU runtime's has none. */
static enum mg_heap_verdict judge(uint64_t address, uint64_t size, uint64_t time, uint64_t *bad)
{
    struct mg_heap_range range;
    enum mg_heap_verdict verdict = size ? mg_heap_judge(*bad = address, time, &range) : MG_HEAP_ALLOWED;
    if (!size || verdict != MG_HEAP_ALLOWED || size <= range.end - address || !mg_heap_holds(address))
        return verdict;
    return mg_heap_judge(*bad = range.end, time, &range) == MG_HEAP_ALLOWED ? MG_HEAP_ALLOWED
                                                                            : MG_HEAP_PAST_THE_END;
}

static bool begin_report(struct mg_finding *finding, enum mg_heap_verdict verdict, uint64_t place,
                         const char *who, uint64_t address, uint64_t size, bool writes)
{
    bool is_freed = verdict == MG_HEAP_FREED;
    if (!mg_report_begin(finding, is_freed ? MG_FINDING_USE_AFTER_FREE : MG_FINDING_OUT_OF_BOUNDS, place,
                         writes))
        return false;
    finding->address = address;
    mg_finding_say(finding, "%s %s %" PRIu64 " bytes at 0x%" PRIx64 ", %s", who, writes ? "writes" : "reads",
                   size, address, is_freed ? "after they were freed" : "out of bounds");
    if (!is_freed)
        mg_finding_advise(finding, "check its size and its offset against the size of the allocation");
    return true;
}

void mg_copies_check_call(const char *function, uint64_t address, uint64_t size, bool writes,
                          const void *caller)
{
    uint64_t time = mg_blocks_now(), bad;
    enum mg_heap_verdict verdict = judge(address, size, time, &bad);
    if (verdict == MG_HEAP_ALLOWED)
        return;
    size_t slot = reported_count++ % MG_COUNT(reported);
    reported[slot].start = address;
    reported[slot].size = size;
    struct mg_finding finding;
    if (!begin_report(&finding, verdict, (uintptr_t)caller, function, address, size, writes))
        return;
    mg_finding_add_site(&finding, mg_site_on_host("called at", caller));
    mg_heap_describe(bad, time, &finding);
    mg_report_submit(&finding);
}

/* A packet does not say when it was queued, so the blocks inside an allocation cannot be told apart. */
void mg_copies_check_packet(unsigned gpu, uint64_t address, uint64_t size, bool writes)
{
    uint64_t bad;
    enum mg_heap_verdict verdict = judge(address, size, 0, &bad);
    struct mg_finding finding;
    if (verdict == MG_HEAP_ALLOWED || mg_copies_were_reported(bad) ||
        !begin_report(&finding, verdict, bad, "an SDMA packet", address, size, writes))
        return;
    finding.gpu = (int32_t)gpu;
    mg_heap_describe(bad, 0, &finding);
    mg_report_submit(&finding);
}
