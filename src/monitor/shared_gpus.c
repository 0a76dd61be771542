/* Compares the GPUs of the ranks that are making a communicator. */
#include "monitor/shared_gpus.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/tree.h"
#include "monitor/communicators.h"
#include "monitor/ranks.h"

struct mg_joiner {
    struct mg_link_joining joining;
    int32_t world_rank;
};

struct gathering {
    uint64_t communicator;
    uint32_t joined;
    void *joiners; /* A search tree, by GPU. */
};

static int compare_gatherings(const void *left, const void *right)
{
    return MG_ORDER(((const struct gathering *)left)->communicator,
                    ((const struct gathering *)right)->communicator);
}

static int compare_gpus(const void *left, const void *right)
{
    const struct mg_link_joining *a = &((const struct mg_joiner *)left)->joining,
                                 *b = &((const struct mg_joiner *)right)->joining;
    return MG_ORDER(a->host, b->host) ?: strncmp(a->bus, b->bus, sizeof a->bus);
}

static void report(const struct mg_joiner *one, const struct mg_joiner *other, struct mg_findings *findings,
                   struct mg_symbols *symbols)
{
    bool swaps = one->joining.call.call.rank > other->joining.call.call.rank;
    const struct mg_joiner *pair[] = {swaps ? other : one, swaps ? one : other};
    json_t *ranks = json_array(), *calls = json_array();
    MG_AUTO_FREE char *body = NULL;
    for (size_t i = 0; i < MG_COUNT(pair); i++) {
        const struct mg_link_call *call = &pair[i]->joining.call;
        MG_AUTO_FREE char *place = mg_call_caller_text(symbols, &call->caller);
        mg_text_append(&body, "\n  rank %u joins with HIP's device %d at %s", call->call.rank,
                       pair[i]->joining.device, place);
        mg_ranks_add(ranks, pair[i]->world_rank);
        json_array_append_new(calls, mg_call_describe(symbols, call, 0, pair[i]->world_rank));
    }
    MG_AUTO_FREE char *message =
        mg_text_format("ranks %u and %u of a communicator have the same GPU, %.*s, which RCCL refuses",
                       pair[0]->joining.call.call.rank, pair[1]->joining.call.call.rank,
                       (int)sizeof one->joining.bus, one->joining.bus);
    mg_findings_add(findings, MG_FINDING_RANKS_SHARE_GPU, "", message, body,
                    json_pack("{s:o, s:o}", "ranks", ranks, "calls", calls));
}

void mg_shared_gpus_add(struct mg_shared_gpus *self, const struct mg_link_message *message,
                        struct mg_findings *findings, struct mg_symbols *symbols)
{
    const struct mg_joiner new = {message->joining, message->header.rank};
    const struct mg_call *call = &new.joining.call.call;
    const struct gathering key = {.communicator = call->communicator};
    struct gathering *gathering =
        mg_tree_find(self->gatherings, &key, compare_gatherings)
            ?: mg_tree_add_copy(&self->gatherings, &key, sizeof key, compare_gatherings);
    const struct mg_joiner *rival = mg_tree_find(gathering->joiners, &new, compare_gpus);
    if (!rival)
        mg_tree_add_copy(&gathering->joiners, &new, sizeof new, compare_gpus);
    else if (rival->joining.call.call.rank == call->rank) /* It tries again. */
        return;
    else
        report(rival, &new, findings, symbols);
    if (++gathering->joined < call->size)
        return;
    tdelete(gathering, &self->gatherings, compare_gatherings);
    tdestroy(gathering->joiners, free);
    free(gathering);
}
