/* Reports calls that differ from their partners, and calls that have none. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "monitor/communicators.h"
#include "monitor/ranks.h"

/* Of the different calls in one report. The JSON has them all. */
#define MOST_LINES 8

enum difference {
    FUNCTIONS = 1,
    COUNTS = 2,
    TYPES = 4,
    OPERATORS = 8,
    ROOTS = 16,
};

static unsigned differences(const struct mg_call *a, const struct mg_call *b)
{
    if (a->operation != b->operation)
        return FUNCTIONS;
    return (a->count != b->count ? COUNTS : 0) | (a->type != b->type ? TYPES : 0) |
           (a->reduction != b->reduction ? OPERATORS : 0) | (a->root != b->root ? ROOTS : 0);
}

static char *name_differences(unsigned found)
{
    static const char *const names[] = {"functions", "counts", "types", "operators", "roots"};
    char *text = NULL;
    for (unsigned rest = found; rest; rest &= rest - 1)
        mg_text_append(&text, "%s%s",
                       !text               ? ""
                       : rest & (rest - 1) ? ", "
                                           : " and ",
                       names[__builtin_ctz(rest)]);
    return text;
}

struct report {
    struct mg_collectives *collectives;
    const struct mg_communicator *communicator;
    char *body, *key;
    json_t *ranks, *calls;
};

static struct report begin(struct mg_collectives *collectives, const struct mg_communicator *communicator)
{
    return (struct report){
        collectives,  communicator, mg_text_format("%s", ""), mg_text_format("%u", communicator->number),
        json_array(), json_array()};
}

/* Some ranks of the communicator, and the job's numbers for their processes if those are others. */
static void append_ranks(struct report *report, const json_t *ranks)
{
    json_auto_t *world_ranks = json_array();
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const struct mg_member *member =
            &report->communicator->members[json_integer_value(json_array_get(ranks, i))];
        mg_ranks_add(world_ranks, member->process ? member->world_rank : -1);
        mg_ranks_add(report->ranks, member->process ? member->world_rank : -1);
    }
    MG_AUTO_FREE char *own = mg_ranks_text(ranks);
    MG_AUTO_FREE char *world = mg_ranks_text(world_ranks);
    mg_text_append(&report->body, "\n  %s", own);
    if (json_array_size(world_ranks) && strcmp(own, world) != 0)
        mg_text_append(&report->body, " (%s of the job)", world);
}

static int compare_calls(const struct mg_link_call *a, const struct mg_link_call *b)
{
    const struct mg_call *x = &a->call, *y = &b->call;
    return MG_ORDER(x->operation, y->operation) ?: MG_ORDER(x->count, y->count) ?: MG_ORDER(x->type, y->type) ?: MG_ORDER(x->reduction, y->reduction) ?: MG_ORDER(x->root, y->root) ?: MG_ORDER(a->caller.address, b->caller.address);
}

struct listed {
    const struct mg_posting *posting;
    uint32_t place;
};

static int compare_listed(const void *left, const void *right)
{
    const struct listed *a = left, *b = right;
    return compare_calls(&a->posting->sent, &b->posting->sent) ?: MG_ORDER(a->place, b->place);
}

/* Ranks that made the same call. */
struct party {
    const struct listed *first;
    uint32_t count;
};

static int compare_parties(const void *left, const void *right)
{
    const struct party *a = left, *b = right;
    return MG_ORDER(a->count, b->count) ?: MG_ORDER(a->first->place, b->first->place);
}

/* `others` gets the ranks if they are to have no line. */
static void append_party(struct report *report, struct party party, json_t *others)
{
    json_auto_t *ranks = others ? json_incref(others) : json_array();
    for (const struct listed *each = party.first; each < party.first + party.count; each++) {
        mg_ranks_add(ranks, each->posting->sent.call.rank);
        json_array_append_new(report->calls,
                              mg_call_describe(report->collectives->symbols, &each->posting->sent,
                                               report->communicator->number, each->posting->world_rank));
    }
    if (others)
        return;
    const struct mg_link_call *sent = &party.first->posting->sent;
    MG_AUTO_FREE char *call = mg_call_text(&sent->call);
    MG_AUTO_FREE char *caller = mg_call_caller_text(report->collectives->symbols, &sent->caller);
    append_ranks(report, ranks);
    mg_text_append(&report->body, ": %s at %s", call, caller);
    mg_text_append(&report->key, " %s", caller);
}

