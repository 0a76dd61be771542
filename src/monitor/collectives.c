/* Gathers calls into rounds and pairs, and forgets those that have met their partners. */
#include "monitor/collectives.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/tree.h"
#include "monitor/communicators.h"

/* RCCL refuses a bad call at once, so one that it has held for this long is waiting for other ranks. */
#define PATIENCE_NS 2000000000

/* A communicator with a rank that is never heard from is given up after so many calls, which would pile up.
 */
#define MOST_UNMET_CALLS 16384

struct mg_collectives *mg_collectives_create(struct mg_findings *findings, struct mg_symbols *symbols)
{
    struct mg_collectives *collectives = mg_alloc(sizeof *collectives);
    collectives->findings = findings;
    collectives->symbols = symbols;
    return collectives;
}

static void drop_round(struct mg_operation_round *round)
{
    mg_cycles_release(round);
    for (uint32_t rank = 0; rank < round->communicator->size; rank++)
        free(round->postings[rank]);
    TAILQ_REMOVE(&round->communicator->rounds, round, in_communicator);
    free(round);
}

/* Returns whether there were any. */
static bool drop_finished_rounds(struct mg_collectives *self, struct mg_communicator *communicator)
{
    bool dropped = false;
    for (struct mg_operation_round *round; (round = TAILQ_FIRST(&communicator->rounds)); dropped = true) {
        if (!communicator->is_aborted &&
            (round->posted < communicator->size || mg_cycles_is_held_back(round)))
            break;
        mg_mismatch_compare_round(self, round);
        drop_round(round);
    }
    return dropped;
}

