/* Walks the history backwards, from the newest record, and never past the access in question.
 *
 * A thread keeps its last walk and goes on with it, since a workgroup asks many questions of one past. */
#include "check/race/search.h"

#include "base/alloc.h"
#include "base/macros.h"
#include "base/thread.h"
#include "link/unchecked.h"

enum {
    BUCKETS = 4096,
    MOST_STEPS = 1 << 21,
    BRIEF_STEPS = 1 << 10,
};

/* What lies on the way to a record: the MG_ACQUIRED_ bits, and these. */
enum {
    FIRM = 1 << 5,     /* No guess. */
    FIRST_RELEASE = 8, /* From here on, a bit for each GPU that has written its L2 back. */
    RELEASE_BITS = 24,
};

/* A signal, or a record of progress, that the walk has come to. */
struct fact {
    uint32_t number, way;
    uint32_t group, next; /* The index + 1 of the next, and older, in its list. */
};

struct list {
    uint32_t walk, first, last;
};

struct walk {
    uint32_t start, serial, steps;
    unsigned gpu;
    uint32_t group;
    uint64_t *heap; /* Each a record's number, and below it a way there. */
    size_t heap_count, heap_capacity;
    struct fact *facts;
    size_t fact_count, fact_capacity;
    struct list progress, by_group[BUCKETS];
};

static uint32_t release_bit(unsigned gpu)
{
    return 1U << (FIRST_RELEASE + gpu % RELEASE_BITS);
}

static enum mg_verdict judge(bool is_complete, bool is_in_agent, bool is_in_system, uint32_t way,
                             const struct mg_question *question)
{
    const struct mg_segment *earlier = &question->earlier;
    is_complete |= earlier->is_complete;
    is_in_agent |= is_complete && earlier->reach >= MG_SCOPE_AGENT;
    bool is_available = question->distance == MG_SCOPE_WAVE || is_in_system ||
                        (is_complete && earlier->reach >= question->distance) ||
                        (is_in_agent && (question->distance < MG_SCOPE_SYSTEM ||
                                         way & release_bit(mg_history->slots[earlier->slot].gpu)));
    if (!is_available)
        return is_in_agent ? MG_RELEASED_NARROWLY : MG_UNRELEASED;
    unsigned missing = question->acquires & ~way;
    return !missing ? MG_VISIBLE : missing == MG_ACQUIRED_L2 ? MG_ACQUIRED_NARROWLY : MG_UNACQUIRED;
}

static enum mg_verdict judge_progress(struct mg_progress progress, uint32_t way,
                                      const struct mg_question *question)
{
    uint32_t launch = question->earlier.launch;
    if (launch > progress.ended)
        return MG_UNORDERED;
    return judge(true, launch <= progress.agent, launch <= progress.system, way, question);
}

enum mg_verdict mg_search_launch(const struct mg_race_launch *launch, const struct mg_question *question)
{
    const struct mg_segment *earlier = &question->earlier;
    if (earlier->slot >= launch->slot_count)
        return MG_UNORDERED;
    const struct mg_race_known *known = &launch->known[earlier->slot];
    return judge_progress(known->progress, earlier->launch <= known->acquired ? MG_ACQUIRED_ALL : 0,
                          question);
}

enum mg_verdict mg_search_clock(struct mg_wave_clock clock, unsigned effects,
                                const struct mg_question *question)
{
    uint32_t time = question->earlier.time;
    if (time > clock.issued)
        return MG_UNORDERED;
    return judge(time <= clock.complete, time <= clock.agent, time <= clock.system, effects, question);
}

static enum mg_verdict judge_fact(const struct fact *fact, const struct mg_question *question)
{
    const struct mg_segment *earlier = &question->earlier;
    union mg_record record = mg_history_get(fact->number);
    if (record.kind == MG_RECORD_PROGRESS) {
        struct mg_progress progress = {0};
        if (earlier->slot < record.progress.slot_count &&
            !mg_history_read(fact->number, earlier->slot * sizeof progress, &progress, sizeof progress))
            return MG_VISIBLE;
        return judge_progress(progress, fact->way, question);
    }
    const struct mg_segment *signal = &record.segment;
    struct mg_wave_clock clock = {0};
    if (record.kind != MG_RECORD_SEGMENT ||
        (signal->clocks > question->number &&
         !mg_history_read(signal->clocks, earlier->wave * sizeof clock, &clock, sizeof clock)))
        return MG_VISIBLE;
    if (signal->wave == earlier->wave) {
        clock.issued = signal->time;
        bool has_arrived = question->is_signal && fact->number == question->number;
        if (has_arrived && question->is_observed)
            clock.system = signal->time;
        clock.complete = has_arrived ? signal->time : (uint32_t)mg_max(clock.complete, signal->completed);
    }
    return mg_search_clock(clock, fact->way, question);
}

static void push(struct walk *walk, uint32_t number, uint32_t way)
{
    if (!mg_history_holds(number))
        return;
    walk->heap = mg_alloc_grow(walk->heap, &walk->heap_capacity, walk->heap_count + 1, sizeof *walk->heap);
    uint64_t entry = (uint64_t)number << 32 | way;
    size_t place = walk->heap_count++;
    for (; place && walk->heap[(place - 1) / 2] < entry; place = (place - 1) / 2)
        walk->heap[place] = walk->heap[(place - 1) / 2];
    walk->heap[place] = entry;
}

