/* Finds LDS that is used before an s_waitcnt has covered a write to it: a load that goes straight to LDS, or
 * another wave's store that was unfinished at the barrier between them. s_barrier itself waits for neither.
 */
#include <inttypes.h>

#include "check/checkers.h"

static bool is_finished(const struct mg_waits *waits, const struct mg_unfinished_write *write)
{
    return write->number <= waits->arrived[write->counter];
}

/* Stores are dropped too unless `keeps_stores`. */
static void keep_unfinished(const struct mg_waits *waits, struct mg_unfinished_writes *writes,
                            bool keeps_stores)
{
    unsigned kept = 0;
    for (unsigned n = 0; n < writes->count; n++) {
        const struct mg_unfinished_write *write = &writes->list[n];
        if (!is_finished(waits, write) && (keeps_stores || write->counter != MG_COUNTER_LDS) && kept++ != n)
            writes->list[kept - 1] = *write;
    }
    writes->count = kept;
}

void mg_wait_drop_finished_writes(struct mg_waits *waits)
{
    keep_unfinished(waits, &waits->writes, true);
}

void mg_wait_reach_barrier(struct mg_waits *waits)
{
    mg_wait_drop_finished_writes(waits);
    struct mg_unfinished_writes *left = &waits->at_barrier[++waits->barriers % 2];
    for (left->count = 0; left->count < waits->writes.count; left->count++)
        left->list[left->count] = waits->writes.list[left->count];
}

/* The first lane of `access` that touches what `written` does, or -1. */
static int find_overlap(const struct mg_footprint *access, const struct mg_footprint *written)
{
    if (access->low >= mg_footprint_end(written) || written->low >= mg_footprint_end(access))
        return -1;
    for (uint64_t lanes = access->lanes; lanes;) {
        unsigned lane = mg_take_lane(&lanes);
        uint64_t start = mg_footprint_offset(access, lane), end = start + access->bytes;
        if (start >= mg_footprint_end(written) || written->low >= end)
            continue;
        for (unsigned other = 0; other < MG_MAX_LANES; other++)
            if (mg_footprint_offset(written, other) < end &&
                start < mg_footprint_offset(written, other) + written->bytes)
                return (int)lane;
    }
    return -1;
}

static void report(struct mg_wave *wave, const struct mg_access_plan *plan, uint32_t offset, int lane,
                   const struct mg_checked_wave *writer, const struct mg_unfinished_write *write)
{
    struct mg_finding finding;
    if (!mg_report_begin(&finding, MG_FINDING_MISSING_WAIT, plan->step.pc, write->pc))
        return;
    bool is_load = write->counter != MG_COUNTER_LDS, is_own = writer == mg_checked(wave);
    finding.address = offset;
    mg_finding_say(&finding, "offset %" PRIu32 " of LDS is %s before %s %s has arrived", offset,
                   plan->rights == MG_WRITE ? "overwritten" : "read", is_own ? "its" : "another wave's",
                   is_load ? "load" : "store");
    mg_checked_add_wave(&finding, "in", wave, plan->step.pc, lane);
    mg_checked_add_site(&finding, is_load ? "the load is in" : "the store is in",
                        mg_checked_position(writer->group, write->pc, (int)writer->index, -1), wave->tlb);
    char wait[MG_WAIT_ADVICE_SIZE];
    mg_plan_wait_advice(wait, wave->features, write->counter,
                        is_own ? (unsigned)(writer->waits.issued[write->counter] - write->number) : 0);
    if (is_own)
        mg_finding_note(&finding, "put `%s` before the use", wait);
    else
        mg_finding_note(&finding, "s_barrier does not wait for it: put `%s` before the barrier", wait);
    mg_report_submit(&finding);
}

static void check_against(struct mg_wave *wave, const struct mg_access_plan *plan,
                          const struct mg_footprint *footprint, const struct mg_checked_wave *writer,
                          const struct mg_unfinished_writes *writes)
{
    bool is_own = writer == mg_checked(wave);
    for (unsigned n = writes->count; n-- > 0;) {
        const struct mg_unfinished_write *write = &writes->list[n];
        /* A wave's stores to LDS keep their order with all that it does there, and its loads with each other.
         */
        if ((is_own && (write->counter == MG_COUNTER_LDS || writer->waits.writes_lds_on != MG_COUNTER_LDS ||
                        is_finished(&writer->waits, write))) ||
            (write->is_atomic && plan->is_atomic))
            continue;
        int lane = find_overlap(footprint, &write->footprint);
        if (lane >= 0) {
            report(wave, plan, mg_footprint_offset(footprint, lane), lane, writer, write);
            return;
        }
    }
}

static void add_write(struct mg_waits *waits, const struct mg_access_plan *plan,
                      const struct mg_footprint *footprint)
{
    enum mg_counter counter = waits->writes_lds_on;
    /* A store may be a flag, which tells siblings of all that it cannot overtake. */
    if (waits->barriers && counter == MG_COUNTER_LDS)
        keep_unfinished(waits, &waits->at_barrier[waits->barriers % 2], false);
    if (waits->writes.count == MG_COUNT(waits->writes.list))
        mg_wait_drop_finished_writes(waits);
    waits->writes.list[waits->writes.count++] = (struct mg_unfinished_write){
        waits->issued[counter], plan->step.pc, counter, plan->is_atomic, *footprint};
}

void mg_wait_check_lds(struct mg_wave *wave, const struct mg_access_plan *plan,
                       const struct mg_footprint *footprint)
{
    struct mg_checked_wave *checked = mg_checked(wave);
    struct mg_waits *waits = &checked->waits;
    if (waits->issued[MG_COUNTER_VECTOR] != waits->arrived[MG_COUNTER_VECTOR] ||
        waits->issued[MG_COUNTER_ASYNC] != waits->arrived[MG_COUNTER_ASYNC])
        check_against(wave, plan, footprint, checked, &waits->writes);
    /* After a barrier every sibling has started. One that has ended has come to fewer. */
    for (unsigned index = 0; waits->barriers && index < checked->group->wave_count; index++) {
        const struct mg_checked_wave *sibling = &checked->group->waves[index];
        if (sibling != checked && sibling->waits.barriers >= waits->barriers)
            check_against(wave, plan, footprint, sibling, &sibling->waits.at_barrier[waits->barriers % 2]);
    }
    if (plan->rights & MG_WRITE && waits->writes_lds_on != MG_COUNTER_NONE)
        add_write(waits, plan, footprint);
}
