/* The rules for two accesses to the same bytes.
 *
 * A read needs an earlier write to be ordered before it, released far enough, and acquired. A write needs the
 * first two of an earlier write, and only order of an earlier read. Two marked accesses need nothing if each
 * reaches the other by itself. */
#include "check/checkers.h"
#include "check/race/visit.h"
#include "link/unchecked.h"

static bool has_scope_bits(const struct mg_visit *visit)
{
    return mg_coherence_has_scope_bits(visit->launch->target);
}

static bool is_marked(union mg_shadow_access access)
{
    return access.state >= MG_ACCESS_MARKED;
}

/* A plain store serves as a marked one where it is encoded alike, or where the memory is not cached. */
static bool may_be_marked(const struct mg_visit *visit, enum mg_scope reach)
{
    return reach == MG_SCOPE_SYSTEM || !has_scope_bits(visit);
}

/* Returns false for a command processor's write, or for what has been forgotten. */
static bool find_segment(uint32_t number, struct mg_question *question)
{
    union mg_record record = mg_history_get(number);
    if (record.kind == MG_RECORD_JOIN)
        record = mg_history_get(number = record.join.right);
    if (record.kind == MG_RECORD_FORGOTTEN)
        mg_unchecked_note(MG_UNCHECKED_DISTANT_ACCESSES);
    *question = (struct mg_question){.number = number, .earlier = record.segment};
    return record.kind == MG_RECORD_SEGMENT;
}

/* Any two workgroups may be on different XCDs. */
static enum mg_scope distance_to(const struct mg_visit *visit, const struct mg_segment *earlier)
{
    if (!visit->wave || mg_history_is_copy(earlier) ||
        mg_history->slots[earlier->slot].gpu != visit->launch->gpu)
        return MG_SCOPE_SYSTEM;
    if (earlier->group != visit->clocks->group->record)
        return MG_SCOPE_AGENT;
    return visit->launch->spans_two_caches ? MG_SCOPE_WORKGROUP : MG_SCOPE_WAVE;
}

static enum mg_verdict judge(const struct mg_visit *visit, struct mg_question *question)
{
    if (visit->wave) {
        question->is_brief |= visit->plan->has_raced;
        return mg_clocks_judge(visit->clocks, question);
    }
    if (question->earlier.launch == visit->launch->number)
        return MG_VISIBLE;
    enum mg_verdict verdict = mg_search_launch(visit->launch, question);
    if (verdict == MG_VISIBLE)
        return verdict;
    return (enum mg_verdict)mg_max(verdict,
                                   mg_search_past(visit->launch->past, visit->launch->gpu, 0, question));
}

bool mg_conflict_is_known(const struct mg_visit *visit, uint32_t number)
{
    union mg_record record = mg_history_get(number);
    bool is_join = record.kind == MG_RECORD_JOIN;
    if (!is_join && record.kind != MG_RECORD_SEGMENT)
        return record.kind == MG_RECORD_FORGOTTEN;
    if (!is_join && visit->wave && record.segment.group == visit->clocks->group->record &&
        record.segment.wave == visit->clocks->index)
        return true;
    uint32_t launch = is_join ? record.join.launch : record.segment.launch;
    unsigned slot = is_join ? record.join.slot : record.segment.slot;
    return launch && slot < visit->launch->slot_count && launch <= visit->launch->known[slot].progress.ended;
}

bool mg_conflict_keeps_read(const struct mg_visit *visit, uint32_t number)
{
    const struct mg_race_wave *wave = visit->clocks;
    union mg_record record = mg_history_get(number);
    const struct mg_segment *read = &record.segment;
    if (record.kind != MG_RECORD_SEGMENT)
        return false;
    if (wave && read->group == wave->group->record)
        return read->wave != wave->index && read->time > mg_clocks_of(wave)[read->wave].issued;
    return read->slot >= visit->launch->slot_count ||
           read->launch > visit->launch->known[read->slot].progress.ended;
}

static int lane_at(const struct mg_visit *visit, uint64_t key)
{
    return visit->footprint ? mg_footprint_lane_at(visit->footprint, key - visit->key_offset) : -1;
}

