/* Finds two waves of a workgroup at the same bytes of LDS, one of them writing, with nothing to order them.
 *
 * A barrier orders everything. Waves also meet through flags and counters: an atomic or a poll learns of the
 * signals at its address. A plain store is encoded like an atomic one, so any may be a signal. */
#include "check/race/lds.h"

#include <string.h>

#include "check/checkers.h"

struct visit {
    struct mg_wave *wave;
    struct mg_lds_races *races;
    struct mg_race_wave *clocks;       /* Of the wave that made the access. */
    const struct mg_access_plan *plan; /* NULL for a listed access, which races with nothing before it. */
    const struct mg_footprint *footprint;
    struct mg_lds_access access;
    bool listens;
    bool is_settled; /* It has been reported. */
};

void mg_race_clear_lds(struct mg_lds_races *races)
{
    for (enum mg_lds_use use = 0; races->granules_used && use < MG_LDS_USES; use++)
        memset(races->visitors[use], 0, races->granules_used * sizeof(uint32_t));
    races->granules_used = races->listed_count = 0;
}

static inline bool is_unordered(const struct visit *visit, const struct mg_lds_access *earlier)
{
    return earlier->time > visit->clocks->group->barrier_time && earlier->wave != visit->access.wave &&
           earlier->time > mg_clocks_of(visit->clocks)[earlier->wave].issued;
}

static inline bool conflicts(const struct visit *visit, const struct mg_lds_access *earlier)
{
    return is_unordered(visit, earlier) && earlier->bytes & visit->access.bytes;
}

static uint64_t pc_of(const struct visit *visit, const struct mg_lds_access *access)
{
    return mg_checked(visit->wave)->group->kernel->kernel.entry + (uint64_t)(int64_t)access->pc;
}

static bool is_ordered_through_global_memory(const struct visit *visit, const struct mg_lds_access *earlier)
{
    const struct mg_race_group *group = visit->clocks->group;
    struct mg_question question = {
        .number = group->record,
        .earlier = {.wave = earlier->wave,
                    .slot = group->launch->slot,
                    .launch = group->launch->number,
                    .group = group->record,
                    .time = earlier->time},
        .is_brief = visit->plan->has_raced,
    };
    return group->has_heard && mg_clocks_judge(visit->clocks, &question) == MG_VISIBLE;
}

