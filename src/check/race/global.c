/* Takes an access through the cells of the shadow. */
#include "check/race/global.h"

#include "check/checkers.h"
#include "check/race/visit.h"
#include "link/unchecked.h"
#include "wave/tlb.h"

#define LINE MG_SHADOW_LINE_BYTES

/* In a dword's cell: it has no read, whatever its line has. */
#define NO_READ ((union mg_shadow_access){.state = MG_ACCESS_MARKED}.whole)

enum use {
    READ,
    LISTEN, /* A read that also learns of signals. */
    HEAR,   /* The second half of an atomic, which only does that. */
    WRITE,
};

/* Neighbouring cells mostly hold the same, so the last answer of each kind is kept. */
struct pass {
    struct mg_visit visit;
    uint32_t visible_before;
    uint64_t met_write, met_read;
    enum mg_overwrite overwrite;
    uint32_t weighed_read, joined, join, heard;
    bool keeps_read, has_met_host, has_met_old_write;
};

static uint64_t first_shared(uint64_t dword, union mg_shadow_access a, union mg_shadow_access b)
{
    return dword + (unsigned)__builtin_ctz((a.bytes & b.bytes) | 16) % 4;
}

/* One instruction may come to the bytes of a dword in several lanes. */
static inline uint64_t merged(union mg_shadow_access old, union mg_shadow_access access)
{
    if (old.record == access.record && old.pc == access.pc)
        access.bytes |= old.bytes;
    return access.whole;
}

static inline bool keeps_read(struct pass *pass, uint32_t record)
{
    if (record < pass->visible_before || record == pass->visit.access.record)
        return false;
    if (record != pass->weighed_read)
        pass->keeps_read = mg_conflict_keeps_read(&pass->visit, pass->weighed_read = record);
    return pass->keeps_read;
}

static void hear(struct pass *pass, uint32_t record)
{
    struct mg_visit *visit = &pass->visit;
    if (record == pass->heard)
        return;
    pass->heard = record;
    if (mg_conflict_is_known(visit, record))
        pass->has_met_old_write = true;
    else
        mg_clocks_hear(visit->clocks, record, !visit->idioms.is_tested && !visit->plan->is_atomic);
}

