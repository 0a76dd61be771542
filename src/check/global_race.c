/* Finds two workgroups at the same bytes of global memory, one of them writing, with nothing to order them.
 *
 * Each dword has a shadow of its last write and of one read. A line that is only accessed whole has one for
 * all.
 *
 * Coherent accesses are how workgroups meet, so they make order and do not race. An atomic that returns
 * nothing races with a plain write, as a read would. */
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "check/checkers.h"

enum {
    LINE_BYTES = 64,
    CHUNK_BITS = 20,
    DIRECTORY_BITS = 14,
    ADDRESS_BITS = CHUNK_BITS + 2 * DIRECTORY_BITS,
    POLL_MICROSECONDS = 100,
    POLLS_OF_A_WAIT = 3000,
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

/* In the `write` of a line: its dwords have their own cells. */
#define DIVIDED (UINT64_C(1) << 32)

struct chunk {
    struct cell lines[(1 << CHUNK_BITS) / LINE_BYTES];
    struct cell dwords[(1 << CHUNK_BITS) / 4];
};

static _Atomic(void *) directories[1 << DIRECTORY_BITS];

static void *obtain(_Atomic(void *) *slot, size_t size)
{
    void *present = *slot;
    if (MG_LIKELY(present))
        return present;
    void *made = mg_alloc_sparse(size);
    if (atomic_compare_exchange_strong(slot, &present, made))
        return made;
    mg_alloc_free_sparse(made, size);
    return present;
}

static inline struct chunk *chunk_at(uint64_t address)
{
    _Atomic(void *) *directory = obtain(
        &directories[mg_bits(address, ADDRESS_BITS - 1, ADDRESS_BITS - DIRECTORY_BITS)], sizeof directories);
    return obtain(&directory[mg_bits(address, CHUNK_BITS + DIRECTORY_BITS - 1, CHUNK_BITS)],
                  sizeof(struct chunk));
}

static inline struct cell *line_in(struct chunk *chunk, uint64_t address)
{
    return &chunk->lines[address % (1 << CHUNK_BITS) / LINE_BYTES];
}

static inline struct cell *dword_in(struct chunk *chunk, uint64_t address)
{
    return &chunk->dwords[address % (1 << CHUNK_BITS) / 4];
}

static inline union access fetch(const uint64_t *slot)
{
    return (union access){.whole = __atomic_load_n(slot, __ATOMIC_RELAXED)};
}

static inline void put(uint64_t *slot, uint64_t whole)
{
    __atomic_store_n(slot, whole, __ATOMIC_RELAXED);
}

static uint32_t last_writer(uint64_t address)
{
    struct chunk *chunk = chunk_at(address);
    union access write = fetch(&line_in(chunk, address)->write);
    return (write.whole == DIVIDED ? fetch(&dword_in(chunk, address)->write) : write).segment;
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
    uint32_t last_ordered;            /* This segment and all before it precede. */
    bool has_met;                     /* A write has found an unordered access. */
    bool is_settled;                  /* It has been reported, or has turned out to be a handshake. */
};

static inline bool precedes(const struct visit *visit, struct verdict *last, uint32_t segment)
{
    if (segment <= visit->last_ordered)
        return true;
    if (MG_UNLIKELY(segment != last->segment))
        *last = (struct verdict){segment, mg_order_precedes(segment, visit->order)};
    return last->precedes;
}

/* A stranger's read is kept, since this workgroup's own write may follow. */
static inline bool stays(struct visit *visit, union access read, union access access)
{
    return read.segment > visit->order->kernel->last_segment_before
               ? read.segment != access.segment
               : !precedes(visit, &visit->on_read, read.segment);
}

static unsigned lane_at(const struct mg_footprint *footprint, uint64_t address)
{
    uint64_t lanes = footprint->lanes;
    unsigned lane = mg_take_lane(&lanes);
    while (lanes && address - mg_footprint_address(footprint, lane) >= footprint->bytes)
        lane = mg_take_lane(&lanes);
    return lane;
}

static void note_heard(struct mg_global_races *races, const struct mg_footprint *footprint)
{
    races->heard_count = 0;
    for (uint64_t lanes = footprint->lanes; lanes;)
        races->heard_at[races->heard_count++] = mg_footprint_address(footprint, mg_take_lane(&lanes));
}

static void mark_writers_signalled(const struct mg_global_races *races)
{
    for (unsigned i = 0; i < races->heard_count; i++)
        mg_order_mark_signalled(last_writer(races->heard_at[i]));
}

static __attribute__((noinline)) void meet(struct visit *visit, uint64_t address, union access earlier,
                                           bool earlier_wrote)
{
    const struct mg_access_plan *plan = visit->plan;
    struct mg_position position = mg_checked_position(mg_checked(visit->wave)->group, 0, -1, -1);
    bool is_one_launch = mg_order_identify(earlier.segment, visit->order, &position);
    position.pc = position.kernel.entry + (uint64_t)(earlier.pc * 4L);
    struct mg_finding finding;
    visit->is_settled = true;
    /* Older code makes a flag of plain accesses and fences. */
    if (plan->rights == MG_READ && mg_idiom_is_poll(visit->wave, plan->step.pc)) {
        struct mg_global_races *races = &mg_checked(visit->wave)->group->global_races;
        note_heard(races, visit->footprint);
        races->heard_at[races->heard_count++] = address; /* It may be a later dword of its lane. */
        return;
    }
    if (earlier_wrote ? mg_idiom_fills_mailbox(visit->wave, position.pc)
                      : mg_idiom_is_poll(visit->wave, position.pc))
        return;
    if (!mg_report_begin(&finding, is_one_launch ? MG_FINDING_WORKGROUP_RACE : MG_FINDING_STREAM_RACE,
                         mg_min(position.pc, plan->step.pc), mg_max(position.pc, plan->step.pc)))
        return;
    finding.address = address;
    mg_finding_say(&finding, "%s race for 0x%" PRIx64 ", with nothing to order them",
                   is_one_launch ? "two workgroups" : "kernels of two streams", address);
    mg_checked_add_site(&finding, earlier_wrote ? "a write in" : "a read in", position, visit->wave->tlb);
    mg_checked_add_wave(&finding,
                        plan->is_atomic           ? "and an atomic in"
                        : plan->rights == MG_READ ? "and a read in"
                                                  : "and a write in",
                        visit->wave, plan->step.pc,
                        plan->is_scalar ? -1 : (int)lane_at(visit->footprint, address));
    if (mg_heap_holds(address))
        mg_heap_describe(address, mg_checked(visit->wave)->group->kernel->kernel.origin.blocks_time,
                         &finding);
    mg_report_submit(&finding);
}

static inline void keep(uint64_t *slot, union access old, union access access)
{
    if (old.segment == access.segment && old.pc == access.pc)
        access.bytes |= old.bytes;
    put(slot, access.whole);
}

static inline void read_cell(struct visit *visit, struct cell *cell, uint64_t dword, union access access)
{
    union access write = fetch(&cell->write), read = fetch(&cell->read);
    unsigned shared = write.bytes & access.bytes;
    if (MG_UNLIKELY(!precedes(visit, &visit->on_write, write.segment) && shared) && !write.is_agreed &&
        !visit->is_settled)
        meet(visit, dword + __builtin_ctz(shared), write, true);
    if (!stays(visit, read, access))
        keep(&cell->read, read, access);
}

/* The shadow shows another worker's write before memory does, so a value that differs gets time to change.
 * One that still differs is a race, and a program that has one is not held up again. */
static __attribute__((noinline)) bool agrees(const struct visit *visit, uint64_t address, bool was_written)
{
    static atomic_bool has_waited_in_vain;
    unsigned lane = lane_at(visit->footprint, address);
    for (unsigned polls = 0; !mg_footprint_stores_the_same(visit->wave, visit->plan, visit->footprint, lane);
         polls++) {
        if (polls == POLLS_OF_A_WAIT)
            has_waited_in_vain = true;
        if (!was_written || !visit->plan->is_verbatim || has_waited_in_vain)
            return false;
        usleep(POLL_MICROSECONDS);
    }
    return true;
}

static inline void write_cell(struct visit *visit, struct cell *cell, uint64_t dword, union access access)
{
    union access write = fetch(&cell->write), read = fetch(&cell->read);
    unsigned written = precedes(visit, &visit->on_write, write.segment) ? 0 : write.bytes & access.bytes;
    unsigned shared =
        written || precedes(visit, &visit->on_read, read.segment) ? written : read.bytes & access.bytes;
    visit->has_met |= shared != 0;
    if (MG_UNLIKELY(shared) && !visit->is_settled) {
        uint64_t address = dword + __builtin_ctz(shared);
        if (agrees(visit, address, written)) {
            write.is_agreed |= written != 0;
            put(&cell->write, write.whole);
            return;
        }
        meet(visit, address, written ? write : read, written);
    }
    keep(&cell->write, write, access);
}

/* Returns false if the line's dwords must be gone through. */
static inline __attribute__((always_inline)) bool visit_line(struct visit *visit, struct cell *line,
                                                             bool is_whole, union access access, bool writes)
{
    union access write = fetch(&line->write), read = fetch(&line->read);
    if (write.whole == DIVIDED || !precedes(visit, &visit->on_write, write.segment))
        return false;
    if (!writes && stays(visit, read, access))
        return true;
    if (!is_whole || (writes && !precedes(visit, &visit->on_read, read.segment)))
        return false;
    put(writes ? &line->write : &line->read, access.whole);
    return true;
}

static void divide(struct cell *line, struct cell *dwords)
{
    struct cell whole = {fetch(&line->write).whole, fetch(&line->read).whole};
    if (whole.write == DIVIDED)
        return;
    for (struct cell *cell = dwords; cell < dwords + LINE_BYTES / 4; cell++) {
        put(&cell->write, whole.write);
        put(&cell->read, whole.read);
    }
    put(&line->write, DIVIDED);
}

static inline __attribute__((always_inline)) void visit_span(struct visit *visit, uint64_t start,
                                                             uint64_t end, union access access, bool writes)
{
    for (uint64_t stop; start < end; start = stop) {
        uint64_t first = start / LINE_BYTES * LINE_BYTES;
        stop = mg_min(end, first + LINE_BYTES);
        struct chunk *chunk = chunk_at(start);
        struct cell *line = line_in(chunk, start);
        bool is_whole = stop - start == LINE_BYTES;
        if (visit_line(visit, line, is_whole, access, writes))
            continue;
        divide(line, dword_in(chunk, first));
        for (uint64_t dword = start & ~UINT64_C(3); dword < stop; dword += 4) {
            union access part = access;
            part.bytes = mg_bytes_of_dword(dword, start, stop);
            (writes ? write_cell : read_cell)(visit, dword_in(chunk, dword), dword, part);
        }
        if (writes && is_whole && !visit->has_met) {
            put(&line->read, 0);
            put(&line->write, access.whole);
        }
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
    struct {
        uint64_t start, end;
    } spans[MG_MAX_LANES];
    unsigned count = 0;
    for (uint64_t lanes = footprint->lanes; lanes;) {
        uint64_t address = mg_footprint_address(footprint, mg_take_lane(&lanes));
        if (count && address >= spans[count - 1].start && address <= spans[count - 1].end) {
            spans[count - 1].end = mg_max(spans[count - 1].end, address + footprint->bytes);
            continue;
        }
        spans[count].start = address;
        spans[count++].end = address + footprint->bytes;
        __builtin_prefetch(line_in(chunk_at(address), address));
        __builtin_prefetch(dword_in(chunk_at(address), address));
    }
    for (unsigned i = 0; i < count; i++)
        visit_span(visit, spans[i].start, spans[i].end, access, writes);
}

/* The observer comes before an access, so what a load has heard is known only after it. On gfx90a and RDNA
 * the store that it answers looks plain. */
static void take_in(struct mg_global_races *races)
{
    if (!races->heard_count)
        return;
    mark_writers_signalled(races);
    mg_order_listen(&races->order);
    races->heard_count = 0;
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
        note_heard(races, footprint);
        mark_writers_signalled(races);
    } else if (plan->is_atomic || !plan->signals) {
        union access access = {.segment = mg_order_segment(&races->order),
                               .bytes = 15,
                               .pc = (int32_t)((int64_t)(plan->step.pc - group->kernel->kernel.entry) / 4)};
        const struct mg_kernel_order *kernel = races->order.kernel;
        struct visit visit = {wave, &races->order, plan, footprint,
                              .last_ordered = kernel->follows_all ? kernel->last_segment_before : 0};
        if (plan->rights == MG_WRITE)
            visit_cells(&visit, access, true);
        else
            visit_cells(&visit, access, false);
    }
    if (plan->signals)
        mg_order_signal(&races->order, plan->reaches_host);
}
