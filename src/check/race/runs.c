/* The short way through the shadow, for plain accesses whose lanes follow each other and that meet nothing
 * new. */
#include "check/race/pass.h"
#include "wave/tlb.h"

static inline __attribute__((always_inline)) bool try_line(struct pass *pass, uint64_t start, uint64_t stop,
                                                           bool writes)
{
    struct mg_shadow_window *window = mg_shadow_window(start);
    struct mg_cell *line = mg_shadow_line(window, start);
    struct mg_cell *first = mg_shadow_dword(window, start), *last = mg_shadow_dword(window, stop - 1);
    uint64_t written = mg_shadow_load(&line->write), read = mg_shadow_load(&line->read);
    if (!writes) {
        if (latest_write(written, first, last) >= pass->visible_before)
            return false;
        if (stop - start == LINE && !(read & MG_SHADOW_DIVIDED) && (uint32_t)read < pass->visible_before)
            mg_shadow_store(&line->read, pass->own);
        else
            note_read(pass, window, line, start, stop);
        return true;
    }
    if (stop - start != LINE || (written | read) & MG_SHADOW_DIVIDED ||
        (uint32_t)written >= pass->visible_before)
        return false;
    if ((uint32_t)read >= pass->visible_before && (uint32_t)read != (uint32_t)pass->own)
        return false;
    mg_shadow_store(&line->write, pass->own);
    mg_shadow_store(&line->read, 0);
    return true;
}

static inline __attribute__((always_inline)) bool try_runs(struct pass *pass,
                                                           const struct mg_mapping *mapping, uint64_t lowest,
                                                           const uint32_t *offsets, unsigned run, bool writes)
{
    uint64_t key = mg_shadow_key(mapping, lowest), bytes = run * pass->visit.plan->bytes;
    for (unsigned lane = 0; lane < pass->visit.wave->lanes; lane += run) {
        uint64_t start = key + offsets[lane];
        __builtin_prefetch(mg_shadow_window(start)->lines + start % MG_SHADOW_WINDOW / LINE + run, 1);
        for (uint64_t end = start + bytes, stop; start < end; start = stop) {
            stop = mg_min(end, start / LINE * LINE + LINE);
            if (!try_line(pass, start, stop, writes))
                return false;
        }
    }
    return true;
}

bool mg_race_try_runs(struct mg_wave *wave, const struct mg_access_plan *plan, uint64_t lowest,
                      const uint32_t *offsets, unsigned run)
{
    struct mg_race_wave *clocks = mg_checked(wave)->clocks;
    const struct mg_race_launch *launch = clocks->group->launch;
    const struct mg_mapping *mapping = mg_tlb_find(wave->tlb, lowest);
    struct mg_idioms idioms = mg_idioms_of(wave, plan);
    if (!mapping || launch->only_copies || is_marked_in(plan, mapping->type) || idioms.polls ||
        idioms.precedes_atomic || clocks->group->l1_emptied)
        return false;
    struct pass pass;
    pass.visit.launch = launch;
    pass.visit.wave = wave;
    pass.visit.clocks = clocks;
    pass.visit.plan = plan;
    pass.visible_before = (uint32_t)mg_max(launch->visible_before, 1);
    if (plan->rights == MG_WRITE) {
        enum mg_scope reach =
            mg_coherence_store_scope(launch->target, plan->policy, false, mapping->type.mtype);
        set_access(&pass, mg_clocks_segment_for_store(clocks, reach, false), MG_ACCESS_PLAIN);
        return try_runs(&pass, mapping, lowest, offsets, run, true);
    }
    clocks->group->has_loaded = true;
    set_access(&pass, mg_clocks_segment_for_load(clocks), MG_ACCESS_PLAIN);
    pass.others_after = (uint32_t)mg_max(launch->number, mg_history->last_forgotten);
    pass.others_before = clocks->group->record;
    pass.weighed_read = 0;
    pass.keeps_read = false;
    return (uint32_t)pass.own && try_runs(&pass, mapping, lowest, offsets, run, false);
}