static void observe(uint64_t *word)
{
    union mg_shadow_access old = {.whole = mg_shadow_load(word)}, observed = old;
    observed.state = MG_ACCESS_OBSERVED;
    if (old.record && old.state != MG_ACCESS_OBSERVED)
        __atomic_compare_exchange_n(word, &old.whole, observed.whole, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
}

static inline __attribute__((always_inline)) void
read_write(struct pass *pass, uint64_t *word, union mg_shadow_access old, uint64_t dword, enum use use)
{
    struct mg_visit *visit = &pass->visit;
    if (old.record < pass->visible_before) {
        pass->has_met_old_write |= use != READ;
        return;
    }
    if (use != HEAR && old.bytes & visit->access.bytes && old.whole != pass->met_write) {
        pass->met_write = old.whole;
        mg_conflict_read_after_write(visit, old, first_shared(dword, old, visit->access));
    }
    if (use == LISTEN && (visit->is_marked || visit->idioms.polls) &&
        (mg_coherence_has_scope_bits(visit->launch->target) ? visit->idioms.polls : visit->idioms.is_tested))
        observe(word);
    if (use != READ)
        hear(pass, old.record);
}

static inline __attribute__((always_inline)) void
read_line(struct pass *pass, struct mg_shadow_window *window, uint64_t start, uint64_t stop, enum use use)
{
    union mg_shadow_access *access = &pass->visit.access;
    struct mg_cell *line = mg_shadow_line(window, start);
    uint64_t first = start & ~UINT64_C(3), written = mg_shadow_load(&line->write);
    if (!(written & MG_SHADOW_DIVIDED)) {
        access->bytes = 15;
        read_write(pass, &line->write, (union mg_shadow_access){.whole = written | MG_SHADOW_ALL_BYTES},
                   start, use);
    }
    for (uint64_t dword = first; written & MG_SHADOW_DIVIDED && dword < stop; dword += 4) {
        uint64_t *word = &mg_shadow_dword(window, dword)->write;
        access->bytes = mg_bytes_of_dword(dword, start, stop);
        read_write(pass, word, mg_shadow_resolve(written, word), dword, use);
    }
    if (!access->record)
        return;

    uint64_t read = mg_shadow_load(&line->read);
    if (!(read & MG_SHADOW_DIVIDED)) {
        if (keeps_read(pass, (uint32_t)read))
            return;
        if (stop - start == LINE) {
            mg_shadow_store(&line->read, access->whole & ~MG_SHADOW_ALL_BYTES);
            return;
        }
        mg_shadow_store(&line->read, read |= MG_SHADOW_DIVIDED);
    }
    for (uint64_t dword = first; dword < stop; dword += 4) {
        uint64_t *word = &mg_shadow_dword(window, dword)->read;
        union mg_shadow_access old = mg_shadow_resolve(read, word);
        access->bytes = mg_bytes_of_dword(dword, start, stop);
        if (!keeps_read(pass, old.record))
            mg_shadow_store(word, merged(old, *access));
    }
}

static uint32_t join(struct pass *pass, uint32_t left)
{
    const struct mg_visit *visit = &pass->visit;
    if (left == pass->joined)
        return pass->join;
    union mg_record old = mg_history_get(left);
    uint32_t launch = old.kind == MG_RECORD_JOIN      ? old.join.launch
                      : old.kind == MG_RECORD_SEGMENT ? old.segment.launch
                                                      : 0;
    struct mg_join both = {
        .kind = MG_RECORD_JOIN,
        .slot = visit->launch->slot,
        .launch = launch == visit->launch->number ? launch : 0,
        .left = left,
        .right = visit->access.record,
    };
    bool has_own = old.kind == MG_RECORD_JOIN && old.join.right == both.right;
    pass->joined = left;
    return pass->join = has_own ? left : mg_history_add((union mg_record){.join = both}, NULL, 0);
}

/* What a cell holds after this write. */
static inline union mg_shadow_access overwrite(struct pass *pass, union mg_shadow_access old, uint64_t dword)
{
    struct mg_visit *visit = &pass->visit;
    union mg_shadow_access access = visit->access;
    if (old.record < pass->visible_before)
        return access;
    if (old.record == access.record && old.state == access.state)
        return (union mg_shadow_access){.whole = merged(old, access)};
    /* Only a store's value can tell whether it agrees, so that answer is not kept. */
    uint64_t met = old.bytes & access.bytes ? old.whole : old.record;
    if (met != pass->met_write || pass->overwrite == MG_AGREE)
        pass->overwrite = mg_conflict_write_after_write(visit, old, first_shared(dword, old, access));
    pass->met_write = met;
    if (pass->overwrite == MG_AGREE && !visit->is_marked)
        access.state = MG_ACCESS_AGREED;
    if (old.state == MG_ACCESS_OBSERVED && pass->overwrite != MG_REPLACE)
        access.state = MG_ACCESS_OBSERVED;
    if (pass->overwrite != MG_REPLACE && !(visit->wave && visit->plan->is_float_atomic))
        access.record = join(pass, old.record);
    return access;
}

static inline void overwrite_read(struct pass *pass, union mg_shadow_access old, uint64_t dword)
{
    if (old.record >= pass->visible_before && old.bytes & pass->visit.access.bytes &&
        old.whole != pass->met_read) {
        pass->met_read = old.whole;
        mg_conflict_write_after_read(&pass->visit, old, first_shared(dword, old, pass->visit.access));
    }
}

/* A signal that another worker adds meanwhile must not be lost. */
static inline bool replace(const struct pass *pass, uint64_t *word, uint64_t *old, uint64_t new)
{
    if (pass->visit.is_marked || (uint32_t) new != pass->visit.access.record)
        return __atomic_compare_exchange_n(word, old, new, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    mg_shadow_store(word, new);
    return true;
}

static void write_dwords(struct pass *pass, struct mg_shadow_window *window, uint64_t start, uint64_t stop)
{
    union mg_shadow_access *access = &pass->visit.access;
    struct mg_cell *line = mg_shadow_line(window, start);
    uint64_t written = mg_shadow_divide(&line->write) | MG_SHADOW_ALL_BYTES;
    uint64_t read = mg_shadow_load(&line->read);
    bool is_uniform = stop - start == LINE && !pass->visit.is_marked;
    for (uint64_t dword = start & ~UINT64_C(3); dword < stop; dword += 4) {
        struct mg_cell *cell = mg_shadow_dword(window, dword);
        access->bytes = mg_bytes_of_dword(dword, start, stop);
        uint64_t own = mg_shadow_load(&cell->write), new;
        do
            new = overwrite(pass, (union mg_shadow_access){.whole = own ?: written}, dword).whole;
        while (!replace(pass, &cell->write, &own, new));
        is_uniform &= new == access->whole;

        union mg_shadow_access old = mg_shadow_resolve(read, &cell->read);
        overwrite_read(pass, old, dword);
        if (old.record >= pass->visible_before && !(old.bytes & ~access->bytes)) {
            read = mg_shadow_divide(&line->read);
            mg_shadow_store(&cell->read, NO_READ);
        }
    }
    if (!is_uniform)
        return;
    mg_shadow_store(&line->write, access->whole & ~MG_SHADOW_ALL_BYTES);
    mg_shadow_store(&line->read, 0);
    for (uint64_t dword = start; dword < stop; dword += 4) {
        mg_shadow_store(&mg_shadow_dword(window, dword)->write, 0);
        mg_shadow_store(&mg_shadow_dword(window, dword)->read, 0);
    }
}

static inline __attribute__((always_inline)) void
write_line(struct pass *pass, struct mg_shadow_window *window, uint64_t start, uint64_t stop)
{
    struct mg_cell *line = mg_shadow_line(window, start);
    uint64_t written = mg_shadow_load(&line->write), read = mg_shadow_load(&line->read);
    pass->visit.access.bytes = 15;
    if (stop - start == LINE && !((written | read) & MG_SHADOW_DIVIDED)) {
        union mg_shadow_access new =
            overwrite(pass, (union mg_shadow_access){.whole = written | MG_SHADOW_ALL_BYTES}, start);
        /* Each dword's value must agree. */
        if (new.state != MG_ACCESS_AGREED &&
            replace(pass, &line->write, &written, new.whole & ~MG_SHADOW_ALL_BYTES)) {
            overwrite_read(pass, (union mg_shadow_access){.whole = read | MG_SHADOW_ALL_BYTES}, start);
            mg_shadow_store(&line->read, 0);
            return;
        }
    }
    write_dwords(pass, window, start, stop);
}

/* Non-temporal accesses stream through coarse-grained memory, and elsewhere serve as coherent ones. */
static bool is_marked_in(const struct mg_access_plan *plan, struct mg_memory_type type)
{
    return plan->is_atomic || plan->policy.scope > MG_SCOPE_WAVE ||
           (plan->policy.is_nontemporal && type.grain != MG_GRAIN_COARSE);
}

static void tell_hosts(uint32_t segment)
{
    mg_history_accumulate(&mg_history->told_to_hosts, segment);
    mg_history_accumulate(&mg_history->known_to_hosts, segment);
}

static void prepare_store(struct pass *pass)
{
    struct mg_visit *visit = &pass->visit;
    const struct mg_access_plan *plan = visit->plan;
    enum mg_target target = visit->launch->target;
    visit->reach = plan->is_scalar
                       ? MG_SCOPE_SYSTEM
                       : mg_coherence_store_scope(target, plan->policy, plan->is_atomic, visit->type.mtype);
    visit->access.state = plan->returns ? MG_ACCESS_OBSERVED : visit->is_marked ? MG_ACCESS_MARKED : 0;
    visit->clocks->is_outdated |= visit->is_marked && !plan->is_float_atomic;
    visit->access.record =
        mg_clocks_segment_for_store(visit->clocks, visit->reach, plan->returns || plan->is_scalar);
    bool may_be_flag = visit->is_marked || (!mg_coherence_has_scope_bits(target) &&
                                            visit->footprint->low == visit->footprint->high);
    if (may_be_flag && visit->type.home == MG_HOME_HOST) {
        tell_hosts(visit->access.record);
        mg_unchecked_note(MG_UNCHECKED_HOST);
    }
}

static void prepare_load(struct pass *pass, enum use use)
{
    struct mg_visit *visit = &pass->visit;
    visit->reach = mg_coherence_load_scope(visit->launch->target, visit->plan->policy, visit->type.mtype);
    visit->access.state = visit->is_marked                                              ? MG_ACCESS_MARKED
                          : visit->idioms.precedes_atomic || visit->may_be_group_atomic ? MG_ACCESS_AGREED
                                                                                        : MG_ACCESS_PLAIN;
    /* A poll expects the write that follows it. */
    bool is_kept = use != HEAR && !visit->idioms.polls;
    visit->access.record = is_kept ? mg_clocks_segment_for_load(visit->clocks) : 0;
    pass->has_met_host |= use != READ && visit->type.home == MG_HOME_HOST;
}

static void set_mapping(struct mg_visit *visit, const struct mg_mapping *mapping)
{
    visit->mapping_start = mapping->start;
    visit->mapping_size = mapping->size;
    visit->key_offset = mg_shadow_key(mapping, 0);
    visit->type = mapping->type;
}

static bool enter_mapping(struct pass *pass, uint64_t address, enum use use)
{
    struct mg_visit *visit = &pass->visit;
    const struct mg_mapping *mapping = visit->wave ? mg_tlb_find(visit->wave->tlb, address) : NULL;
    if (!mapping)
        return false;
    set_mapping(visit, mapping);
    visit->is_marked = is_marked_in(visit->plan, visit->type);
    pass->met_write = pass->met_read = pass->joined = 0;
    if (use == WRITE)
        prepare_store(pass);
    else
        prepare_load(pass, use);
    return true;
}

/* Returns how far a copy or a fill gets in a page that needs no lines. A source in host memory that no GPU
 * has touched is not followed. */
static uint64_t copy_without_lines(const struct mg_visit *visit, uint64_t start, uint64_t end, enum use use)
{
    if (use == READ && visit->type.home == MG_HOME_HOST &&
        !mg_shadow_load(mg_shadow_page(mg_shadow_window(start), start)))
        return mg_min(end, mg_round_up(start + 1, MG_SHADOW_PAGE_BYTES));
    bool is_noted = use == WRITE && start % MG_SHADOW_QUARTER == 0 && end - start >= MG_SHADOW_QUARTER &&
                    mg_shadow_fill(start, visit->access, visit->launch->number);
    return start + (is_noted ? MG_SHADOW_QUARTER : 0);
}

static inline __attribute__((always_inline)) void visit_span(struct pass *pass, struct mg_race_span span,
                                                             enum use use)
{
    const struct mg_visit *visit = &pass->visit;
    while (span.start < span.end) {
        if (span.start - visit->mapping_start >= visit->mapping_size && !enter_mapping(pass, span.start, use))
            return;
        uint64_t end = mg_min(span.end, visit->mapping_start + visit->mapping_size) + visit->key_offset;
        for (uint64_t start = span.start + visit->key_offset, stop; start < end; start = stop) {
            if (visit->launch->only_copies && (stop = copy_without_lines(visit, start, end, use)) != start)
                continue;
            stop = mg_min(end, start / LINE * LINE + LINE);
            if (use == WRITE)
                write_line(pass, mg_shadow_window(start), start, stop);
            else
                read_line(pass, mg_shadow_window(start), start, stop, use);
        }
        span.start = end - visit->key_offset;
    }
}

static __attribute__((noinline)) void visit_spans(struct pass *pass, const struct mg_race_span *spans,
                                                  unsigned count, enum use use)
{
    for (unsigned i = 0; i < count; i++) {
        const struct mg_visit *visit = &pass->visit;
        uint64_t ahead = i + 8 < count ? spans[i + 8].start : 0;
        if (ahead - visit->mapping_start < visit->mapping_size) {
            struct mg_shadow_window *window = mg_shadow_window(ahead += visit->key_offset);
            __builtin_prefetch(&window->lines[ahead % MG_SHADOW_WINDOW / LINE]);
            __builtin_prefetch(mg_shadow_dword(window, ahead));
        }
        if (use == READ)
            visit_span(pass, spans[i], READ);
        else if (use == WRITE)
            visit_span(pass, spans[i], WRITE);
        else
            visit_span(pass, spans[i], use);
    }
}

static unsigned find_spans(const struct mg_footprint *footprint, struct mg_race_span *spans)
{
    if (footprint->is_dense || footprint->low == footprint->high) {
        spans[0] = (struct mg_race_span){footprint->base + footprint->low, mg_footprint_end(footprint)};
        return 1;
    }
    unsigned count = 0;
    for (uint64_t lanes = footprint->lanes; lanes;) {
        uint64_t address = mg_footprint_address(footprint, mg_take_lane(&lanes));
        if (count && address >= spans[count - 1].start && address <= spans[count - 1].end)
            spans[count - 1].end = mg_max(spans[count - 1].end, address + footprint->bytes);
        else
            spans[count++] = (struct mg_race_span){address, address + footprint->bytes};
    }
    return count;
}

static struct pass begin_pass(struct mg_wave *wave, const struct mg_access_plan *plan,
                              const struct mg_footprint *footprint)
{
    struct mg_checked_wave *checked = mg_checked(wave);
    const struct mg_checked_kernel *kernel = checked->group->kernel;
    return (struct pass){
        .visit =
            {
                .launch = &kernel->race,
                .wave = wave,
                .clocks = checked->clocks,
                .plan = plan,
                .footprint = footprint,
                .idioms = mg_idioms_of(wave, plan),
                .access = {.pc = (int32_t)((int64_t)(plan->step.pc - kernel->kernel.entry) / 4)},
            },
        .visible_before = (uint32_t)mg_max(kernel->race.visible_before, 1),
    };
}

/* Where a workgroup has one cache and no scope bits, such a load shows only in that all lanes test one word.
 */
static bool may_be_group_atomic(const struct mg_visit *visit, uint64_t extent)
{
    const struct mg_access_plan *plan = visit->plan;
    return visit->idioms.is_tested && plan->rights == MG_READ && !plan->is_scalar && extent == plan->bytes &&
           extent <= sizeof(uint64_t) && !visit->launch->spans_two_caches &&
           !mg_coherence_marks_workgroup_scope(visit->launch->target) && visit->clocks->group->wave_count > 1;
}

static bool listens(const struct pass *pass)
{
    const struct mg_visit *visit = &pass->visit;
    if (visit->plan->rights != MG_READ)
        return visit->plan->returns;
    if (visit->idioms.polls || visit->plan->policy.scope > MG_SCOPE_WAVE ||
        may_be_group_atomic(visit, mg_footprint_end(visit->footprint) - visit->footprint->base -
                                       visit->footprint->low))
        return true;
    if (!visit->plan->policy.is_nontemporal)
        return false;
    const struct mg_mapping *mapping =
        mg_tlb_find(visit->wave->tlb, visit->footprint->base + visit->footprint->low);
    return mapping && is_marked_in(visit->plan, mapping->type);
}

static void fill_caches(struct mg_race_group *group, const struct mg_access_plan *plan,
                        const struct mg_race_span *spans, unsigned count)
{
    if (plan->is_scalar) {
        mg_cached_lines_load(&group->launch->scalar_cache, spans->start, 0);
        return;
    }
    group->has_loaded = true;
    for (const struct mg_race_span *span = spans; group->l1_emptied && span < spans + count; span++)
        for (uint64_t address = span->start; address < span->end; address += MG_CACHED_LINE_BYTES)
            mg_cached_lines_load(&group->l1, address, group->l1_emptied);
}

void mg_race_check_global(struct mg_wave *wave, const struct mg_access_plan *plan,
                          const struct mg_footprint *footprint)
{
    struct pass pass = begin_pass(wave, plan, footprint);
    struct mg_race_listener *listener = &mg_checked(wave)->listener;
    bool is_listener = listens(&pass);
    struct mg_race_span own[MG_MAX_LANES], *spans = is_listener ? listener->spans + listener->count : own;
    unsigned count = find_spans(footprint, spans);
    if (plan->rights == MG_READ && plan->policy.scope < MG_SCOPE_AGENT)
        fill_caches(pass.visit.clocks->group, plan, spans, count);
    if (plan->rights & MG_WRITE) {
        visit_spans(&pass, spans, count, WRITE);
        if (pass.visit.is_marked && !plan->is_float_atomic)
            mg_clocks_cut(pass.visit.clocks);
    } else if (!is_listener) {
        visit_spans(&pass, spans, count, READ);
    }
    if (is_listener) {
        listener->plan = plan;
        listener->count += count;
    }
}

void mg_race_finish_listening(struct mg_wave *wave)
{
    struct mg_race_listener *listener = &mg_checked(wave)->listener;
    struct pass pass = begin_pass(wave, listener->plan, NULL);
    struct mg_race_wave *clocks = pass.visit.clocks;
    pass.visit.may_be_group_atomic =
        listener->count == 1 &&
        may_be_group_atomic(&pass.visit, listener->spans->end - listener->spans->start);
    if (pass.visit.idioms.polls && clocks->group->flags.count) {
        mg_flags_wait(&clocks->group->flags, clocks->index);
        clocks->is_outdated = true;
    }
    visit_spans(&pass, listener->spans, listener->count, listener->plan->is_atomic ? HEAR : LISTEN);
    listener->count = 0;
    /* The value may have been the host's, which can write to any memory. */
    if (pass.has_met_host || (pass.visit.idioms.polls && pass.has_met_old_write))
        mg_clocks_hear_hosts(clocks);
    /* What a new pointer leads to cannot be in the CU's cache yet. Device malloc counts on that. */
    if (pass.visit.idioms.is_pointer && clocks->group->has_heard)
        mg_clocks_add_fence(clocks, MG_ACQUIRED_L0 | MG_ACQUIRED_L1);
}

void mg_race_check_copy(const struct mg_race_launch *launch, uint32_t segment,
                        const struct mg_mapping *mapping, uint64_t address, uint64_t size, bool writes)
{
    struct pass pass = {
        .visit = {.launch = launch, .reach = MG_SCOPE_SYSTEM, .access = {.record = segment}},
        .visible_before = (uint32_t)mg_max(launch->visible_before, 1),
    };
    set_mapping(&pass.visit, mapping);
    visit_spans(&pass, &(struct mg_race_span){address, address + size}, 1, writes ? WRITE : READ);
}
