/* Gathers calls into rounds and pairs, and forgets those that have met their partners. */
#include "monitor/collectives.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "monitor/communicators.h"

/* RCCL refuses a bad call at once, so one that it has held for this long is waiting for other ranks. */
#define PATIENCE_NS 2000000000

#define MOST_RANKS (1 << 20)

struct mg_collectives *mg_collectives_create(struct mg_findings *findings, struct mg_symbols *symbols)
{
    struct mg_collectives *collectives = mg_alloc(sizeof *collectives);
    collectives->findings = findings;
    collectives->symbols = symbols;
    return collectives;
}

/* NULL for a call that RCCL is about to refuse. */
static struct mg_communicator *communicator_of(struct mg_collectives *self, const struct mg_call *call)
{
    if (call->rank >= call->size || call->size > MOST_RANKS)
        return NULL;
    uint64_t id = call->communicator;
    for (size_t i = 0; i < self->alias_count; i++)
        if (self->aliases[i].alias == call->communicator)
            id = self->aliases[i].id;
    for (size_t i = self->communicator_count; i-- > 0;)
        if (self->communicators[i]->id == id && self->communicators[i]->size == call->size)
            return self->communicators[i];
    struct mg_communicator *communicator = mg_alloc(sizeof *communicator);
    self->communicators =
        (struct mg_communicator **)mg_alloc_grow((void *)self->communicators, &self->communicator_capacity,
                                                 self->communicator_count + 1, sizeof(void *));
    self->communicators[self->communicator_count++] = communicator;
    communicator->id = id;
    communicator->number = (uint32_t)self->communicator_count;
    communicator->size = call->size;
    communicator->members = mg_alloc(call->size * sizeof *communicator->members);
    TAILQ_INIT(&communicator->rounds);
    TAILQ_INIT(&communicator->transfers);
    return communicator;
}

static int compare_threads(const void *left, const void *right)
{
    const struct mg_calling_thread *a = left, *b = right;
    return a->pid != b->pid ? a->pid - b->pid : (a->id > b->id) - (a->id < b->id);
}

static struct mg_calling_thread *thread_of(struct mg_collectives *self, pid_t pid, uint64_t id)
{
    struct mg_calling_thread *const *found = (struct mg_calling_thread **)tfind(
        &(struct mg_calling_thread){.pid = pid, .id = id}, &self->thread_tree, compare_threads);
    if (found)
        return *found;
    struct mg_calling_thread *thread = mg_alloc(sizeof *thread);
    thread->pid = pid;
    thread->id = id;
    TAILQ_INIT(&thread->unsettled);
    TAILQ_INIT(&thread->open);
    if (!tsearch(thread, &self->thread_tree, compare_threads))
        mg_log_fatal("out of memory");
    self->threads = (struct mg_calling_thread **)mg_alloc_grow((void *)self->threads, &self->thread_capacity,
                                                               self->thread_count + 1, sizeof(void *));
    return self->threads[self->thread_count++] = thread;
}

static void drop_round(struct mg_operation_round *round)
{
    mg_cycles_release(round);
    for (uint32_t rank = 0; rank < round->communicator->size; rank++)
        free(round->postings[rank]);
    TAILQ_REMOVE(&round->communicator->rounds, round, in_communicator);
    free(round);
}

static void drop_finished_rounds(struct mg_collectives *self)
{
    for (bool dropped = true; dropped;) {
        dropped = false;
        for (size_t i = 0; i < self->communicator_count; i++) {
            struct mg_communicator *communicator = self->communicators[i];
            struct mg_operation_round *round = TAILQ_FIRST(&communicator->rounds);
            if (round && (communicator->is_aborted ||
                          (round->posted == communicator->size && !mg_cycles_is_held_back(round)))) {
                mg_mismatch_compare_round(self, round);
                drop_round(round);
                dropped = true;
            }
        }
    }
}