/* A line for each set of ranks that made the same call, the smallest first. `postings` may have gaps. */
static void append_calls(struct report *report, const struct mg_posting *const *postings, uint32_t count)
{
    MG_AUTO_FREE struct listed *listed = mg_alloc(count * sizeof *listed);
    MG_AUTO_FREE struct party *parties = mg_alloc(count * sizeof *parties);
    uint32_t listed_count = 0, party_count = 0;
    for (uint32_t i = 0; i < count; i++)
        if (postings[i])
            listed[listed_count++] = (struct listed){postings[i], i};
    qsort(listed, listed_count, sizeof *listed, compare_listed);
    for (uint32_t i = 0; i < listed_count; i++) {
        if (i == 0 || compare_calls(&listed[i].posting->sent, &listed[i - 1].posting->sent) != 0)
            parties[party_count++].first = &listed[i];
        parties[party_count - 1].count++;
    }
    qsort(parties, party_count, sizeof *parties, compare_parties);
    json_auto_t *others = json_array();
    for (uint32_t i = 0; i < party_count; i++)
        append_party(report, parties[i], i + 1 < MOST_LINES || i + 1 == party_count ? NULL : others);
    if (json_array_size(others)) {
        append_ranks(report, others);
        mg_text_append(&report->body, ": other calls, which --record keeps");
    }
}

static void submit(struct report *report, enum mg_finding_kind kind, const char *message)
{
    const struct mg_communicator *communicator = report->communicator;
    MG_AUTO_FREE char *maker = mg_call_caller_text(report->collectives->symbols, &communicator->made_at);
    mg_text_append(&report->body, "\n  communicator %u has %u ranks, and was made at %s",
                   communicator->number, communicator->size, maker);
    mg_findings_add(report->collectives->findings, kind, report->key, message, report->body,
                    json_pack("{s:o, s:o}", "ranks", report->ranks, "calls", report->calls));
    free(report->body);
    free(report->key);
}

void mg_mismatch_compare_round(struct mg_collectives *collectives, struct mg_operation_round *round)
{
    struct mg_communicator *communicator = round->communicator;
    const struct mg_posting *first = NULL;
    unsigned found = 0;
    for (uint32_t rank = 0; rank < communicator->size && !round->is_compared; rank++) {
        first = first ? first : round->postings[rank];
        if (round->postings[rank])
            found |= differences(&first->sent.call, &round->postings[rank]->sent.call);
    }
    round->is_compared |= found || round->posted == communicator->size;
    /* Once the ranks are in different functions, all that follows differs too. */
    if (!found || communicator->is_out_of_step)
        return;
    communicator->is_out_of_step = found & FUNCTIONS;

    MG_AUTO_FREE char *what = name_differences(found);
    MG_AUTO_FREE char *message =
        mg_text_format("the ranks' %s differ in collective %" PRIu64 " of communicator %u", what,
                       round->number, communicator->number);
    struct report report = begin(collectives, communicator);
    mg_text_append(&report.key, " %s", what);
    append_calls(&report, (const struct mg_posting *const *)round->postings, communicator->size);
    submit(&report, MG_FINDING_COLLECTIVE_MISMATCH, message);
}

void mg_mismatch_compare_transfer(struct mg_collectives *collectives,
                                  const struct mg_communicator *communicator, const struct mg_posting *send,
                                  const struct mg_posting *receive)
{
    struct mg_call mirrored = receive->sent.call;
    mirrored.operation = MG_CALL_SEND;
    unsigned found = differences(&send->sent.call, &mirrored) & (COUNTS | TYPES);
    if (!found)
        return;
    MG_AUTO_FREE char *what = name_differences(found);
    MG_AUTO_FREE char *message =
        mg_text_format("the %s differ in transfer %" PRIu64 " from rank %u to rank %u of communicator %u",
                       what, mirrored.number, send->sent.call.rank, mirrored.rank, communicator->number);
    struct report report = begin(collectives, communicator);
    append_calls(&report, (const struct mg_posting *[]){send, receive}, 2);
    submit(&report, MG_FINDING_TRANSFER_MISMATCH, message);
}