/* A round that is dropped may have held back those of other communicators. */
static void drop_all_finished_rounds(struct mg_collectives *self)
{
    for (bool dropped = true; dropped;) {
        dropped = false;
        for (size_t i = 0; i < self->communicator_count; i++)
            dropped |= drop_finished_rounds(self, self->communicators[i]);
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
    bool speaks_for_others = mg_communicators_has_sibling_called(round, call->rank, &posting->sent.thread);
    round->postings[call->rank] = posting;
    posting->thread = thread;
    TAILQ_INSERT_TAIL(&thread->open, posting, in_list);
    if (speaks_for_others)
        mg_cycles_release(round);
    if (++round->posted == communicator->size) {
        mg_mismatch_compare_round(self, round);
        drop_finished_rounds(self, communicator);
    }
}

/* A send and its receive are equal. */
static int compare_transfers(const void *left, const void *right)
{
    const struct mg_call *a = &((const struct mg_posting *)left)->sent.call,
                         *b = &((const struct mg_posting *)right)->sent.call;
    return MG_ORDER(mg_call_sender(a), mg_call_sender(b))
               ?: MG_ORDER(mg_call_receiver(a), mg_call_receiver(b)) ?: MG_ORDER(a->number, b->number);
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
    struct mg_posting *other = mg_tree_find(communicator->transfer_tree, posting, compare_transfers);
    if (!other) {
        mg_tree_add(&communicator->transfer_tree, posting, compare_transfers);
        TAILQ_INSERT_TAIL(&communicator->transfers, posting, in_list);
        member->unmatched++;
        return;
    }
    mg_mismatch_compare_transfer(self, communicator, sends ? posting : other, sends ? other : posting);
    tdelete(other, &communicator->transfer_tree, compare_transfers);
    TAILQ_REMOVE(&communicator->transfers, other, in_list);
    communicator->members[other->sent.call.rank].unmatched--;
    free(other);
    free(posting);
}

static void settle(struct mg_collectives *self, struct mg_calling_thread *thread, bool accepted)
{
    self->batch_count++;
    for (struct mg_posting *posting; (posting = TAILQ_FIRST(&thread->unsettled));) {
        TAILQ_REMOVE(&thread->unsettled, posting, in_list);
        const struct mg_call *call = &posting->sent.call;
        struct mg_communicator *communicator = accepted ? mg_communicators_find(self, call) : NULL;
        posting->batch = self->batch_count;
        if (communicator) {
            const struct mg_member *member =
                mg_communicators_enrol(self, communicator, call->rank, posting->pid, posting->world_rank);
            communicator->is_aborted |= communicator->enrolled < communicator->size &&
                                        member->collectives + member->unmatched > MOST_UNMET_CALLS;
        }
        if (!communicator || communicator->is_aborted ||
            (mg_call_is_transfer(call) && (uint32_t)call->root >= call->size))
            free(posting);
        else if (mg_call_is_transfer(call))
            post_transfer(self, communicator, posting);
        else
            post_collective(self, communicator, thread, posting);
    }
}

static void note_membership(struct mg_collectives *self, pid_t pid, const struct mg_link_message *message)
{
    struct mg_communicator *communicator = mg_communicators_find(self, &message->call.call);
    if (!communicator)
        return;
    struct mg_member *member =
        mg_communicators_enrol(self, communicator, message->call.call.rank, pid, message->header.rank);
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
    for (struct mg_member *member = LIST_FIRST(&mg_communicators_process(self, pid)->members); member;
         member = LIST_NEXT(member, in_process))
        member->departure = member->departure ?: "has exited";
}

void mg_collectives_receive(struct mg_collectives *self, pid_t pid, const struct mg_link_message *message)
{
    switch (message->header.kind) {
    case MG_LINK_CALL: {
        struct mg_posting *posting = mg_alloc(sizeof *posting);
        *posting =
            (struct mg_posting){message->call, pid, message->header.rank, .time_ns = message->header.time_ns};
        struct mg_calling_thread *thread = mg_communicators_thread(self, pid, message->call.thread);
        TAILQ_INSERT_TAIL(&thread->unsettled, posting, in_list);
        break;
    }
    case MG_LINK_ACCEPTED:
    case MG_LINK_REFUSED:
        settle(self, mg_communicators_thread(self, pid, message->thread),
               message->header.kind == MG_LINK_ACCEPTED);
        break;
    case MG_LINK_ALIASED:
        mg_communicators_add_alias(self, message->call.call.number, message->call.call.communicator);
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
    drop_all_finished_rounds(self);
    mg_cycles_find(self, review == MG_REVIEW_STUCK);
    drop_all_finished_rounds(self);
    for (size_t i = 0; i < self->communicator_count; i++) {
        struct mg_communicator *communicator = self->communicators[i];
        for (struct mg_operation_round *round = TAILQ_FIRST(&communicator->rounds);
             round && round->first_ns < old; round = TAILQ_NEXT(round, in_communicator))
            mg_mismatch_compare_round(self, round);
        if (!communicator->is_aborted)
            mg_mismatch_find_missing(self, communicator, review == MG_REVIEW_STUCK);
    }
}

uint32_t mg_collectives_number(struct mg_collectives *self, const struct mg_call *call)
{
    const struct mg_communicator *communicator = mg_communicators_find(self, call);
    return communicator ? communicator->number : 0;
}

void mg_collectives_renumber(struct mg_collectives *self, const struct mg_call *call, uint32_t number)
{
    struct mg_communicator *communicator = mg_communicators_find(self, call);
    if (communicator)
        communicator->number = number;
}

json_t *mg_collectives_show_call(struct mg_collectives *self, const struct mg_link_message *message,
                                 char **text)
{
    const struct mg_call *call = &message->call.call;
    uint32_t number = mg_collectives_number(self, call);
    MG_AUTO_FREE char *what = mg_call_text(call);
    MG_AUTO_FREE char *where = mg_call_caller_text(self->symbols, &message->call.caller);
    if (call->number)
        mg_text_append(text, "collective %" PRIu64 " of communicator %u: %s at %s", call->number, number,
                       what, where);
    else
        mg_text_append(text, "%s on communicator %u at %s", what, number, where);
    return mg_call_describe(self->symbols, &message->call, number, message->header.rank);
}