static void report(struct visit *visit, const struct mg_lds_access *earlier, bool earlier_wrote)
{
    if (is_ordered_through_global_memory(visit, earlier))
        return;
    ((struct mg_access_plan *)visit->plan)->has_raced = true;
    uint64_t pc = visit->plan->step.pc, earlier_pc = pc_of(visit, earlier);
    struct mg_finding finding;
    visit->is_settled = true;
    if (!mg_report_begin(&finding, MG_FINDING_LDS_RACE, mg_min(pc, earlier_pc), mg_max(pc, earlier_pc)))
        return;
    finding.address = mg_footprint_offset(visit->footprint, visit->access.lane);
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

/* One instruction may come to the bytes of a dword in several lanes. */
static inline void keep(struct mg_lds_access *slot, struct mg_lds_access access)
{
    if (slot->time == access.time && slot->pc == access.pc && slot->wave == access.wave)
        access.bytes |= slot->bytes;
    /* A copy of the whole would go through the stack, and wait there for its bytes. */
    slot->time = access.time;
    slot->pc = access.pc;
    slot->wave = access.wave;
    slot->lane = access.lane;
    slot->bytes = access.bytes;
    slot->is_atomic = access.is_atomic;
    slot->is_agreed = access.is_agreed;
}

static __attribute__((noinline)) void read_cell(struct visit *visit, struct mg_lds_cell *cell)
{
    const struct mg_lds_access *write = &cell->write;
    if (visit->listens) {
        if (conflicts(visit, write)) {
            mg_clocks_cut(&visit->clocks->group->waves[write->wave]);
            mg_clocks_hear_sibling(visit->clocks, write->wave, write->time);
        }
        return;
    }
    if (visit->plan && MG_UNLIKELY(conflicts(visit, write)) && !write->is_agreed &&
        !(write->is_atomic && visit->access.is_atomic) && !visit->is_settled)
        report(visit, write, true);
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
        if (!visit->is_settled && conflicts(visit, read) && !(read->is_atomic && visit->access.is_atomic))
            report(visit, read, false);
    return true;
}

static __attribute__((noinline)) void write_cell(struct visit *visit, struct mg_lds_cell *cell)
{
    if (visit->plan &&
        MG_UNLIKELY(conflicts(visit, &cell->write) || conflicts(visit, &cell->reads[0]) ||
                    conflicts(visit, &cell->reads[1])) &&
        !overwrite(visit, cell))
        return;
    keep(&cell->write, visit->access);
}

static inline bool is_siblings(const struct mg_lds_access *earlier, unsigned wave, uint32_t barrier_time)
{
    return earlier->time > barrier_time && earlier->wave != wave;
}

/* Most cells hold nothing of a sibling's that could race. The access then stays in the host's registers. */
static inline __attribute__((always_inline)) void visit_cells(struct visit *visit, bool writes)
{
    const struct mg_footprint *footprint = visit->footprint;
    struct mg_lds_access access = visit->access;
    struct mg_lds_cell *cells = visit->races->cells;
    uint32_t barrier_time = visit->clocks->group->barrier_time, bytes = footprint->bytes;
    bool knows_only_barriers = !visit->listens && !visit->clocks->has_own_clocks;
    uint64_t size = visit->wave->lds_size, previous = UINT64_MAX;
    uint64_t lanes =
        footprint->low == footprint->high ? footprint->lanes & -footprint->lanes : footprint->lanes;
    while (lanes) {
        access.lane = (uint8_t)mg_take_lane(&lanes);
        uint64_t start = mg_footprint_offset(footprint, access.lane), end = start + bytes;
        if (start == previous || end > size)
            continue;
        previous = start;
        for (uint64_t dword = start & ~UINT64_C(3); dword < end; dword += 4) {
            struct mg_lds_cell *cell = &cells[dword / 4];
            access.bytes = (uint8_t)((start | end) % 4 ? mg_bytes_of_dword(dword, start, end) : 15);
            bool is_read_by_sibling = is_siblings(&cell->reads[0], access.wave, barrier_time);
            if (knows_only_barriers && !is_siblings(&cell->write, access.wave, barrier_time) &&
                !(writes &&
                  (is_read_by_sibling || is_siblings(&cell->reads[1], access.wave, barrier_time)))) {
                keep(writes ? &cell->write : &cell->reads[is_read_by_sibling], access);
            } else {
                visit->access = access;
                (writes ? write_cell : read_cell)(visit, cell);
            }
        }
    }
}

static void enter_listed(struct mg_wave *wave, struct mg_lds_races *races)
{
    for (const struct mg_listed_access *listed = races->list; listed < races->list + races->listed_count;
         listed++) {
        struct visit visit = {wave, races, &mg_checked(wave)->clocks->group->waves[listed->access.wave],
                              .footprint = &listed->footprint, .access = listed->access};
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

static void check_in_lds(struct visit *visit, bool writes)
{
    struct mg_lds_races *races = visit->races;
    const struct mg_footprint *footprint = visit->footprint;
    enum mg_lds_use use = !writes ? MG_LDS_READ : visit->access.is_atomic ? MG_LDS_ATOMIC : MG_LDS_WRITE;
    uint32_t end =
        (uint32_t)(mg_min(mg_footprint_end(footprint), visit->wave->lds_size) + MG_LDS_GRANULE - 1) /
        MG_LDS_GRANULE;
    races->granules_used = (uint32_t)mg_max(races->granules_used, end);
    bool may_race = come_near(races, use, 1U << visit->access.wave, footprint->low / MG_LDS_GRANULE, end);
    if (may_race || races->listed_count == MG_COUNT(races->list))
        enter_listed(visit->wave, races);
    if (!may_race && visit->listens)
        return;
    if (!may_race) {
        struct mg_listed_access *listed = &races->list[races->listed_count++];
        listed->writes = writes;
        listed->access = visit->access;
        mg_footprint_copy(&listed->footprint, footprint);
    } else if (writes) {
        visit_cells(visit, true);
    } else {
        visit_cells(visit, false);
    }
}

static uint64_t buckets_of(const struct mg_footprint *footprint)
{
    uint64_t buckets = 0;
    for (uint64_t lanes = footprint->lanes; lanes;)
        buckets |=
            UINT64_C(1) << mg_footprint_offset(footprint, mg_take_lane(&lanes)) / 4 % MG_LDS_SIGNAL_BUCKETS;
    return buckets;
}

static void listen(const struct visit *visit)
{
    for (uint64_t buckets = buckets_of(visit->footprint); buckets;) {
        const uint32_t *signalled = visit->races->signalled[mg_take_lane(&buckets)];
        for (unsigned sibling = 0; sibling < visit->clocks->group->wave_count; sibling++)
            if (signalled[sibling] > mg_clocks_of(visit->clocks)[sibling].issued)
                mg_clocks_hear_sibling(visit->clocks, sibling, signalled[sibling]);
    }
}

static void signal_siblings(const struct visit *visit)
{
    uint32_t time = mg_clocks_cut(visit->clocks);
    for (uint64_t buckets = buckets_of(visit->footprint); buckets;)
        visit->races->signalled[mg_take_lane(&buckets)][visit->access.wave] = time;
}

void mg_race_note_lds(struct mg_wave *wave, unsigned index, uint64_t pc, bool writes,
                      const struct mg_footprint *footprint)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    struct visit visit = {
        wave, &group->lds_races, &group->clocks.waves[index], .footprint = footprint,
        .access = {group->clocks.time, (int32_t)(pc - group->kernel->kernel.entry), (uint8_t)index}};
    check_in_lds(&visit, writes);
    if (writes && footprint->low == footprint->high)
        signal_siblings(&visit);
}

void mg_race_check_lds(struct mg_wave *wave, const struct mg_access_plan *plan,
                       const struct mg_footprint *footprint)
{
    const struct mg_checked_wave *checked = mg_checked(wave);
    struct mg_idioms idioms = mg_idioms_of(wave, plan);
    /* A flat access has scope bits. Those of `volatile` are the system's, and make nothing atomic. */
    bool is_atomic = plan->is_atomic || plan->policy.scope == MG_SCOPE_WORKGROUP;
    struct visit visit = {
        .wave = wave,
        .races = &checked->group->lds_races,
        .clocks = checked->clocks,
        .plan = plan,
        .footprint = footprint,
        .access = {.time = checked->clocks->group->time,
                   .pc = (int32_t)(plan->step.pc - checked->group->kernel->kernel.entry),
                   .wave = (uint8_t)checked->index,
                   .is_atomic = is_atomic || idioms.precedes_atomic},
        .listens = plan->rights == MG_READ && (idioms.polls || is_atomic),
    };
    if (visit.listens || plan->returns)
        listen(&visit);
    check_in_lds(&visit, plan->rights & MG_WRITE);
    if (plan->rights & MG_WRITE && !plan->is_float_atomic && (is_atomic || footprint->low == footprint->high))
        signal_siblings(&visit);
}