static struct mg_race describe(const struct mg_visit *visit, union mg_shadow_access old, bool old_wrote,
                               const struct mg_question *question, uint64_t key, bool writes)
{
    uint32_t own = visit->wave && !writes ? mg_clocks_segment_for_load(visit->clocks) : visit->access.record;
    bool is_scalar = visit->wave && visit->plan->is_scalar, is_atomic = visit->wave && visit->plan->is_atomic;
    return (struct mg_race){
        .distance = distance_to(visit, &question->earlier),
        .earlier = {question->number, question->earlier, old.pc, old_wrote ? "a write" : "a read",
                    is_marked(old)},
        .later = {own, mg_history_get(own).segment, visit->access.pc,
                  is_atomic ? "an atomic"
                  : writes  ? "a write"
                            : "a read",
                  visit->is_marked},
        .address = key - visit->key_offset,
        .type = visit->type,
        .target = visit->launch->target,
        .is_by_packets = mg_search_launch(visit->launch, question) != MG_UNORDERED,
        .has_heard = visit->wave && visit->clocks->group->has_heard,
        .wave = visit->wave,
        .lane = is_scalar ? -1 : lane_at(visit, key),
    };
}

static void report(struct mg_visit *visit, struct mg_race race, enum mg_race_fault fault,
                   enum mg_verdict verdict)
{
    race.fault = fault;
    race.verdict = verdict;
    visit->is_settled = true;
    if (visit->wave)
        ((struct mg_access_plan *)visit->plan)->has_raced = true;
    if (race.later.segment.kind == MG_RECORD_SEGMENT)
        mg_race_report(&race);
}

static bool stores_the_same(const struct mg_visit *visit, uint64_t key)
{
    int lane = lane_at(visit, key);
    return lane >= 0 && mg_footprint_stores_the_same(visit->wave, visit->plan, visit->footprint, lane);
}

/* Where stores have no scope bits, one is taken for atomic if it is at a word that others watch. */
static bool are_both_marked(const struct mg_visit *visit, union mg_shadow_access old,
                            const struct mg_segment *earlier)
{
    if (!visit->wave || mg_history_is_copy(earlier))
        return false;
    if (has_scope_bits(visit))
        return is_marked(old) && visit->is_marked;
    return old.state == MG_ACCESS_OBSERVED ? visit->plan->bytes <= sizeof(uint64_t)
                                           : visit->is_marked && (is_marked(old) || visit->plan->returns);
}

enum mg_overwrite mg_conflict_write_after_write(struct mg_visit *visit, union mg_shadow_access old,
                                                uint64_t key)
{
    struct mg_question question;
    bool is_known = mg_conflict_is_known(visit, old.record);
    enum mg_overwrite keep = is_known ? MG_REPLACE : MG_ACCUMULATE;
    if (!find_segment(old.record, &question) || !(old.bytes & visit->access.bytes) || visit->is_settled)
        return keep;
    question.distance = distance_to(visit, &question.earlier);
    question.is_signal = is_marked(old);
    question.is_observed = old.state == MG_ACCESS_OBSERVED;
    bool are_marked = are_both_marked(visit, old, &question.earlier);
    if (are_marked &&
        (!visit->plan->is_atomic || mg_min(visit->reach, question.earlier.reach) >= question.distance))
        return keep;

    enum mg_verdict verdict = judge(visit, &question);
    if (verdict == MG_VISIBLE && (old.state != MG_ACCESS_AGREED || is_known))
        return visit->is_marked ? keep : MG_REPLACE;
    /* The other's value may not be in memory yet, and then cannot be compared. */
    if (visit->wave && visit->plan->is_verbatim &&
        (__atomic_load_n(&mg_history_at(question.number)->segment.is_storing, __ATOMIC_ACQUIRE) ||
         stores_the_same(visit, key)) &&
        question.number != visit->access.record)
        return MG_AGREE;
    if (verdict != MG_VISIBLE && !(visit->wave && mg_idiom_fills_mailbox(visit->wave, visit->plan->step.pc)))
        report(visit, describe(visit, old, true, &question, key, true),
               are_marked ? MG_RACE_NARROW_ATOMIC : MG_RACE_BY_VERDICT, verdict);
    return visit->is_marked ? keep : MG_REPLACE;
}

void mg_conflict_write_after_read(struct mg_visit *visit, union mg_shadow_access old, uint64_t key)
{
    struct mg_question question;
    bool is_flag = visit->is_marked || may_be_marked(visit, visit->reach);
    if (visit->is_settled || (is_marked(old) && is_flag) ||
        (old.state == MG_ACCESS_AGREED && visit->is_marked) || !find_segment(old.record, &question))
        return;
    bool may_be_group_atomics = old.state == MG_ACCESS_AGREED &&
                                !mg_coherence_marks_workgroup_scope(visit->launch->target) &&
                                distance_to(visit, &question.earlier) == MG_SCOPE_WAVE;
    if (!may_be_group_atomics && judge(visit, &question) == MG_UNORDERED && !stores_the_same(visit, key))
        report(visit, describe(visit, old, false, &question, key, true), MG_RACE_BY_VERDICT, MG_UNORDERED);
}