static struct mg_operation_round *round_numbered(struct mg_communicator *communicator, uint64_t number)
{
    struct mg_operation_round *round = TAILQ_LAST(&communicator->rounds, mg_operation_rounds);
    if (round && round->number >= number) {
        for (round = TAILQ_FIRST(&communicator->rounds); round->number < number;)
            round = TAILQ_NEXT(round, in_communicator);
        return round;
    }
    round = mg_alloc(sizeof *round + communicator->size * sizeof(void *));
    round->communicator = communicator;
    round->number = number;
    round->first_ns = mg_clock_ns();
    TAILQ_INSERT_TAIL(&communicator->rounds, round, in_communicator);
    return round;
}

static void post_collective(struct mg_collectives *self, struct mg_communicator *communicator,
                            struct mg_calling_thread *thread, struct mg_posting *posting)
{
    struct mg_call *call = &posting->sent.call;
    call->number = ++communicator->members[call->rank].collectives;
    struct mg_operation_round *round = posting->round = round_numbered(communicator, call->number);
    /* One thread that calls for several ranks in turn cannot keep to any order. */
    bool speaks_for_others = false;
    for (uint32_t rank = 0; rank < communicator->size; rank++)
        speaks_for_others |= round->postings[rank] && round->postings[rank]->pid == posting->pid &&
                             round->postings[rank]->sent.thread == posting->sent.thread;
    round->postings[call->rank] = posting;
    posting->thread = thread;
    TAILQ_INSERT_TAIL(&thread->open, posting, in_list);
    if (speaks_for_others)
        mg_cycles_release(round);
    if (++round->posted == communicator->size)
        mg_mismatch_compare_round(self, round);
}

static void post_transfer(struct mg_collectives *self, struct mg_communicator *communicator,
                          struct mg_posting *posting)
{
    struct mg_call *call = &posting->sent.call;
    struct mg_member *member = &communicator->members[call->rank];
    bool sends = call->operation == MG_CALL_SEND;
    if (!member->transfers)
        member->transfers = mg_alloc(2 * communicator->size * sizeof *member->transfers);
    call->number = ++member->transfers[2 * call->root + !sends];
    for (struct mg_posting *other = TAILQ_FIRST(&communicator->transfers); other;
         other = TAILQ_NEXT(other, in_list)) {
        const struct mg_call *theirs = &other->sent.call;
        if (theirs->operation != call->operation && theirs->rank == (uint32_t)call->root &&
            (uint32_t)theirs->root == call->rank && theirs->number == call->number) {
            mg_mismatch_compare_transfer(self, communicator, sends ? posting : other,
                                         sends ? other : posting);
            TAILQ_REMOVE(&communicator->transfers, other, in_list);
            free(other);
            free(posting);
            return;
        }
    }
    TAILQ_INSERT_TAIL(&communicator->transfers, posting, in_list);
}

static void settle(struct mg_collectives *self, struct mg_calling_thread *thread, bool accepted)
{
    self->batch_count++;
    for (struct mg_posting *posting; (posting = TAILQ_FIRST(&thread->unsettled));) {
        TAILQ_REMOVE(&thread->unsettled, posting, in_list);
        const struct mg_call *call = &posting->sent.call;
        struct mg_communicator *communicator = accepted ? communicator_of(self, call) : NULL;
        posting->batch = self->batch_count;
        if (!communicator || communicator->is_aborted ||
            (mg_call_is_transfer(call) && (uint32_t)call->root >= call->size))
            free(posting);
        else if (mg_call_is_transfer(call))
            post_transfer(self, communicator, posting);
        else
            post_collective(self, communicator, thread, posting);
    }
    drop_finished_rounds(self);
}

