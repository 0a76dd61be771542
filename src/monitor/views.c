/* Packs and unpacks views, and puts them in the order of their ranks. */
#include "monitor/views.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "monitor/ranks.h"
#include "monitor/snapshot.h"
#include "json/json.h"

static void add_view(json_t *views, const struct mg_process_view *view, json_t *description)
{
    json_array_append_new(views, json_pack("{s:i, s:I, s:o, s:o}", "rank", view->rank, "state",
                                           (json_int_t)view->state, "text", mg_json_text(view->text),
                                           "process", description));
    free(view->text);
}

json_t *mg_views_collect(const struct mg_peers *peers, struct mg_collectives *collectives,
                         struct mg_symbols *symbols)
{
    json_t *views = json_array();
    for (size_t i = 0; i < peers->count; i++) {
        struct mg_process_view view;
        if (peers->items[i]->is_process)
            add_view(views, &view, mg_snapshot_show(peers->items[i], collectives, symbols, &view));
    }
    return views;
}

void mg_views_add_silent(json_t *views, int32_t rank)
{
    struct mg_process_view view = {rank,
                                   .text = mg_text_format("\n  rank %d: its task is not responding", rank)};
    add_view(views, &view,
             json_pack("{s:i, s:n, s:b, s:b, s:[], s:[], s:[]}", "rank", rank, "pid", "responding", false,
                       "waits_for_gpu", false, "calls", "queues", "queue_pairs"));
}

static json_int_t integer_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int compare_views(const void *left, const void *right)
{
    const json_t *a = *(const json_t *const *)left, *b = *(const json_t *const *)right;
    return MG_ORDER(integer_of(a, "rank"), integer_of(b, "rank"))
               ?: MG_ORDER(integer_of(json_object_get(a, "process"), "pid"),
                           integer_of(json_object_get(b, "process"), "pid"));
}

json_t *mg_views_show(const json_t *views, char **text, json_t *ranks)
{
    size_t count = json_array_size(views);
    MG_AUTO_FREE const json_t **sorted = (const json_t **)mg_alloc((count + 1) * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(views, i);
    qsort((void *)sorted, count, sizeof(void *), compare_views);

    json_t *processes = json_array();
    MG_AUTO_FREE struct mg_process_view *unpacked = mg_alloc((count + 1) * sizeof *unpacked);
    for (size_t i = 0; i < count; i++) {
        unpacked[i] = (struct mg_process_view){
            (int32_t)integer_of(sorted[i], "rank"), (uint64_t)integer_of(sorted[i], "state"),
            mg_text_format("%s", mg_json_get_text(sorted[i], "text") ?: "")};
        json_array_append(processes, json_object_get(sorted[i], "process"));
        if (ranks)
            mg_ranks_add(ranks, unpacked[i].rank);
    }
    mg_text_append(text, "%s", "");
    mg_folding_show(unpacked, count, text);
    for (size_t i = 0; i < count; i++)
        free(unpacked[i].text);
    return processes;
}
