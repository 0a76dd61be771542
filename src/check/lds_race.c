/* Finds two waves of a workgroup at the same bytes of LDS, one of them writing, with nothing to order them.
 *
 * A barrier orders everything. Waves also meet through flags and counters: an atomic or a coherent store
 * signals all that a wave has done, and an atomic, a coherent load or a polling loop learns of all signals so
 * far. */
#include <string.h>

#include "check/checkers.h"

struct visit {
    struct mg_wave *wave;
    struct mg_lds_races *races;
    const struct mg_access_plan *plan; /* NULL for a listed access, which races with nothing before it. */
    const struct mg_footprint *footprint;
    struct mg_lds_access access;
    bool is_settled; /* It has been reported, or has turned out to be a handshake. */
};

void mg_lds_race_pass_barrier(struct mg_lds_races *races)
{
    if (races->time > INT32_MAX)
        memset(races, 0, sizeof *races);
    races->barrier_time = ++races->time;
    for (enum mg_lds_use use = 0; use < MG_LDS_USES; use++)
        memset(races->visitors[use], 0, races->granules_used * sizeof(uint32_t));
    races->granules_used = races->listed_count = 0;
}

static void learn(struct mg_lds_races *races, unsigned wave)
{
    memcpy(races->learned[wave], races->signalled, sizeof races->signalled);
}

static inline bool is_unordered(const struct visit *visit, const struct mg_lds_access *earlier)
{
    return earlier->time >= visit->races->barrier_time && earlier->wave != visit->access.wave &&
           earlier->time >= visit->races->learned[visit->access.wave][earlier->wave];
}

static inline bool conflicts(const struct visit *visit, const struct mg_lds_access *earlier)
{
    return is_unordered(visit, earlier) && earlier->bytes & visit->access.bytes;
}

static uint64_t pc_of(const struct visit *visit, const struct mg_lds_access *access)
{
    return mg_checked(visit->wave)->group->kernel->kernel.entry + (uint64_t)(int64_t)access->pc;
}

static void report(struct visit *visit, const struct mg_lds_access *earlier, bool earlier_wrote)
{
    uint64_t pc = visit->plan->step.pc, earlier_pc = pc_of(visit, earlier);
    struct mg_finding finding;
    visit->is_settled = true;
    if (!mg_report_begin(&finding, MG_FINDING_LDS_RACE, mg_min(pc, earlier_pc), mg_max(pc, earlier_pc)))
        return;
    finding.address = visit->footprint->offsets[visit->access.lane];
    mg_finding_say(&finding, "two waves race for offset %u of LDS, with no barrier between them",
                   (unsigned)finding.address);
    mg_checked_add_site(
        &finding, earlier_wrote ? "a write in" : "a read in",
        mg_checked_position(mg_checked(visit->wave)->group, earlier_pc, earlier->wave, earlier->lane),
        visit->wave->tlb);
    mg_checked_add_wave(&finding, visit->plan->rights & MG_WRITE ? "and a write in" : "and a read in",
                        visit->wave, pc, visit->access.lane);
    mg_report_submit(&finding);
}

static void meet_write(struct visit *visit, const struct mg_lds_access *write)
{
    if (!mg_idiom_is_poll(visit->wave, visit->plan->step.pc)) {
        report(visit, write, true);
        return;
    }
    struct mg_lds_races *races = visit->races;
    races->signalled[write->wave] = (uint32_t)mg_max(races->signalled[write->wave], write->time + 1);
    races->time++;
    learn(races, visit->access.wave);
}

/* One instruction may come to the bytes of a dword in several lanes. */
static inline void keep(struct mg_lds_access *slot, struct mg_lds_access access)
{
    if (slot->time == access.time && slot->pc == access.pc && slot->wave == access.wave)
        access.bytes |= slot->bytes;
    *slot = access;
}

static inline void read_cell(struct visit *visit, struct mg_lds_cell *cell)
{
    if (visit->plan && MG_UNLIKELY(conflicts(visit, &cell->write)) && !cell->write.is_agreed &&
        !visit->is_settled)
        meet_write(visit, &cell->write);
    /* With reads by two waves, a write by any wave meets one that is not its own. */
    keep(&cell->reads[is_unordered(visit, &cell->reads[0])], visit->access);
}

static __attribute__((noinline)) bool overwrite(struct visit *visit, struct mg_lds_cell *cell)
{
    bool is_contested = conflicts(visit, &cell->write) && !(cell->write.is_atomic && visit->access.is_atomic);
    if (mg_footprint_stores_the_same(visit->wave, visit->plan, visit->footprint, visit->access.lane)) {
        cell->write.is_agreed |= is_contested;
        return false;
    }
    if (is_contested && !visit->is_settled)
        report(visit, &cell->write, true);
    for (const struct mg_lds_access *read = cell->reads; read < cell->reads + MG_COUNT(cell->reads); read++)
        if (!visit->is_settled && conflicts(visit, read) &&
            !mg_idiom_is_poll(visit->wave, pc_of(visit, read)))
            report(visit, read, false);
    return true;
}