static const char *absence_of(const struct mg_member *member)
{
    return member->departure ? member->departure : "has not called it";
}

/* Then it is not to blame, and what holds it up is reported instead. */
static bool is_held_up(const struct mg_calling_process *process)
{
    for (const struct mg_calling_thread *thread = process->threads; thread; thread = thread->next_in_process)
        if (!TAILQ_EMPTY(&thread->open))
            return true;
    for (const struct mg_member *member = LIST_FIRST(&process->members); member;
         member = LIST_NEXT(member, in_process))
        if (member->unmatched && !member->communicator->is_aborted)
            return true;
    return false;
}

static bool will_never_call(const struct mg_operation_round *round, uint32_t rank, bool is_stuck)
{
    const struct mg_member *member = &round->communicator->members[rank];
    return member->departure ||
           (is_stuck && (!member->process || mg_communicators_has_sibling_called(round, rank, NULL) ||
                         !is_held_up(member->process)));
}

static void find_missing_collective(struct mg_collectives *collectives, struct mg_communicator *communicator,
                                    bool is_stuck)
{
    struct mg_operation_round *round = TAILQ_FIRST(&communicator->rounds);
    while (round && round->posted == communicator->size)
        round = TAILQ_NEXT(round, in_communicator);
    bool is_hopeless = false;
    for (uint32_t rank = 0; round && rank < communicator->size && !is_hopeless; rank++)
        is_hopeless = !round->postings[rank] && will_never_call(round, rank, is_stuck);
    if (!round || !is_hopeless || round->is_explained)
        return;
    round->is_explained = true;

    struct report report = begin(collectives, communicator);
    append_calls(&report, (const struct mg_posting *const *)round->postings, communicator->size);
    json_auto_t *absent = json_array(), *by_reason = json_object();
    for (uint32_t rank = 0; rank < communicator->size; rank++) {
        const char *reason = absence_of(&communicator->members[rank]);
        if (round->postings[rank])
            continue;
        if (!json_object_get(by_reason, reason))
            json_object_set_new(by_reason, reason, json_array());
        mg_ranks_add(json_object_get(by_reason, reason), rank);
        mg_ranks_add(absent, rank);
    }
    const char *reason;
    json_t *ranks;
    json_object_foreach (by_reason, reason, ranks) {
        append_ranks(&report, ranks);
        mg_text_append(&report.body, ": %s", reason);
    }
    MG_AUTO_FREE char *who = mg_ranks_text(absent);
    MG_AUTO_FREE char *message = mg_text_format("%s never called collective %" PRIu64 " of communicator %u",
                                                who, round->number, communicator->number);
    submit(&report, MG_FINDING_MISSING_COLLECTIVE, message);
}

static void report_unmatched(struct mg_collectives *collectives, const struct mg_communicator *communicator,
                             const struct mg_posting *posting)
{
    const struct mg_call *call = &posting->sent.call;
    bool sends = call->operation == MG_CALL_SEND;
    struct report report = begin(collectives, communicator);
    append_calls(&report, &posting, 1);
    json_auto_t *peer = json_pack("[i]", call->root);
    append_ranks(&report, peer);
    const char *departure = communicator->members[call->root].departure;
    mg_text_append(&report.body, ": %s",
                   departure ? departure
                   : sends   ? "has not called ncclRecv"
                             : "has not called ncclSend");
    MG_AUTO_FREE char *message = mg_text_format(
        "%s %" PRIu64 " from rank %d to rank %d of communicator %u has no %s", sends ? "send" : "receive",
        call->number, sends ? (int)call->rank : call->root, sends ? call->root : (int)call->rank,
        communicator->number, sends ? "receive" : "send");
    submit(&report, MG_FINDING_UNMATCHED_TRANSFER, message);
}

void mg_mismatch_find_missing(struct mg_collectives *collectives, struct mg_communicator *communicator,
                              bool is_stuck)
{
    find_missing_collective(collectives, communicator, is_stuck);
    for (struct mg_posting *posting = TAILQ_FIRST(&communicator->transfers); posting;
         posting = TAILQ_NEXT(posting, in_list)) {
        if (!posting->is_reported && (is_stuck || communicator->members[posting->sent.call.root].departure)) {
            posting->is_reported = true;
            report_unmatched(collectives, communicator, posting);
        }
    }
}
