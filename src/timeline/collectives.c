/* Joins the ranks' calls of RCCL: the calls of one number on a communicator, and each send with its receive.
 */
#include <stdlib.h>

#include "base/text.h"
#include "monitor/call_text.h"
#include "timeline/draft.h"

#define COMMUNICATOR_TRACKS (1ULL << 56)

/* 0 for calls of one collective, and for transfers from one rank to another. */
static int compare_meetings(const struct mg_call *a, const struct mg_call *b)
{
    int order = MG_ORDER(a->communicator, b->communicator)
                    ?: MG_ORDER(mg_call_is_transfer(a), mg_call_is_transfer(b));
    if (order || !mg_call_is_transfer(a))
        return order ?: MG_ORDER(a->number, b->number);
    return MG_ORDER(mg_call_sender(a), mg_call_sender(b))
               ?: MG_ORDER(mg_call_receiver(a), mg_call_receiver(b));
}

static int compare_calls(const void *left, const void *right)
{
    const struct mg_batched_call *a = left, *b = right;
    return compare_meetings(&a->call, &b->call)
               ?: MG_ORDER(a->call.operation, b->call.operation) ?: MG_ORDER(a->batch, b->batch);
}

/* A batch is shown by its kernels, or if none ran, by its time on the host. */
static const uint32_t *slices_of(const struct mg_timeline *timeline, const struct mg_batched_call *call,
                                 size_t *count)
{
    const struct mg_batch *batch = &timeline->draft->batches[call->batch];
    *count = mg_max(batch->kernel_count, 1);
    return batch->kernel_count ? batch->kernels : &batch->slice;
}

const struct mg_call *mg_timeline_call(const struct mg_timeline *timeline, size_t index, uint32_t *slice)
{
    if (index >= timeline->draft->call_count)
        return NULL;
    size_t unused;
    *slice = *slices_of(timeline, &timeline->draft->calls[index], &unused);
    return &timeline->draft->calls[index].call;
}

/* The sends come first. They meet the receives in the order in which each were made. */
static void join_transfers(struct mg_timeline *timeline, const struct mg_batched_call *calls, size_t count)
{
    size_t sends = 0, unused;
    while (sends < count && calls[sends].call.operation == MG_CALL_SEND)
        sends++;
    for (size_t i = 0; i < mg_min(sends, count - sends); i++)
        mg_draft_add_arrow(timeline, *slices_of(timeline, &calls[i], &unused),
                           *slices_of(timeline, &calls[sends + i], &unused), "transfer");
}

struct member {
    uint64_t start;
    uint32_t slice;
};

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return MG_ORDER(a->start, b->start) ?: MG_ORDER(a->slice, b->slice);
}

static char *name_collective(const struct mg_call *call)
{
    return call->operation == MG_CALL_JOIN ? mg_text_format("%s", mg_call_function(MG_CALL_JOIN))
                                           : mg_call_text(call);
}

static void join_collective(struct mg_timeline *timeline, const struct mg_batched_call *calls, size_t count,
                            uint32_t communicator)
{
    MG_AUTO_FREE struct member *members = NULL;
    size_t member_count = 0, capacity = 0;
    uint64_t last_start = 0;
    int32_t last_rank = -1;
    const struct mg_call *call = &calls[0].call;
    struct mg_slice whole = {.start = UINT64_MAX, .is_unfinished = count < call->size};
    for (size_t i = 0; i < count; i++) {
        size_t slice_count;
        const uint32_t *slices = slices_of(timeline, &calls[i], &slice_count);
        for (size_t j = 0; j < slice_count; j++) {
            const struct mg_slice *slice = &timeline->slices[slices[j]];
            *MG_PUSH(members, member_count, capacity) = (struct member){slice->start, slices[j]};
            whole.start = mg_min(whole.start, slice->start);
            whole.end = mg_max(whole.end, slice->end);
            whole.is_unfinished |= slice->is_unfinished;
        }
        if (timeline->slices[slices[0]].start >= last_start) {
            last_start = timeline->slices[slices[0]].start;
            last_rank = timeline->draft->batches[calls[i].batch].rank;
        }
    }
    qsort(members, member_count, sizeof *members, compare_members);

    MG_AUTO_FREE char *name = name_collective(call);
    whole.label = mg_draft_label(timeline, MG_SLICE_COLLECTIVE, name);
    whole.track = mg_draft_track(timeline, MG_JOB_GROUP, COMMUNICATOR_TRACKS | communicator, MG_JOURNAL_HOST,
                                 "communicator %u", communicator);
    whole.details = json_pack("{s:i, s:I, s:I, s:I, s:I, s:o*}", "communicator", communicator, "number",
                              (json_int_t)call->number, "ranks", (json_int_t)call->size, "ranks_arrived",
                              (json_int_t)count, "skew_ns", (json_int_t)(last_start - whole.start),
                              "last_rank", last_rank < 0 ? NULL : json_integer(last_rank));
    timeline->labels[whole.label].skew_ns += last_start - whole.start;
    uint32_t previous = mg_draft_add_slice(timeline, whole);
    for (size_t i = 0; i < member_count; previous = members[i++].slice)
        mg_draft_add_arrow(timeline, previous, members[i].slice, "collective");
}

/* The calls on one communicator. */
struct communicator {
    uint64_t first_time;
    const struct mg_batched_call *calls, *end;
};

static int compare_communicators(const void *left, const void *right)
{
    const struct communicator *a = left, *b = right;
    return MG_ORDER(a->first_time, b->first_time) ?: MG_ORDER(a->calls, b->calls);
}

static void join_on(struct mg_timeline *timeline, const struct communicator *communicator, uint32_t number)
{
    for (const struct mg_batched_call *first = communicator->calls, *end; first < communicator->end;
         first = end) {
        for (end = first; end < communicator->end && compare_meetings(&first->call, &end->call) == 0;)
            end++;
        if (mg_call_is_transfer(&first->call))
            join_transfers(timeline, first, (size_t)(end - first));
        else
            join_collective(timeline, first, (size_t)(end - first), number);
    }
}

void mg_draft_join_calls(struct mg_timeline *timeline)
{
    struct mg_timeline_draft *draft = timeline->draft;
    if (!draft->call_count)
        return;
    qsort(draft->calls, draft->call_count, sizeof *draft->calls, compare_calls);

    MG_AUTO_FREE struct communicator *communicators = NULL;
    size_t count = 0, capacity = 0;
    for (const struct mg_batched_call *call = draft->calls; call < draft->calls + draft->call_count; call++) {
        if (!count || call->call.communicator != call[-1].call.communicator)
            *MG_PUSH(communicators, count, capacity) = (struct communicator){UINT64_MAX, .calls = call};
        struct communicator *last = &communicators[count - 1];
        last->first_time =
            mg_min(last->first_time, timeline->slices[draft->batches[call->batch].slice].start);
        last->end = call + 1;
    }
    qsort(communicators, count, sizeof *communicators, compare_communicators);
    for (size_t i = 0; i < count; i++)
        join_on(timeline, &communicators[i], i + 1);
}