/* The scope whose stores a load sees, given what its loop invalidates. */
static enum mg_scope reach_of_load(const struct mg_visit *visit)
{
    enum mg_scope invalidated = visit->idioms.loop_invalidates;
    if (invalidated == MG_SCOPE_AGENT && !mg_coherence_l2_goes_stale(visit->type.mtype))
        invalidated = MG_SCOPE_SYSTEM;
    return (enum mg_scope)mg_max(visit->reach, invalidated);
}

static unsigned acquires_needed(const struct mg_visit *visit, enum mg_scope distance)
{
    if (visit->reach >= distance)
        return 0;
    if (distance == MG_SCOPE_WORKGROUP)
        return MG_ACQUIRED_L0;
    unsigned first = visit->reach >= MG_SCOPE_AGENT ? 0
                     : visit->plan->is_scalar       ? MG_ACQUIRED_SCALAR
                                                    : MG_ACQUIRED_L1;
    bool needs_l2 = distance == MG_SCOPE_SYSTEM && mg_coherence_l2_goes_stale(visit->type.mtype);
    return first | (needs_l2 ? MG_ACQUIRED_L2 : 0);
}

/* Lowers what a read needs where its line cannot be in the cache. No fence invalidates the scalar cache, and
 * yet compilers use it after one. rocSHMEM invalidates L1 before it waits for a flag, and not after. */
static unsigned acquires_needed_for_line(const struct mg_visit *visit, uint64_t key,
                                         const struct mg_question *question)
{
    const struct mg_race_group *group = visit->clocks->group;
    uint64_t address = key - visit->key_offset;
    unsigned acquires = question->acquires;
    if (acquires & MG_ACQUIRED_SCALAR &&
        !mg_cached_lines_predate(&visit->launch->scalar_cache, address, 0, question->number))
        acquires ^= MG_ACQUIRED_SCALAR | MG_ACQUIRED_L1;
    if (group->l1_emptied && !visit->idioms.polls &&
        !mg_cached_lines_predate(&group->l1, address, group->l1_emptied, question->number))
        acquires &= ~MG_ACQUIRED_L1;
    return acquires;
}

void mg_conflict_read_after_write(struct mg_visit *visit, union mg_shadow_access old, uint64_t key)
{
    struct mg_question question;
    if (visit->is_settled || (old.state == MG_ACCESS_AGREED && !visit->idioms.polls) ||
        (visit->idioms.precedes_atomic && is_marked(old)) || !find_segment(old.record, &question))
        return;
    const struct mg_segment *earlier = &question.earlier;
    enum mg_scope distance = question.distance = distance_to(visit, earlier);
    if (visit->may_be_group_atomic && distance == MG_SCOPE_WAVE)
        return;
    bool is_marked_store =
        is_marked(old) ||
        (mg_history_is_copy(earlier) ? visit->idioms.is_tested : may_be_marked(visit, earlier->reach));
    bool is_flag = visit->idioms.polls || (visit->is_marked && is_marked_store);
    bool is_coherent = is_flag && earlier->reach >= distance && reach_of_load(visit) >= distance;
    /* A value that is tested may be old without harm. One that is not has been promised by another flag. */
    if (is_coherent && visit->idioms.is_tested)
        return;
    question.acquires = is_coherent || !visit->wave ? 0 : acquires_needed(visit, distance);
    question.is_signal = is_flag || is_marked(old);
    question.is_observed = old.state == MG_ACCESS_OBSERVED;
    question.is_brief = question.wants_firm_order = is_coherent;
    enum mg_verdict verdict = judge(visit, &question);
    if (verdict == MG_UNACQUIRED) {
        question.acquires = acquires_needed_for_line(visit, key, &question);
        verdict = judge(visit, &question);
    }
    if (verdict == MG_VISIBLE || (is_coherent && verdict == MG_UNORDERED))
        return;

    struct mg_race race = describe(visit, old, true, &question, key, false);
    race.is_scalar = question.acquires & MG_ACQUIRED_SCALAR;
    if (!visit->idioms.polls) {
        report(visit, race, is_flag && verdict == MG_UNORDERED ? MG_RACE_NARROW_ATOMIC : MG_RACE_BY_VERDICT,
               verdict);
    } else if (reach_of_load(visit) < distance) {
        report(visit, race, MG_RACE_CACHED_POLL, verdict);
    } else if (verdict < MG_UNACQUIRED) {
        race.fault = MG_RACE_CACHED_FLAG;
        mg_flags_watch(&race);
    }
}
