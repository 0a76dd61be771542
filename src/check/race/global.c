/* Takes an access through the cells of the shadow. */
#include "check/race/global.h"

#include "check/race/pass.h"
#include "link/unchecked.h"
#include "wave/tlb.h"

/* In a dword's cell: it has no read, whatever its line has. */
#define NO_READ ((union mg_shadow_access){.state = MG_ACCESS_MARKED}.whole)

enum use {
    READ,
    LISTEN, /* A read that also learns of signals. */
    HEAR,   /* The second half of an atomic, which only does that. */
    WRITE,
};

static uint64_t first_shared(uint64_t dword, union mg_shadow_access a, union mg_shadow_access b)
{
    return dword + (unsigned)__builtin_ctz((a.bytes & b.bytes) | 16) % 4;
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

static __attribute__((noinline)) void read_writes(struct pass *pass, struct mg_shadow_window *window,
                                                  uint64_t start, uint64_t stop, enum use use)
{
    union mg_shadow_access *access = &pass->visit.access;
    struct mg_cell *line = mg_shadow_line(window, start);
    uint64_t written = mg_shadow_load(&line->write);
    if (!(written & MG_SHADOW_DIVIDED)) {
        access->bytes = 15;
        read_write(pass, &line->write, (union mg_shadow_access){.whole = written | MG_SHADOW_ALL_BYTES},
                   start, use);
        return;
    }
    for (uint64_t dword = start & ~UINT64_C(3); dword < stop; dword += 4) {
        uint64_t *word = &mg_shadow_dword(window, dword)->write;
        access->bytes = mg_bytes_of_dword(dword, start, stop);
        read_write(pass, word, mg_shadow_resolve(written, word), dword, use);
    }
}

static inline __attribute__((always_inline)) void
read_line(struct pass *pass, struct mg_shadow_window *window, uint64_t start, uint64_t stop, enum use use)
{
    struct mg_cell *line = mg_shadow_line(window, start);
    struct mg_cell *first = mg_shadow_dword(window, start), *last = mg_shadow_dword(window, stop - 1);
    if (use != READ || latest_write(mg_shadow_load(&line->write), first, last) >= pass->visible_before)
        read_writes(pass, window, start, stop, use);
    if ((uint32_t)pass->own)
        note_read(pass, window, line, start, stop);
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

/* Returns what the dword then holds. */
static __attribute__((noinline)) uint64_t write_dword(struct pass *pass, struct mg_cell *line,
                                                      struct mg_cell *cell, uint64_t dword, unsigned bytes)
{
    union mg_shadow_access *access = &pass->visit.access;
    access->whole = with_bytes(pass, bytes);
    uint64_t written = mg_shadow_load(&line->write) | MG_SHADOW_ALL_BYTES;
    uint64_t own = mg_shadow_load(&cell->write), new;
    do
        new = overwrite(pass, (union mg_shadow_access){.whole = own ?: written}, dword).whole;
    while (!replace(pass, &cell->write, &own, new));

    union mg_shadow_access old = mg_shadow_resolve(mg_shadow_load(&line->read), &cell->read);
    overwrite_read(pass, old, dword);
    if (old.record >= pass->visible_before && !(old.bytes & ~bytes)) {
        if (mg_shadow_divide(&line->read) & MG_SHADOW_COVERED)
            __atomic_fetch_and(&line->read, ~MG_SHADOW_COVERED, __ATOMIC_ACQ_REL);
        mg_shadow_store(&cell->read, NO_READ);
    }
    return new;
}

static void write_dwords(struct pass *pass, struct mg_shadow_window *window, uint64_t start, uint64_t stop)
{
    struct mg_cell *line = mg_shadow_line(window, start), *first = mg_shadow_dword(window, start),
                   *cell = first;
    uint64_t written = mg_shadow_divide(&line->write), read = mg_shadow_load(&line->read);
    uint32_t quiet_before = pass->visit.is_marked ? 0 : pass->visible_before;
    bool is_uniform = stop - start == LINE && !pass->visit.is_marked;
    for (uint64_t dword = start & ~UINT64_C(3); dword < stop; dword += 4, cell++) {
        unsigned bytes = (start | stop) % 4 ? mg_bytes_of_dword(dword, start, stop) : 15;
        if (mg_shadow_resolve(written, &cell->write).record < quiet_before &&
            mg_shadow_resolve(read, &cell->read).record < quiet_before)
            mg_shadow_store(&cell->write, with_bytes(pass, bytes));
        else
            is_uniform &= write_dword(pass, line, cell, dword, bytes) == with_bytes(pass, bytes);
    }
    if (!is_uniform)
        return;
    mg_shadow_store(&line->write, pass->own);
    mg_shadow_store(&line->read, 0);
    for (; first < cell; first++) {
        mg_shadow_store(&first->write, 0);
        mg_shadow_store(&first->read, 0);
    }
}

static inline __attribute__((always_inline)) void
write_line(struct pass *pass, struct mg_shadow_window *window, uint64_t start, uint64_t stop)
{
    struct mg_cell *line = mg_shadow_line(window, start);
    uint64_t written = mg_shadow_load(&line->write), read = mg_shadow_load(&line->read);
    if (stop - start == LINE && !((written | read) & MG_SHADOW_DIVIDED)) {
        if (mg_max((uint32_t)written, (uint32_t)read) < pass->visible_before && !pass->visit.is_marked) {
            mg_shadow_store(&line->write, pass->own);
            mg_shadow_store(&line->read, 0);
            return;
        }
        pass->visit.access.whole = with_bytes(pass, 15);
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
    visit->clocks->is_outdated |= visit->is_marked && !plan->is_float_atomic;
    set_access(pass,
               mg_clocks_segment_for_store(visit->clocks, visit->reach, plan->returns || plan->is_scalar),
               plan->returns      ? MG_ACCESS_OBSERVED
               : visit->is_marked ? MG_ACCESS_MARKED
                                  : MG_ACCESS_PLAIN);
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
    enum mg_access_state state = visit->is_marked ? MG_ACCESS_MARKED
                                 : visit->idioms.precedes_atomic || visit->may_be_group_atomic
                                     ? MG_ACCESS_AGREED
                                     : MG_ACCESS_PLAIN;
    /* A poll expects the write that follows it. */
    bool is_kept = use != HEAR && !visit->idioms.polls;
    set_access(pass, is_kept ? mg_clocks_segment_for_load(visit->clocks) : 0, state);
    pass->others_after = (uint32_t)mg_max(visit->launch->number, mg_history->last_forgotten);
    pass->others_before = visit->clocks->group->record;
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

static inline __attribute__((always_inline)) void visit_span(struct pass *pass, struct mg_span span,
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

/* Scattered accesses miss the host's caches in the shadow, and this lets the misses overlap. */
static void prefetch_spans(const struct mg_visit *visit, const struct mg_span *spans, unsigned count)
{
    for (const struct mg_span *span = spans; span < spans + count; span++) {
        if (span->start - visit->mapping_start >= visit->mapping_size)
            continue;
        uint64_t key = span->start + visit->key_offset;
        struct mg_shadow_window *window = mg_shadow_window(key);
        __builtin_prefetch(&window->lines[key % MG_SHADOW_WINDOW / LINE]);
        if (span->end - span->start < LINE)
            __builtin_prefetch(mg_shadow_dword(window, key));
    }
}

static inline __attribute__((always_inline)) void visit_spans(struct pass *pass, const struct mg_span *spans,
                                                              unsigned count, enum use use)
{
    enum {
        FEW_SPANS = 8
    };
    for (unsigned i = 0; i < count; i++) {
        visit_span(pass, spans[i], use);
        if (i == 0 && count > FEW_SPANS)
            prefetch_spans(&pass->visit, spans + 1, count - 1);
    }
}

/* In parts, since compilers clear a larger structure with a slow string instruction. */
static inline void begin_pass(struct pass *pass, const struct mg_race_launch *launch, struct mg_wave *wave,
                              const struct mg_access_plan *plan, const struct mg_footprint *footprint)
{
    pass->visit = (struct mg_visit){
        .launch = launch,
        .wave = wave,
        .clocks = wave ? mg_checked(wave)->clocks : NULL,
        .plan = plan,
        .footprint = footprint,
        .idioms = wave ? mg_idioms_of(wave, plan) : (struct mg_idioms){0},
    };
    pass->visible_before = (uint32_t)mg_max(launch->visible_before, 1);
    pass->others_after = pass->others_before = pass->weighed_read = pass->joined = pass->heard = 0;
    pass->met_write = pass->met_read = 0;
    pass->overwrite = MG_REPLACE;
    pass->keeps_read = pass->has_met_host = pass->has_met_old_write = false;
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

bool mg_race_may_listen(struct mg_wave *wave, const struct mg_access_plan *plan)
{
    struct mg_idioms idioms = mg_idioms_of(wave, plan);
    return idioms.polls || plan->policy.scope > MG_SCOPE_WAVE || plan->policy.is_nontemporal ||
           (idioms.is_tested && !plan->is_scalar && plan->step.access.form != MG_ADDRESS_LDS);
}

static void fill_caches(struct mg_race_group *group, const struct mg_access_plan *plan,
                        const struct mg_span *spans, unsigned count)
{
    if (plan->is_scalar) {
        mg_cached_lines_load(&group->launch->scalar_cache, spans->start, 0);
        return;
    }
    group->has_loaded = true;
    for (const struct mg_span *span = spans; group->l1_emptied && span < spans + count; span++)
        for (uint64_t address = span->start; address < span->end; address += MG_CACHED_LINE_BYTES)
            mg_cached_lines_load(&group->l1, address, group->l1_emptied);
}

bool mg_race_check_global(struct mg_wave *wave, const struct mg_access_plan *plan,
                          const struct mg_footprint *footprint)
{
    struct pass pass;
    begin_pass(&pass, &mg_checked(wave)->group->kernel->race, wave, plan, footprint);
    struct mg_race_listener *listener = &mg_checked(wave)->listener;
    bool is_listener = listens(&pass);
    struct mg_span own[MG_MAX_LANES], *spans = is_listener ? listener->spans + listener->count : own;
    unsigned count = mg_footprint_spans(footprint, spans);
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
    return plan->rights == MG_READ && !is_listener && !pass.met_write;
}

void mg_race_finish_listening(struct mg_wave *wave)
{
    struct mg_race_listener *listener = &mg_checked(wave)->listener;
    struct pass pass;
    begin_pass(&pass, &mg_checked(wave)->group->kernel->race, wave, listener->plan, NULL);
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
    struct pass pass;
    begin_pass(&pass, launch, NULL, NULL, NULL);
    pass.visit.reach = MG_SCOPE_SYSTEM;
    pass.own = pass.visit.access.whole = segment;
    set_mapping(&pass.visit, mapping);
    visit_spans(&pass, &(struct mg_span){address, address + size}, 1, writes ? WRITE : READ);
}
