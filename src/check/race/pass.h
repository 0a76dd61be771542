/* One access on its way through the cells of the shadow, and how a read is noted there. For global.c and
 * runs.c. */
#pragma once

#include "check/checkers.h"
#include "check/race/visit.h"

#define LINE MG_SHADOW_LINE_BYTES

/* Neighbouring cells mostly hold the same, so the last answer of each kind is kept. */
struct pass {
    struct mg_visit visit;
    uint32_t visible_before;
    uint64_t
        own; /* The access with no bytes. Loops use this, since changing a bit-field stalls the next load. */
    uint32_t others_after, others_before; /* Records between these are of workgroups that run beside this. */
    uint64_t met_write, met_read;
    enum mg_overwrite overwrite;
    uint32_t weighed_read, joined, join, heard;
    bool keeps_read, has_met_host, has_met_old_write;
};

/* One instruction may come to the bytes of a dword in several lanes. */
static inline uint64_t merged(union mg_shadow_access old, union mg_shadow_access access)
{
    if (old.record == access.record && old.pc == access.pc)
        access.bytes |= old.bytes;
    return access.whole;
}

static inline bool keeps_read(struct pass *pass, uint32_t record)
{
    if (record < pass->visible_before || record == (uint32_t)pass->own)
        return false;
    if (record > pass->others_after && record < pass->others_before)
        return true;
    if (record != pass->weighed_read)
        pass->keeps_read = mg_conflict_keeps_read(&pass->visit, pass->weighed_read = record);
    return pass->keeps_read;
}

/* The latest record that has written a dword from `cell` to `last`. `written` is their line's word. */
static inline uint32_t latest_write(uint64_t written, const struct mg_cell *cell, const struct mg_cell *last)
{
    if (!(written & MG_SHADOW_DIVIDED))
        return (uint32_t)written;
    uint32_t latest = 0;
    for (; cell <= last; cell++) {
        uint32_t record = (uint32_t)(mg_shadow_load(&cell->write) ?: written);
        latest = record > latest ? record : latest;
    }
    return latest;
}

static inline uint64_t with_bytes(const struct pass *pass, unsigned bytes)
{
    return pass->own | (uint64_t)bytes << 32;
}

static inline void note_read_of_part(struct pass *pass, uint64_t read, struct mg_cell *cell, unsigned bytes)
{
    union mg_shadow_access old = mg_shadow_resolve(read, &cell->read);
    if (!keeps_read(pass, old.record))
        mg_shadow_store(&cell->read, merged(old, (union mg_shadow_access){.whole = with_bytes(pass, bytes)}));
}

static inline void note_read_of_dwords(struct pass *pass, uint64_t read, struct mg_cell *cell,
                                       const struct mg_cell *end)
{
    uint64_t own = with_bytes(pass, 15);
    while (cell < end) {
        uint64_t old = mg_shadow_load(&cell->read);
        bool keeps = keeps_read(pass, (uint32_t)(old ?: read));
        do {
            if (!keeps)
                mg_shadow_store(&cell->read, own);
        } while (++cell < end && mg_shadow_load(&cell->read) == old);
    }
}

static inline __attribute__((always_inline)) void note_read(struct pass *pass,
                                                            struct mg_shadow_window *window,
                                                            struct mg_cell *line, uint64_t start,
                                                            uint64_t stop)
{
    struct mg_cell *first = mg_shadow_dword(window, start), *last = mg_shadow_dword(window, stop - 1);
    uint64_t read = mg_shadow_load(&line->read);
    bool keeps = keeps_read(pass, (uint32_t)read);
    if (keeps && (read & (MG_SHADOW_DIVIDED | MG_SHADOW_COVERED)) != MG_SHADOW_DIVIDED)
        return;
    if (!(read & MG_SHADOW_DIVIDED)) {
        if (stop - start == LINE) {
            mg_shadow_store(&line->read, pass->own);
            return;
        }
        mg_shadow_store(&line->read, read |= MG_SHADOW_DIVIDED);
    }
    if (start % 4)
        note_read_of_part(pass, read, first++, mg_bytes_of_dword(start & ~UINT64_C(3), start, stop));
    if (stop % 4 && first <= last)
        note_read_of_part(pass, read, last--, mg_bytes_of_dword(stop & ~UINT64_C(3), start, stop));
    note_read_of_dwords(pass, read, first, last + 1);
    if (stop - start == LINE)
        mg_shadow_store(&line->read, (keeps ? read : pass->own) | MG_SHADOW_DIVIDED | MG_SHADOW_COVERED);
}

/* Non-temporal accesses stream through coarse-grained memory, and elsewhere serve as coherent ones. */
static inline bool is_marked_in(const struct mg_access_plan *plan, struct mg_memory_type type)
{
    return plan->is_atomic || plan->policy.scope > MG_SCOPE_WAVE ||
           (plan->policy.is_nontemporal && type.grain != MG_GRAIN_COARSE);
}

static inline void set_access(struct pass *pass, uint32_t record, enum mg_access_state state)
{
    const struct mg_visit *visit = &pass->visit;
    int64_t pc = (int64_t)(visit->plan->step.pc - mg_checked(visit->wave)->group->kernel->kernel.entry);
    union mg_shadow_access access = {.record = record, .state = state, .pc = (int32_t)(pc / 4)};
    pass->own = pass->visit.access.whole = access.whole;
}
