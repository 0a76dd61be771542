/* Finds two workgroups at the same bytes of global memory, one of them writing, with nothing to order them.
 *
 * Each dword has a shadow of its last write and of one read. Coherent accesses are how workgroups meet, so
 * they make order and do not race. An atomic that returns nothing races with a plain write, as a read would.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "check/checkers.h"

enum {
    CHUNK_BITS = 20,
    DIRECTORY_BITS = 14,
    ADDRESS_BITS = CHUNK_BITS + 2 * DIRECTORY_BITS,
};

/* Workers share the shadow without a lock, so an access is read and written whole. */
union access {
    struct {
        uint32_t segment;       /* 0 for none. */
        uint32_t bytes : 4;     /* A bit for each of the dword's. */
        uint32_t is_agreed : 1; /* Several workgroups have stored this same value. */
        int32_t pc : 27;        /* In dwords from its kernel's entry. */
    };
    uint64_t whole;
};

struct cell {
    uint64_t write, read;
};

static _Atomic(void *) directories[1 << DIRECTORY_BITS];

static void *obtain(_Atomic(void *) *slot, size_t size)
{
    void *present = *slot;
    if (MG_LIKELY(present))
        return present;
    void *made = mg_alloc(size);
    if (atomic_compare_exchange_strong(slot, &present, made))
        return made;
    free(made);
    return present;
}

static inline struct cell *cell_at(uint64_t address)
{
    _Atomic(void *) *directory = obtain(
        &directories[mg_bits(address, ADDRESS_BITS - 1, ADDRESS_BITS - DIRECTORY_BITS)], sizeof directories);
    struct cell *chunk = obtain(&directory[mg_bits(address, CHUNK_BITS + DIRECTORY_BITS - 1, CHUNK_BITS)],
                                sizeof(struct cell) << (CHUNK_BITS - 2));
    return &chunk[mg_bits(address, CHUNK_BITS - 1, 2)];
}

static inline union access fetch(const uint64_t *slot)
{
    return (union access){.whole = __atomic_load_n(slot, __ATOMIC_RELAXED)};
}

struct verdict {
    uint32_t segment;
    bool precedes;
};

struct visit {
    struct mg_wave *wave;
    struct mg_group_order *order;
    const struct mg_access_plan *plan;
    const struct mg_footprint *footprint;
    struct verdict on_write, on_read; /* The last ones, since neighbours mostly share a past. */
    bool is_reported;
};

static inline bool precedes(const struct visit *visit, struct verdict *last, uint32_t segment)
{
    if (MG_UNLIKELY(segment != last->segment))
        *last = (struct verdict){segment, !segment || mg_order_precedes(segment, visit->order)};
    return last->precedes;
}

static unsigned lane_at(const struct mg_footprint *footprint, uint64_t address)
{
    uint64_t lanes = footprint->lanes;
    unsigned lane = mg_take_lane(&lanes);
    while (lanes && address - mg_footprint_address(footprint, lane) >= footprint->bytes)
        lane = mg_take_lane(&lanes);
    return lane;
}

static __attribute__((noinline)) void report(struct visit *visit, uint64_t address, union access earlier,
                                             const char *earlier_role)
{
    const struct mg_access_plan *plan = visit->plan;
    struct mg_position position = mg_checked_position(mg_checked(visit->wave)->group, 0, -1, -1);
    bool is_one_launch = mg_order_identify(earlier.segment, visit->order, &position);
    position.pc = position.kernel.entry + (uint64_t)(earlier.pc * 4L);
    struct mg_finding finding;
    visit->is_reported = true;
    if (!mg_report_begin(&finding, is_one_launch ? MG_FINDING_WORKGROUP_RACE : MG_FINDING_STREAM_RACE,
                         mg_min(position.pc, plan->step.pc), mg_max(position.pc, plan->step.pc)))
        return;
    finding.address = address;
    mg_finding_say(&finding, "%s race for 0x%" PRIx64 ", with nothing to order them",
                   is_one_launch ? "two workgroups" : "kernels of two streams", address);
    mg_checked_add_site(&finding, earlier_role, position, visit->wave->tlb);
    mg_checked_add_wave(&finding,
                        plan->is_atomic           ? "and an atomic in"
                        : plan->rights == MG_READ ? "and a read in"
                                                  : "and a write in",
                        visit->wave, plan->step.pc,
                        plan->is_scalar ? -1 : (int)lane_at(visit->footprint, address));
    mg_heap_describe(address, &finding);
    mg_report_submit(&finding);
}