static void note_membership(struct mg_collectives *self, pid_t pid, const struct mg_link_message *message)
{
    struct mg_communicator *communicator = communicator_of(self, &message->call.call);
    if (!communicator)
        return;
    struct mg_member *member = &communicator->members[message->call.call.rank];
    member->pid = pid;
    member->world_rank = message->header.rank;
    if (message->header.kind == MG_LINK_JOINED) {
        communicator->made_at = message->call.caller;
        member->departure = NULL; /* To shrink a communicator twice in the same way gives the same id. */
    } else if (message->header.kind == MG_LINK_DESTROYED) {
        member->departure = "has destroyed the communicator";
    } else {
        communicator->is_aborted = true;
    }
}

static void note_exit(struct mg_collectives *self, pid_t pid)
{
    for (size_t i = 0; i < self->communicator_count; i++) {
        struct mg_communicator *communicator = self->communicators[i];
        for (struct mg_member *member = communicator->members;
             member < communicator->members + communicator->size; member++)
            if (member->pid == pid && !member->departure)
                member->departure = "has exited";
    }
}

void mg_collectives_receive(struct mg_collectives *self, pid_t pid, const struct mg_link_message *message)
{
    switch (message->header.kind) {
    case MG_LINK_CALL: {
        struct mg_posting *posting = mg_alloc(sizeof *posting);
        *posting =
            (struct mg_posting){message->call, pid, message->header.rank, .time_ns = message->header.time_ns};
        struct mg_calling_thread *thread = thread_of(self, pid, message->call.thread);
        TAILQ_INSERT_TAIL(&thread->unsettled, posting, in_list);
        break;
    }
    case MG_LINK_ACCEPTED:
    case MG_LINK_REFUSED:
        settle(self, thread_of(self, pid, message->thread), message->header.kind == MG_LINK_ACCEPTED);
        break;
    case MG_LINK_ALIASED:
        self->aliases =
            mg_alloc_grow(self->aliases, &self->alias_capacity, self->alias_count + 1, sizeof *self->aliases);
        self->aliases[self->alias_count++] =
            (struct mg_alias){message->call.call.number, message->call.call.communicator};
        break;
    case MG_LINK_GOODBYE:
        note_exit(self, pid);
        break;
    default:
        note_membership(self, pid, message);
    }
}

void mg_collectives_review(struct mg_collectives *self, enum mg_review review)
{
    uint64_t old = review == MG_REVIEW_RUNNING ? mg_clock_ns() - PATIENCE_NS : UINT64_MAX;
    for (size_t i = 0; i < self->thread_count; i++) {
        const struct mg_posting *first = TAILQ_FIRST(&self->threads[i]->unsettled);
        if (first && first->time_ns < old)
            settle(self, self->threads[i], true);
    }
    mg_cycles_find(self, review == MG_REVIEW_STUCK);
    drop_finished_rounds(self);
    for (size_t i = 0; i < self->communicator_count; i++) {
        struct mg_communicator *communicator = self->communicators[i];
        for (struct mg_operation_round *round = TAILQ_FIRST(&communicator->rounds);
             round && round->first_ns < old; round = TAILQ_NEXT(round, in_communicator))
            mg_mismatch_compare_round(self, round);
        if (!communicator->is_aborted)
            mg_mismatch_find_missing(self, communicator, review == MG_REVIEW_STUCK);
    }
}

json_t *mg_collectives_show_call(struct mg_collectives *self, const struct mg_link_message *message,
                                 char **text)
{
    const struct mg_call *call = &message->call.call;
    const struct mg_communicator *communicator = communicator_of(self, call);
    uint32_t number = communicator ? communicator->number : 0;
    MG_AUTO_FREE char *what = mg_call_text(call);
    MG_AUTO_FREE char *where = mg_call_caller_text(self->symbols, &message->call.caller);
    if (call->number)
        mg_text_append(text, "collective %" PRIu64 " of communicator %u: %s at %s", call->number, number,
                       what, where);
    else
        mg_text_append(text, "%s on communicator %u at %s", what, number, where);
    return mg_call_describe(self->symbols, &message->call, number, message->header.rank);
}
