/* Finds collectives that wait for each other in a circle.
 *
 * A round is held back by those that any of its threads called earlier, and not in the same group. In a job
 * that is stuck it is also held back by whatever keeps a missing rank from calling it. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "monitor/communicators.h"
#include "monitor/ranks.h"

/* A rank comes to `later` only after its call `earlier`. */
struct link {
    struct mg_operation_round *later;
    const struct mg_posting *earlier;
    bool has_called_later;
};

struct search {
    struct mg_collectives *collectives;
    bool is_stuck;
    struct link *path;
    size_t length, capacity;
};

bool mg_cycles_is_held_back(const struct mg_operation_round *round)
{
    for (uint32_t rank = 0; rank < round->communicator->size; rank++) {
        const struct mg_posting *posting = round->postings[rank];
        if (posting && posting->thread && TAILQ_FIRST(&posting->thread->open)->batch != posting->batch)
            return true;
    }
    return false;
}

void mg_cycles_release(struct mg_operation_round *round)
{
    for (uint32_t rank = 0; rank < round->communicator->size; rank++) {
        struct mg_posting *posting = round->postings[rank];
        if (posting && posting->thread) {
            TAILQ_REMOVE(&posting->thread->open, posting, in_list);
            posting->thread = NULL;
        }
    }
}

static void report(struct search *search, size_t start)
{
    struct mg_symbols *symbols = search->collectives->symbols;
    MG_AUTO_FREE char *body = NULL;
    json_t *ranks = json_array(), *calls = json_array();
    uint64_t key = 0;
    for (const struct link *link = search->path + start; link < search->path + search->length; link++) {
        const struct mg_posting *earlier = link->earlier;
        uint32_t communicator = earlier->round->communicator->number;
        MG_AUTO_FREE char *call = mg_call_text(&earlier->sent.call);
        MG_AUTO_FREE char *caller = mg_call_caller_text(symbols, &earlier->sent.caller);
        mg_text_append(&body, "\n  rank %d %s collective %" PRIu64 " of communicator %u, %s at %s,",
                       earlier->world_rank, link->has_called_later ? "calls" : "is in",
                       earlier->round->number, communicator, call, caller);
        mg_text_append(&body, "\n      %s collective %" PRIu64 " of communicator %u",
                       link->has_called_later ? "before" : "and has not reached", link->later->number,
                       link->later->communicator->number);
        mg_ranks_add(ranks, earlier->world_rank);
        json_array_append_new(calls,
                              mg_call_describe(symbols, &earlier->sent, communicator, earlier->world_rank));
        key += earlier->sent.caller.address * communicator;
    }
    MG_AUTO_FREE char *key_text = mg_text_format("%" PRIx64, key);
    mg_findings_add(search->collectives->findings, MG_FINDING_COLLECTIVE_CYCLE, key_text,
                    "ranks use communicators in opposite orders, so each can wait for the next", body,
                    json_pack("{s:o, s:o}", "ranks", ranks, "calls", calls));
    for (const struct link *link = search->path + start; link < search->path + search->length; link++) {
        link->later->is_explained = true;
        mg_cycles_release(link->later);
    }
}

static bool visit(struct search *search, struct mg_operation_round *round);

/* Follows the first batch of a thread, which holds back `round`. `own` is the thread's call of that, or NULL.
 */
static bool follow(struct search *search, struct mg_operation_round *round,
                   const struct mg_calling_thread *thread, const struct mg_posting *own)
{
    const struct mg_posting *first = TAILQ_FIRST(&thread->open);
    if (!first || (own && own->batch == first->batch))
        return false;
    for (const struct mg_posting *earlier = first; earlier && earlier->batch == first->batch;
         earlier = TAILQ_NEXT(earlier, in_list)) {
        if (earlier->round == round)
            continue;
        search->path =
            mg_alloc_grow(search->path, &search->capacity, search->length + 1, sizeof *search->path);
        search->path[search->length++] = (struct link){round, earlier, own};
        if (visit(search, earlier->round))
            return true;
        search->length--;
    }
    return false;
}

/* Returns whether it has reported a cycle. */
static bool visit(struct search *search, struct mg_operation_round *round)
{
    const struct mg_collectives *collectives = search->collectives;
    if (round->search == collectives->search_count) {
        size_t start = 0;
        while (start < search->length && search->path[start].later != round)
            start++;
        if (start < search->length)
            report(search, start);
        return start < search->length;
    }
    round->search = collectives->search_count;
    for (uint32_t rank = 0; rank < round->communicator->size; rank++) {
        const struct mg_posting *own = round->postings[rank];
        if (own && own->thread && follow(search, round, own->thread, own))
            return true;
        const struct mg_calling_process *absent =
            !own && search->is_stuck ? round->communicator->members[rank].process : NULL;
        for (const struct mg_calling_thread *thread = absent ? absent->threads : NULL; thread;
             thread = thread->next_in_process)
            if (follow(search, round, thread, NULL))
                return true;
    }
    return false;
}

void mg_cycles_find(struct mg_collectives *collectives, bool is_stuck)
{
    struct search search = {collectives, .is_stuck = is_stuck};
    collectives->search_count++;
    for (size_t i = 0; i < collectives->thread_count;) {
        const struct mg_posting *first = TAILQ_FIRST(&collectives->threads[i]->open);
        search.length = 0;
        if (first && visit(&search, first->round))
            collectives->search_count++;
        else
            i++;
    }
    free(search.path);
}
