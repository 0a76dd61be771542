/* Advances the clocks of waves through waits, fences, barriers and signals. */
#include "check/race/clocks.h"

#include <string.h>

#include "base/macros.h"

/* How many joins and fences back to look, to see whether one past includes another. */
#define INCLUSION_DEPTH 16

static uint32_t later(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

static size_t clocks_size(const struct mg_race_group *group)
{
    return group->wave_count * sizeof *group->clocks;
}

/* Whether a store may still be overtaken once a sibling knows of it. On gfx90a LLVM's release has only the
 * releasing wave's wait, which must then be enough. On gfx942 it has a write-back, which waits for all. */
static bool needs_wait_for_siblings(const struct mg_race_group *group)
{
    return mg_isa_features(group->launch->target)->has_l2_per_xcd || group->launch->spans_two_caches;
}

void mg_clocks_begin_group(struct mg_race_group *group, struct mg_race_launch *launch, const uint32_t id[3],
                           unsigned wave_count)
{
    group->launch = launch;
    group->id = id;
    group->wave_count = wave_count;
    group->record = group->clocks_record = group->l1_emptied = 0;
    group->has_heard = group->has_clocks = false;
    group->barrier_time = group->time++;
    memset(group->clocks, 0, clocks_size(group));
    memset(group->fences, 0, sizeof group->fences);
    group->flags.count = 0;
    enum mg_scope reach =
        mg_coherence_store_scope(launch->target, (struct mg_cache_policy){0}, false, MG_MTYPE_RW);
    for (unsigned i = 0; i < wave_count; i++) {
        struct mg_race_wave *wave = &group->waves[i];
        memset(wave, 0, offsetof(struct mg_race_wave, clocks));
        wave->group = group;
        wave->index = (uint8_t)i;
        wave->reach = (uint8_t)reach;
        wave->past = launch->past;
    }
}

static struct mg_wave_clock *change_clocks(struct mg_race_wave *wave)
{
    if (!wave->has_own_clocks)
        memcpy(wave->clocks, wave->group->clocks, clocks_size(wave->group));
    wave->has_own_clocks = wave->is_outdated = true;
    wave->clocks_record = 0;
    return wave->clocks;
}

static void merge_clocks(struct mg_wave_clock *restrict to, const struct mg_wave_clock *restrict from,
                         unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        to[i] = (struct mg_wave_clock){
            .issued = later(to[i].issued, from[i].issued),
            .complete = later(to[i].complete, from[i].complete),
            .agent = later(to[i].agent, from[i].agent),
            .system = later(to[i].system, from[i].system),
        };
}

static bool includes(uint32_t outer, uint32_t inner)
{
    for (unsigned depth = 0; outer > inner && depth < INCLUSION_DEPTH; depth++) {
        union mg_record record = mg_history_get(outer);
        if (record.kind == MG_RECORD_JOIN && record.join.right == inner && !record.join.is_guess)
            return true;
        outer = record.kind == MG_RECORD_JOIN    ? record.join.left
                : record.kind == MG_RECORD_FENCE ? record.fence.past
                                                 : 0;
    }
    return outer == inner;
}

/* Siblings that meet again and again must not make a record each time. */
static uint32_t unite(uint32_t a, uint32_t b)
{
    return includes(a, b) ? a : includes(b, a) ? b : mg_history_join(a, b);
}

static void set_past(struct mg_race_wave *wave, uint32_t past)
{
    if (past == wave->past)
        return;
    wave->past = past;
    wave->effects = 0;
    wave->is_outdated = true;
}

/* What a sibling that signals at `time` tells of itself. */
static void advance(struct mg_wave_clock *clock, const struct mg_race_wave *sibling, uint32_t time)
{
    bool is_complete = sibling->completed == sibling->stored || !needs_wait_for_siblings(sibling->group);
    clock->issued = later(clock->issued, time);
    clock->complete = later(clock->complete, is_complete ? time : sibling->completed);
}

void mg_clocks_pass_barrier(struct mg_race_group *group)
{
    uint32_t time = group->barrier_time = group->time++, past = group->waves[0].past;
    struct mg_race_wave *end = group->waves + group->wave_count;
    for (const struct mg_race_wave *wave = group->waves; wave < end; wave++) {
        if (wave->has_own_clocks)
            merge_clocks(group->clocks, wave->clocks, group->wave_count);
        if (wave->past != past)
            past = unite(past, wave->past);
    }
    group->has_clocks = true;
    for (struct mg_race_wave *wave = group->waves; wave < end; wave++) {
        advance(&group->clocks[wave->index], wave, time);
        set_past(wave, past);
        wave->has_own_clocks = false;
        wave->segment = wave->clocks_record = 0;
    }
}

void mg_clocks_hear_sibling(struct mg_race_wave *wave, unsigned sibling, uint32_t time)
{
    const struct mg_race_group *group = wave->group;
    if (sibling == wave->index || time <= group->barrier_time || time <= mg_clocks_of(wave)[sibling].issued)
        return;
    /* What the sibling knows now stands for what it knew then. */
    const struct mg_race_wave *other = &group->waves[sibling];
    struct mg_wave_clock *clocks = change_clocks(wave);
    if (other->has_own_clocks)
        merge_clocks(clocks, other->clocks, group->wave_count);
    advance(&clocks[sibling], other, time);
    set_past(wave, unite(wave->past, other->past));
}

void mg_clocks_hear(struct mg_race_wave *wave, uint32_t record, bool is_guess)
{
    uint32_t *recent = &wave->heard[record % MG_COUNT(wave->heard)];
    if (*recent == record || !mg_history_holds(record))
        return;
    *recent = record;
    wave->group->has_heard = true;
    struct mg_join join = {MG_RECORD_JOIN, is_guess, .left = wave->past, .right = record};
    set_past(wave, mg_history_add((union mg_record){.join = join}, NULL, 0));
}

void mg_clocks_hear_hosts(struct mg_race_wave *wave)
{
    uint32_t record = mg_history->known_to_hosts;
    if (record != wave->hosts_heard)
        mg_clocks_hear(wave, record, true);
    wave->hosts_heard = record;
}

void mg_clocks_add_fence(struct mg_race_wave *wave, unsigned effects)
{
    struct mg_race_group *group = wave->group;
    if (!(effects & ~wave->effects))
        return;
    if (!group->record)
        mg_clocks_segment_for_load(wave);
    struct mg_shared_fence *shared = &group->fences[__builtin_popcount(effects) % MG_COUNT(group->fences)];
    if (shared->past != wave->past || shared->effects != effects)
        *shared = (struct mg_shared_fence){
            wave->past, effects, mg_history_fence(wave->past, effects, group->launch->gpu, group->record)};
    effects |= wave->effects;
    set_past(wave, shared->record);
    wave->effects = (uint8_t)effects;
}

static void release(struct mg_wave_clock *clock, uint32_t time, enum mg_scope scope)
{
    clock->complete = later(clock->complete, time);
    clock->agent = later(clock->agent, time);
    if (scope == MG_SCOPE_SYSTEM)
        clock->system = later(clock->system, time);
}

/* Compilers leave out the wait after a write-back when the wave has no store of its own to wait for. */
static void write_back(struct mg_race_wave *wave, enum mg_scope scope)
{
    struct mg_race_group *group = wave->group;
    struct mg_wave_clock *clocks = change_clocks(wave);
    for (unsigned i = 0; i < group->wave_count; i++)
        release(&clocks[i], i == wave->index ? wave->completed : clocks[i].issued, scope);
    if (wave->completed != wave->stored)
        wave->writing_back = (uint8_t)mg_max(wave->writing_back, scope);
    mg_flags_write_back(&group->flags, wave->index, clocks, scope);
    if (scope == MG_SCOPE_SYSTEM) {
        mg_clocks_add_fence(wave, MG_RELEASED_L2);
        if (!group->launch->has_released_l2)
            group->launch->has_released_l2 = true;
    }
}

static void complete_own_stores(struct mg_race_wave *wave)
{
    wave->completed = wave->stored;
    wave->counted = 0;
    wave->is_outdated = true;
    if (wave->writing_back)
        release(&change_clocks(wave)[wave->index], wave->completed, wave->writing_back);
    wave->writing_back = MG_SCOPE_WAVE;
}

void mg_clocks_follow(struct mg_race_wave *wave, const struct mg_instruction_plan *plan)
{
    const struct mg_race_group *group = wave->group;
    /* Which of several stores a wait leaves outstanding is not followed. */
    if (plan->most_stores < wave->counted)
        complete_own_stores(wave);

    struct mg_cache_operation operation = plan->cache_operation;
    if (operation.writes_back >= MG_SCOPE_AGENT)
        write_back(wave, operation.writes_back);
    if (operation.invalidates_scalar)
        mg_clocks_add_fence(wave, MG_ACQUIRED_SCALAR);
    if (operation.invalidates == MG_SCOPE_WAVE)
        return;
    wave->invalidated = wave->group->time;
    /* A record of its own sets it apart from the loads before it. */
    if (operation.invalidates >= MG_SCOPE_AGENT && (wave->group->has_loaded || !group->l1_emptied))
        wave->group->l1_emptied = mg_history_add((union mg_record){MG_RECORD_DATA}, NULL, 0);
    wave->group->has_loaded &= operation.invalidates < MG_SCOPE_AGENT;
    if (operation.invalidates > MG_SCOPE_WORKGROUP || group->has_heard)
        mg_clocks_add_fence(wave, MG_ACQUIRED_L0 |
                                      (operation.invalidates >= MG_SCOPE_AGENT ? MG_ACQUIRED_L1 : 0) |
                                      (operation.invalidates == MG_SCOPE_SYSTEM ? MG_ACQUIRED_L2 : 0));
}

static uint32_t record_clocks(struct mg_race_wave *wave)
{
    struct mg_race_group *group = wave->group;
    if (!(wave->has_own_clocks || group->has_clocks) || mg_history_holds(wave->clocks_record))
        return wave->clocks_record;
    const struct mg_wave_clock *clocks = mg_clocks_of(wave);
    if (!mg_history_holds(group->clocks_record) ||
        memcmp(clocks, group->recorded_clocks, clocks_size(group)) != 0) {
        memcpy(group->recorded_clocks, clocks, clocks_size(group));
        group->clocks_record = mg_history_add((union mg_record){MG_RECORD_DATA}, clocks, clocks_size(group));
    }
    return wave->clocks_record = group->clocks_record;
}

uint32_t mg_clocks_open_segment(struct mg_race_wave *wave, enum mg_scope reach, bool is_complete)
{
    struct mg_race_group *group = wave->group;
    if (!group->record) {
        union mg_record record = {.group = {MG_RECORD_DATA, {group->id[0], group->id[1], group->id[2]}}};
        group->record = mg_history_add(record, NULL, 0);
    }
    wave->time = ++group->time;
    wave->reach = (uint8_t)reach;
    wave->is_outdated = is_complete;
    struct mg_segment segment = {
        .kind = MG_RECORD_SEGMENT,
        .wave = wave->index,
        .reach = wave->reach,
        .is_complete = is_complete,
        .slot = group->launch->slot,
        .launch = group->launch->number,
        .group = group->record,
        .time = wave->time,
        .completed = wave->completed,
        .past = wave->past,
        .clocks = record_clocks(wave),
    };
    return wave->segment = mg_history_add((union mg_record){.segment = segment}, NULL, 0);
}

uint32_t mg_clocks_segment_for_store(struct mg_race_wave *wave, enum mg_scope reach, bool is_complete)
{
    if (!mg_history_holds(wave->segment) || wave->is_outdated || wave->reach != reach || is_complete)
        mg_clocks_open_segment(wave, reach, is_complete);
    if (wave->stored != wave->time && reach < MG_SCOPE_SYSTEM)
        mg_flags_add_store(&wave->group->flags, wave->segment, wave->index, wave->time);
    if (is_complete && wave->completed == wave->stored)
        wave->completed = wave->time;
    else if (!wave->counted)
        wave->counted = 1;
    wave->stored = wave->time;

    mg_clocks_end_store(wave);
    wave->storing = wave->segment;
    if (wave->storing)
        __atomic_store_n(&mg_history_at(wave->storing)->segment.is_storing, true, __ATOMIC_RELAXED);
    return wave->segment;
}

uint32_t mg_clocks_signal(struct mg_race_wave *wave)
{
    uint32_t record = mg_clocks_open_segment(wave, wave->reach, false);
    mg_clocks_cut(wave);
    return record;
}

void mg_clocks_end_wave(struct mg_race_wave *wave)
{
    if (wave->counted)
        complete_own_stores(wave);
}

void mg_clocks_end_group(struct mg_race_group *group)
{
    mg_flags_end(&group->flags);
    if (!group->has_heard)
        return;
    uint32_t past = group->waves[0].past;
    for (unsigned i = 1; i < group->wave_count; i++)
        past = unite(past, group->waves[i].past);
    mg_history_accumulate(&group->launch->heard, past);
}

enum mg_verdict mg_clocks_judge(const struct mg_race_wave *wave, const struct mg_question *question)
{
    const struct mg_race_group *group = wave->group;
    const struct mg_segment *earlier = &question->earlier;
    enum mg_verdict verdict;
    if (earlier->group != group->record)
        verdict = mg_search_launch(group->launch, question);
    else if (earlier->wave == wave->index)
        verdict = MG_VISIBLE;
    else
        verdict = mg_search_clock(mg_clocks_of(wave)[earlier->wave],
                                  wave->invalidated >= earlier->time ? MG_ACQUIRED_L0 : 0, question);
    if (verdict == MG_VISIBLE)
        return verdict;
    return (enum mg_verdict)mg_max(verdict,
                                   mg_search_past(wave->past, group->launch->gpu, group->record, question));
}
