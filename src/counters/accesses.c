/* Counts the bytes, cache lines and bank conflicts of each access. */
#include "counters/banks.h"
#include "counters/group.h"
#include "wave/tlb.h"

enum {
    L1_BYTES_PER_CYCLE = 64,
    L1_LANES_PER_CYCLE = 16,
    MOST_PIECES = 5 * MG_MAX_LANES, /* Scratch keeps a lane's dwords apart, and they may be unaligned. */
};

/* Addresses have 48 bits, so these keep other lines apart from those of vector accesses. */
#define SCALAR_LINES (UINT64_C(1) << 56)
#define SCRATCH_SHIFT 57

/* The parts of memory, each of MG_WRITE_REQUEST_BYTES, in the order in which the lanes come to them. */
struct pieces {
    unsigned count;
    uint64_t numbers[MOST_PIECES];
};

static void add_pieces(struct pieces *pieces, uint64_t start, uint64_t end)
{
    for (uint64_t n = start / MG_WRITE_REQUEST_BYTES; n <= (end - 1) / MG_WRITE_REQUEST_BYTES; n++)
        if (!pieces->count || pieces->numbers[pieces->count - 1] != n)
            pieces->numbers[pieces->count++] = n;
}

static void find_pieces(const struct mg_wave *wave, const struct mg_footprint *footprint,
                        struct pieces *pieces)
{
    pieces->count = 0;
    if (footprint->kind == MG_IN_GLOBAL) {
        struct mg_span spans[MG_MAX_LANES];
        for (unsigned i = 0, count = mg_footprint_spans(footprint, spans); i < count; i++)
            add_pieces(pieces, spans[i].start, spans[i].end);
        return;
    }
    for (unsigned dword = 0; dword < (footprint->bytes + 3) / 4; dword++) {
        for (uint64_t lanes = footprint->lanes; lanes;) {
            unsigned lane = mg_take_lane(&lanes);
            uint64_t row = mg_footprint_offset(footprint, lane) / 4 + dword;
            uint64_t start = (wave->number + UINT64_C(1)) << SCRATCH_SHIFT | (row * wave->lanes + lane) * 4;
            add_pieces(pieces, start, start + 4);
        }
    }
}

/* One access on its way through L1. */
struct request {
    struct mg_counted_wave *wave;
    const struct mg_access_plan *plan;
    uint32_t line_bytes;
    bool is_global;
    unsigned lines, l2_reads, l2_writes;
    struct mg_moment arrival;
    struct mg_moment from_l2, from_anywhere; /* When a line that L1 lacks would arrive. */
};

static void read_line(struct request *request, struct mg_line *line)
{
    struct mg_counted_wave *wave = request->wave;
    struct mg_lines *lines = &wave->group->lines;
    bool is_known = line->was_read || line->written_pieces;
    bool passes_l1 = request->plan->is_atomic || request->plan->policy.scope >= MG_SCOPE_AGENT;
    if (!is_known || passes_l1 || !mg_lines_is_cached(lines, line, wave->touches)) {
        line->arrival = is_known ? request->from_l2 : request->from_anywhere;
        request->l2_reads += !request->plan->is_atomic;
        lines->misses++;
    }
    if (!is_known && request->is_global)
        wave->row->new_bytes[0] += request->line_bytes;
    line->was_read = true;

    /* Another wave may have missed it at the same time, or in the emulator's order, later. */
    mg_moment_delay(&request->arrival, mg_moment_earlier(line->arrival, request->from_anywhere));
}

static void touch_piece(struct request *request, uint64_t piece, uint64_t access)
{
    struct mg_counted_group *group = request->wave->group;
    unsigned pieces_per_line = request->line_bytes / MG_WRITE_REQUEST_BYTES;
    struct mg_line *line = mg_lines_find(&group->lines, piece >> __builtin_ctz(pieces_per_line));
    unsigned bit = 1U << (piece & (pieces_per_line - 1));
    if (line->access != access) {
        if (request->plan->rights & MG_READ)
            read_line(request, line);
        line->access = access;
        line->accessed_pieces = 0;
        line->touch = request->wave->touches++;
        group->lines.touches++;
        request->lines++;
    }
    if (request->plan->rights & MG_WRITE && !(line->accessed_pieces & bit)) {
        if (!(line->written_pieces & bit) && request->is_global)
            request->wave->row->new_bytes[1] += MG_WRITE_REQUEST_BYTES;
        line->written_pieces |= bit;
        request->l2_writes++;
    }
    line->accessed_pieces |= bit;
}

static struct request pass_l1(struct mg_wave *wave, const struct mg_access_plan *plan,
                              const struct mg_footprint *footprint, unsigned lanes)
{
    struct mg_counted_wave *counted = wave->counted;
    struct request request = {counted,
                              plan,
                              wave->features->l1_line_bytes,
                              .is_global = footprint->kind == MG_IN_GLOBAL,
                              .from_l2 = mg_moment_after(counted->now, mg_source_latency[MG_FROM_L2]),
                              .from_anywhere = mg_moment_after_miss(counted->now)};
    struct pieces pieces;
    find_pieces(wave, footprint, &pieces);
    uint64_t access = ++counted->group->accesses;
    for (unsigned i = 0; i < pieces.count; i++)
        touch_piece(&request, pieces.numbers[i], access);
    if (plan->rights == MG_WRITE)
        request.arrival = mg_moment_after(counted->now, MG_STORE_LATENCY);

    unsigned cycles = request.is_global && !wave->features->has_wave32
                          ? mg_l1_banks_count(&counted->group->recent_cycles, footprint, request.line_bytes)
                          : mg_max(mg_max(pieces.count, wave->lanes / L1_LANES_PER_CYCLE),
                                   lanes * footprint->bytes / L1_BYTES_PER_CYCLE);
    mg_counters_delay_arrival(counted, request.arrival, cycles);
    counted->group->tally.demands[MG_DEMAND_L1_CYCLES] += cycles;
    counted->row->counts[MG_COUNT_L2_READS] += request.l2_reads;
    counted->row->counts[MG_COUNT_L2_WRITES] += request.l2_writes;
    return request;
}

