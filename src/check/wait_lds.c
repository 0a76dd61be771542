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

void mg_wait_signal(struct mg_waits *waits)
{
    if (waits->barriers)
        keep_unfinished(waits, &waits->at_barrier[waits->barriers % 2], false);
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
    bool is_load = write->counter != MG_COUNTER_LDS && !write->is_read, is_own = writer == mg_checked(wave);
    finding.address = offset;
    mg_finding_say(&finding, "offset %" PRIu32 " of LDS is %s before %s %s has %s", offset,
                   plan->rights == MG_WRITE ? "overwritten" : "read", is_own ? "its" : "another wave's",
                   is_load ? "load" : "store", write->is_read ? "read it" : "arrived");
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
        /* A wave's stores to LDS keep their order with all that it does there, and its copies with those on
         * the same counter. */
        if ((is_own && (write->counter == MG_COUNTER_LDS || writer->waits.writes_lds_on == write->counter ||
                        is_finished(&writer->waits, write))) ||
            (write->is_atomic && plan->is_atomic) || (write->is_read && plan->rights == MG_READ))
            continue;
        int lane = find_overlap(footprint, &write->footprint);
        if (lane >= 0) {
            report(wave, plan, mg_footprint_offset(footprint, lane), lane, writer, write);
            return;
        }
    }
}

/* A tile comes in many pieces. It is kept as one lane's bytes, with its padding. */
static void add_to_tile(struct mg_footprint *tile, const struct mg_footprint *piece)
{
    uint32_t low = (uint32_t)mg_min(tile->low, piece->low);
    uint64_t end = mg_max(mg_footprint_end(tile), mg_footprint_end(piece));
    *tile = (struct mg_footprint){MG_IN_LDS, (uint32_t)(end - low), .lanes = 1, .low = low, .high = low};
    for (unsigned lane = 0; lane < MG_MAX_LANES; lane++)
        tile->offsets[lane] = low;
}

static void add_write(struct mg_waits *waits, const struct mg_access_plan *plan,
                      const struct mg_footprint *footprint)
{
    enum {
        MOST_PADDING = 512
    };
    enum mg_counter counter = waits->writes_lds_on;
    struct mg_unfinished_writes *writes = &waits->writes;
    if (counter == MG_COUNTER_LDS) /* A store may be a flag. */
        mg_wait_signal(waits);
    struct mg_unfinished_write *last = writes->count ? &writes->list[writes->count - 1] : NULL;
    if (last && counter == MG_COUNTER_TENSOR && last->counter == counter &&
        last->number == waits->issued[counter] &&
        footprint->low <= mg_footprint_end(&last->footprint) + MOST_PADDING) {
        add_to_tile(&last->footprint, footprint);
        return;
    }
    if (writes->count == MG_COUNT(writes->list))
        mg_wait_drop_finished_writes(waits);
    if (writes->count < MG_COUNT(writes->list))
        writes->list[writes->count++] =
            (struct mg_unfinished_write){waits->issued[counter], plan->step.pc,           counter,
                                         plan->is_atomic,        plan->rights == MG_READ, *footprint};
}

static bool has_unfinished_copies(const struct mg_waits *waits)
{
    bool has_any = waits->issued[MG_COUNTER_VECTOR] != waits->arrived[MG_COUNTER_VECTOR];
    for (enum mg_counter counter = MG_REGISTER_COUNTERS; counter < MG_COUNTERS; counter++)
        has_any |= waits->issued[counter] != waits->arrived[counter];
    return has_any;
}

void mg_wait_check_lds(struct mg_wave *wave, const struct mg_access_plan *plan,
                       const struct mg_footprint *footprint)
{
    struct mg_checked_wave *checked = mg_checked(wave);
    struct mg_waits *waits = &checked->waits;
    bool is_copy = waits->writes_lds_on >= MG_REGISTER_COUNTERS;
    if (is_copy && plan->is_atomic) { /* Whoever uses the copies is taken to wait for this barrier in LDS. */
        waits->arrived[waits->writes_lds_on] = waits->issued[waits->writes_lds_on];
        mg_wait_signal(waits);
        return;
    }
    if (has_unfinished_copies(waits))
        check_against(wave, plan, footprint, checked, &waits->writes);
    /* After a barrier every sibling has started. One that has ended has come to fewer. */
    for (unsigned index = 0; waits->barriers && index < checked->group->wave_count; index++) {
        const struct mg_checked_wave *sibling = &checked->group->waves[index];
        if (sibling != checked && sibling->waits.barriers >= waits->barriers)
            check_against(wave, plan, footprint, sibling, &sibling->waits.at_barrier[waits->barriers % 2]);
    }
    if (plan->rights & MG_WRITE || is_copy)
        add_write(waits, plan, footprint);
}