static inline void write_cell(struct visit *visit, struct mg_lds_cell *cell)
{
    if (visit->plan &&
        MG_UNLIKELY(conflicts(visit, &cell->write) || conflicts(visit, &cell->reads[0]) ||
                    conflicts(visit, &cell->reads[1])) &&
        !overwrite(visit, cell))
        return;
    keep(&cell->write, visit->access);
}

static inline __attribute__((always_inline)) void visit_cells(struct visit *visit, bool writes)
{
    const struct mg_footprint *footprint = visit->footprint;
    uint64_t size = visit->wave->lds_size, previous = UINT64_MAX;
    for (uint64_t lanes = footprint->lanes; lanes;) {
        visit->access.lane = (uint8_t)mg_take_lane(&lanes);
        uint64_t start = footprint->offsets[visit->access.lane], end = start + footprint->bytes;
        if (start == previous || end > size)
            continue;
        previous = start;
        for (uint64_t dword = start & ~UINT64_C(3); dword < end; dword += 4) {
            visit->access.bytes = (uint8_t)mg_bytes_of_dword(dword, start, end);
            (writes ? write_cell : read_cell)(visit, &visit->races->cells[dword / 4]);
        }
    }
}

static void enter_listed(struct mg_wave *wave, struct mg_lds_races *races)
{
    for (const struct mg_listed_access *listed = races->list; listed < races->list + races->listed_count;
         listed++) {
        struct visit visit = {wave, races, .footprint = &listed->footprint, .access = listed->access};
        if (listed->writes)
            visit_cells(&visit, true);
        else
            visit_cells(&visit, false);
    }
    races->listed_count = 0;
}

/* Marks the granules from `first` to before `end`. Returns the waves that have used them in a way that could
 * race. */
MG_LANE_LOOP static uint32_t come_near(struct mg_lds_races *races, enum mg_lds_use use, uint32_t wave_bit,
                                       uint32_t first, uint32_t end)
{
    uint32_t *restrict own = races->visitors[use], alike = 0, others = 0;
    const uint32_t *restrict second = races->visitors[(use + 1) % MG_LDS_USES];
    const uint32_t *restrict third = races->visitors[(use + 2) % MG_LDS_USES];
    for (size_t granule = first; granule < end; granule++) {
        alike |= own[granule];
        others |= second[granule] | third[granule];
        own[granule] |= wave_bit;
    }
    return (others | (use == MG_LDS_WRITE ? alike : 0)) & ~wave_bit;
}

static void check_in_lds(struct visit *visit)
{
    struct mg_lds_races *races = visit->races;
    const struct mg_footprint *footprint = visit->footprint;
    bool writes = visit->plan->rights & MG_WRITE;
    enum mg_lds_use use = !writes ? MG_LDS_READ : visit->access.is_atomic ? MG_LDS_ATOMIC : MG_LDS_WRITE;
    uint32_t end =
        (uint32_t)(mg_min(mg_footprint_end(footprint), visit->wave->lds_size) + MG_LDS_GRANULE - 1) /
        MG_LDS_GRANULE;
    races->granules_used = (uint32_t)mg_max(races->granules_used, end);
    bool may_race = come_near(races, use, 1U << visit->access.wave, footprint->low / MG_LDS_GRANULE, end);
    if (may_race || races->listed_count == MG_COUNT(races->list))
        enter_listed(visit->wave, races);
    if (!may_race) {
        struct mg_listed_access *listed = &races->list[races->listed_count++];
        listed->writes = writes;
        listed->access = visit->access;
        listed->footprint = *footprint;
    } else if (writes) {
        visit_cells(visit, true);
    } else {
        visit_cells(visit, false);
    }
}

void mg_lds_race_check(struct mg_wave *wave, const struct mg_access_plan *plan,
                       const struct mg_footprint *footprint)
{
    const struct mg_checked_wave *checked = mg_checked(wave);
    struct mg_lds_races *races = &checked->group->lds_races;
    if (footprint->kind == MG_IN_LDS && !(plan->listens && !plan->is_atomic)) {
        struct mg_lds_access access = {
            .time = races->time,
            .pc = (int32_t)(plan->step.pc - checked->group->kernel->kernel.entry),
            .wave = (uint8_t)checked->index,
            .is_atomic = plan->signals,
        };
        check_in_lds(&(struct visit){wave, races, plan, footprint, .access = access});
    }
    if (plan->signals)
        races->signalled[checked->index] = ++races->time;
    if (plan->listens || (plan->is_atomic && footprint->kind == MG_IN_LDS))
        learn(races, checked->index);
}
