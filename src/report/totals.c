/* The sums over kernels, copies and collectives, as JSON. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "report/report.h"

static void set_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer((json_int_t)number));
}

static json_t *describe(const struct mg_label *label)
{
    json_t *row = json_pack("{s:O}", "name", label->text);
    set_number(row, "count", label->count);
    set_number(row, "unfinished", label->unfinished);
    set_number(row, "total_ns", label->nanoseconds);
    set_number(row, "shortest_ns", label->shortest);
    set_number(row, "longest_ns", label->longest);
    if (label->kind == MG_SLICE_COPY) {
        set_number(row, "bytes", label->bytes);
    } else if (label->kind == MG_SLICE_COLLECTIVE) {
        set_number(row, "skew_ns", label->skew_ns);
    } else {
        set_number(row, "instructions", label->instructions);
        set_number(row, "compiled_instructions", label->instructions - label->interpreted);
        json_object_set_new(row, "mix_is_sampled", json_boolean(label->is_sampled));
        json_t *mix = json_object();
        for (unsigned i = 0; i < MG_MIX_CLASSES; i++)
            set_number(mix, mg_mix_class_name(i), label->mix[i]);
        json_object_set_new(row, "mix", mix);
    }
    return row;
}

static int longest_first(const void *left, const void *right)
{
    uint64_t a = ((const struct mg_label *)left)->nanoseconds,
             b = ((const struct mg_label *)right)->nanoseconds;
    return (a < b) - (a > b);
}

static json_t *list(const struct mg_timeline *timeline, enum mg_slice_kind kind)
{
    MG_AUTO_FREE struct mg_label *labels = mg_alloc((timeline->label_count + 1) * sizeof *labels);
    size_t count = 0;
    for (size_t i = 0; i < timeline->label_count; i++)
        if (timeline->labels[i].kind == kind && timeline->labels[i].count)
            labels[count++] = timeline->labels[i];
    qsort(labels, count, sizeof *labels, longest_first);
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(rows, describe(&labels[i]));
    return rows;
}

json_t *mg_report_totals(const struct mg_timeline *timeline)
{
    return json_pack("{s:o, s:o, s:o}", "kernels", list(timeline, MG_SLICE_KERNEL), "copies",
                     list(timeline, MG_SLICE_COPY), "collectives", list(timeline, MG_SLICE_COLLECTIVE));
}