/* `read` is followed by the count for writes. An atomic adds to both. */
static void add_both_ways(uint64_t *read, const struct mg_access_plan *plan, uint64_t amount)
{
    read[0] += plan->rights & MG_READ ? amount : 0;
    read[1] += plan->rights & MG_WRITE ? amount : 0;
}

static void count_global(struct mg_wave *wave, const struct mg_access_plan *plan,
                         const struct mg_footprint *footprint, unsigned lanes)
{
    struct mg_tally_row *row = wave->counted->row;
    uint64_t bytes = (uint64_t)lanes * footprint->bytes, low = footprint->base + footprint->low;
    add_both_ways(&row->counts[MG_COUNT_BYTES_READ], plan, bytes);
    add_both_ways(&row->counts[MG_COUNT_LINES_READ], plan, pass_l1(wave, plan, footprint, lanes).lines);
    const struct mg_mapping *mapping = mg_tlb_find(wave->tlb, low);
    if (!mapping)
        return;
    uint64_t high = mg_footprint_end(footprint);
    mg_reach_widen(
        &row->reach,
        (struct mg_reach){low, high,
                          high - mapping->start <= mapping->size ? mapping->start : MG_SEVERAL_MAPPINGS});
    if (mapping->type.home != MG_HOME_OWN)
        row->counts[mapping->type.home == MG_HOME_PEER ? MG_COUNT_PEER_BYTES : MG_COUNT_HOST_BYTES] += bytes;
}

/* A compiler spills to a fixed place, and indexes an array. */
static void count_scratch(struct mg_wave *wave, const struct mg_access_plan *plan,
                          const struct mg_footprint *footprint, unsigned lanes)
{
    uint64_t *counts = wave->counted->row->counts, bytes = (uint64_t)lanes * footprint->bytes;
    add_both_ways(&counts[MG_COUNT_SCRATCH_READ], plan, bytes);
    counts[MG_COUNT_SCRATCH_LINES] += pass_l1(wave, plan, footprint, lanes).lines;
    if (plan->rights == MG_READ && plan->step.access.form != MG_ADDRESS_FLAT && !plan->step.access.has_offset)
        counts[MG_COUNT_SPILL_BYTES] += bytes;
}

static void count_lds(struct mg_wave *wave, const struct mg_access_plan *plan,
                      const struct mg_footprint *footprint, unsigned lanes)
{
    struct mg_counted_wave *counted = wave->counted;
    uint64_t *counts = counted->row->counts;
    struct mg_bank_cycles cycles = mg_banks_count(counted->group->target, plan, footprint, wave->lanes);
    add_both_ways(&counts[MG_COUNT_LDS_READ], plan, (uint64_t)lanes * footprint->bytes);
    counts[MG_COUNT_LDS_CYCLES] += cycles.least + cycles.conflicts;
    counts[MG_COUNT_LDS_CONFLICTS] += cycles.conflicts;
    mg_counters_delay_arrival(counted, counted->now, cycles.least + cycles.conflicts);
}

static void count_scalar(struct mg_counted_wave *wave, const struct mg_footprint *footprint)
{
    wave->row->counts[MG_COUNT_SCALAR_BYTES] += footprint->bytes;
    uint64_t piece = (footprint->base + footprint->low) / MG_WRITE_REQUEST_BYTES;
    struct mg_line *line = mg_lines_find(&wave->group->lines, SCALAR_LINES | piece);
    /* Most such lines hold arguments or constants, which all workgroups read. */
    struct mg_moment own = mg_moment_after(wave->now, mg_source_latency[MG_FROM_L2]);
    line->arrival = line->was_read ? mg_moment_earlier(line->arrival, own) : own;
    line->was_read = true;
    mg_counters_delay_arrival(wave, line->arrival, 0);
}

const struct mg_step *mg_counters_count_access(struct mg_wave *wave, const struct mg_step *step)
{
    const struct mg_access_plan *plan = step->data;
    struct mg_footprint footprint;
    for (uint64_t rest = plan->is_scalar ? 1 : mg_wave_exec(wave);
         rest && mg_footprint_next(wave, plan, &rest, &footprint);) {
        unsigned lanes = (unsigned)__builtin_popcountll(footprint.lanes);
        if (plan->is_scalar)
            count_scalar(wave->counted, &footprint);
        else if (footprint.kind == MG_IN_GLOBAL)
            count_global(wave, plan, &footprint, lanes);
        else if (footprint.kind == MG_IN_LDS)
            count_lds(wave, plan, &footprint, lanes);
        else
            count_scratch(wave, plan, &footprint, lanes);
    }
    return mg_step_next(wave, step);
}