static uint64_t pop(struct walk *walk)
{
    uint64_t *heap = walk->heap, top = heap[0], moved = heap[--walk->heap_count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < walk->heap_count; place = child) {
        child += child + 1 < walk->heap_count && heap[child + 1] > heap[child];
        if (heap[child] <= moved)
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
    return top;
}

static struct list *current(const struct walk *walk, struct list *list)
{
    if (list->walk != walk->serial)
        *list = (struct list){.walk = walk->serial};
    return list;
}

static struct list *list_of_group(struct walk *walk, uint32_t group)
{
    return current(walk, &walk->by_group[group * 2654435761U / (UINT32_MAX / BUCKETS + 1)]);
}

static const struct fact *add_fact(struct walk *walk, struct list *list, struct fact fact)
{
    walk->facts = mg_alloc_grow(walk->facts, &walk->fact_capacity, walk->fact_count + 1, sizeof fact);
    walk->facts[walk->fact_count++] = fact;
    *(list->last ? &walk->facts[list->last - 1].next : &list->first) = (uint32_t)walk->fact_count;
    list->last = (uint32_t)walk->fact_count;
    return &walk->facts[walk->fact_count - 1];
}

/* L2 belongs to the GPU, and the other caches to the CU of the workgroup that invalidated them. */
static uint32_t effects_of(const struct walk *walk, const struct mg_fence *fence)
{
    uint32_t way = fence->effects & MG_RELEASED_L2 ? release_bit(fence->gpu) : 0;
    if (fence->gpu != walk->gpu)
        return way;
    bool is_own = !fence->group || fence->group == walk->group;
    return way | (fence->effects & (is_own ? ~MG_RELEASED_L2 : MG_ACQUIRED_L2));
}

/* Takes the newest record that is left. All ways to it are known by then, and count together. */
static const struct fact *step(struct walk *walk)
{
    uint64_t entry = pop(walk);
    while (walk->heap_count && walk->heap[0] >> 32 == entry >> 32)
        entry |= pop(walk);
    uint32_t number = (uint32_t)(entry >> 32), way = (uint32_t)entry;
    union mg_record record = mg_history_get(number);
    walk->steps++;
    switch (record.kind) {
    case MG_RECORD_JOIN:
        push(walk, record.join.left, way);
        push(walk, record.join.right, record.join.is_guess ? way & ~FIRM : way);
        return NULL;
    case MG_RECORD_FENCE:
        push(walk, record.fence.past, way | effects_of(walk, &record.fence));
        return NULL;
    case MG_RECORD_SEGMENT:
        push(walk, record.segment.past, way);
        return add_fact(walk, list_of_group(walk, record.segment.group),
                        (struct fact){number, way, .group = record.segment.group});
    case MG_RECORD_PROGRESS:
        push(walk, record.progress.past, way);
        return add_fact(walk, current(walk, &walk->progress), (struct fact){number, way, .group = 0});
    default:
        return NULL;
    }
}

static struct walk *begin_walk(uint32_t past, unsigned gpu, uint32_t group)
{
    static MG_THREAD_LOCAL struct walk *walk;
    if (!walk)
        walk = mg_alloc_sparse(sizeof *walk);
    /* Only a workgroup's own records lead to its fences, so a past that two share serves both. */
    if (walk->start != past || walk->gpu != gpu) {
        walk->start = past;
        walk->gpu = gpu;
        walk->group = group;
        walk->serial++;
        walk->steps = walk->heap_count = walk->fact_count = 0;
        push(walk, past, FIRM);
    }
    return walk;
}

struct answer {
    enum mg_verdict best;
    bool is_firm;
};

/* Returns whether that settles it. */
static bool weigh(struct answer *answer, const struct fact *fact, const struct mg_question *question)
{
    if (!fact || (fact->group && fact->group != question->earlier.group))
        return false;
    enum mg_verdict verdict = judge_fact(fact, question);
    answer->best = (enum mg_verdict)mg_max(answer->best, verdict);
    answer->is_firm |= verdict != MG_UNORDERED && fact->way & FIRM;
    return verdict == MG_VISIBLE;
}

static bool weigh_list(struct answer *answer, const struct walk *walk, const struct list *list,
                       const struct mg_question *question)
{
    for (uint32_t next = list->first; next && walk->facts[next - 1].number >= question->number;
         next = walk->facts[next - 1].next)
        if (weigh(answer, &walk->facts[next - 1], question))
            return true;
    return false;
}

enum mg_verdict mg_search_past(uint32_t past, unsigned gpu, uint32_t group,
                               const struct mg_question *question)
{
    if (past < question->number)
        return MG_UNORDERED;
    struct walk *walk = begin_walk(past, gpu, group);
    struct answer answer = {MG_UNORDERED, false};
    if (weigh_list(&answer, walk, list_of_group(walk, question->earlier.group), question) ||
        weigh_list(&answer, walk, current(walk, &walk->progress), question))
        return MG_VISIBLE;
    while (walk->heap_count && walk->heap[0] >> 32 >= question->number) {
        if (walk->steps >= (question->is_brief ? BRIEF_STEPS : MOST_STEPS)) {
            if (!question->is_brief)
                mg_unchecked_note(MG_UNCHECKED_DISTANT_ACCESSES);
            return MG_VISIBLE;
        }
        if (weigh(&answer, step(walk), question))
            return MG_VISIBLE;
    }
    if (!mg_history_holds(question->number))
        return MG_VISIBLE;
    return question->wants_firm_order && !answer.is_firm ? MG_UNORDERED : answer.best;
}

bool mg_search_has_ended(uint32_t past, uint16_t slot, uint32_t launch)
{
    /* No workgroup has that record, so only a queue's progress can answer. */
    struct mg_question question = {.number = launch,
                                   .earlier = {.slot = slot, .launch = launch, .group = UINT32_MAX}};
    return !mg_history_holds(launch) ||
           mg_search_past(past, mg_history->slots[slot].gpu, 0, &question) != MG_UNORDERED;
}