static inline void keep(uint64_t *slot, union access old, union access access)
{
    if (old.segment == access.segment)
        access.bytes |= old.bytes;
    __atomic_store_n(slot, access.whole, __ATOMIC_RELAXED);
}

static inline void read_cell(struct visit *visit, struct cell *cell, uint64_t dword, union access access)
{
    union access write = fetch(&cell->write), read = fetch(&cell->read);
    unsigned shared = write.bytes & access.bytes;
    if (MG_UNLIKELY(!precedes(visit, &visit->on_write, write.segment) && shared) && !write.is_agreed &&
        !visit->is_reported)
        report(visit, dword + __builtin_ctz(shared), write, "a write in");
    /* A stranger's read stays, since this workgroup's own write may follow. */
    if (precedes(visit, &visit->on_read, read.segment))
        keep(&cell->read, read, access);
}

static inline void write_cell(struct visit *visit, struct cell *cell, uint64_t dword, union access access)
{
    union access write = fetch(&cell->write), read = fetch(&cell->read);
    unsigned written = precedes(visit, &visit->on_write, write.segment) ? 0 : write.bytes & access.bytes;
    unsigned shared =
        written || precedes(visit, &visit->on_read, read.segment) ? written : read.bytes & access.bytes;
    if (MG_UNLIKELY(shared) && !visit->is_reported) {
        uint64_t address = dword + __builtin_ctz(shared);
        if (mg_footprint_stores_the_same(visit->wave, visit->plan, visit->footprint,
                                         lane_at(visit->footprint, address))) {
            write.is_agreed |= written != 0;
            __atomic_store_n(&cell->write, write.whole, __ATOMIC_RELAXED);
            return;
        }
        report(visit, address, written ? write : read, written ? "a write in" : "a read in");
    }
    keep(&cell->write, write, access);
}

static inline __attribute__((always_inline)) void visit_span(struct visit *visit, uint64_t start,
                                                             uint64_t end, union access access, bool writes)
{
    struct cell *cell = NULL;
    for (uint64_t dword = start & ~UINT64_C(3); dword < end; dword += 4) {
        cell = cell && dword % (1U << CHUNK_BITS) ? cell + 1 : cell_at(dword);
        access.bytes = mg_bytes_of_dword(dword, start, end);
        (writes ? write_cell : read_cell)(visit, cell, dword, access);
    }
}

static inline __attribute__((always_inline)) void visit_cells(struct visit *visit, union access access,
                                                              bool writes)
{
    const struct mg_footprint *footprint = visit->footprint;
    if (footprint->is_dense || footprint->low == footprint->high) {
        visit_span(visit, footprint->base + footprint->low, mg_footprint_end(footprint), access, writes);
        return;
    }
    uint64_t previous = 0;
    for (uint64_t lanes = footprint->lanes; lanes;) {
        uint64_t address = mg_footprint_address(footprint, mg_take_lane(&lanes));
        if (address != previous)
            visit_span(visit, address, address + footprint->bytes, access, writes);
        previous = address;
    }
}

/* The observer comes before an access, so what a load has heard is known only after it. On gfx90a and RDNA
 * the store that it answers looks plain. */
static void take_in(struct mg_global_races *races)
{
    if (!races->heard_at)
        return;
    mg_order_mark_signalled(fetch(&cell_at(races->heard_at)->write).segment);
    mg_order_listen(&races->order);
    races->heard_at = 0;
}

void mg_global_race_end_wave(struct mg_checked_group *group)
{
    take_in(&group->global_races);
}

void mg_global_race_check(struct mg_wave *wave, const struct mg_access_plan *plan,
                          const struct mg_footprint *footprint)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    struct mg_global_races *races = &group->global_races;
    take_in(races);
    if (plan->listens) {
        for (uint64_t lanes = footprint->lanes; lanes;) {
            races->heard_at = mg_footprint_address(footprint, mg_take_lane(&lanes));
            mg_order_mark_signalled(fetch(&cell_at(races->heard_at)->write).segment);
        }
    } else if (plan->is_atomic || !plan->signals) {
        union access access = {.segment = mg_order_segment(&races->order),
                               .pc = (int32_t)((int64_t)(plan->step.pc - group->kernel->kernel.entry) / 4)};
        struct visit visit = {wave, &races->order, plan, footprint, {0, true}, {0, true}, false};
        if (plan->rights == MG_WRITE)
            visit_cells(&visit, access, true);
        else
            visit_cells(&visit, access, false);
    }
    if (plan->signals)
        mg_order_signal(&races->order, plan->reaches_host);
}
