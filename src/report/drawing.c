/* Turns a timeline into JSON for the page. */
#include "report/drawing.h"

#include "base/alloc.h"
#include "base/text.h"
#include "finding/kernel_name.h"
#include "json/json.h"

enum {
    MOST_SLICES = 60000,
    MOST_READINGS = 2000, /* Of each gauge. */
    FINEST_GRAIN_NS = 1000,
};

static const struct mg_slice *slice_at(const struct mg_timeline *timeline, size_t place)
{
    return &timeline->slices[timeline->slice_order[place]];
}

/* Neighbours that fit into one grain of time together are drawn as one. Returns the place after them. */
static size_t end_of_merger(const struct mg_timeline *timeline, size_t place, uint64_t grain)
{
    const struct mg_slice *first = slice_at(timeline, place);
    bool stands_alone = timeline->labels[first->label].kind == MG_SLICE_FINDING;
    for (place++; place < timeline->slice_count && !stands_alone; place++) {
        const struct mg_slice *next = slice_at(timeline, place);
        if (next->track != first->track || next->is_unfinished || next->end - first->start >= grain)
            break;
    }
    return place;
}

static uint64_t choose_grain(const struct mg_timeline *timeline)
{
    for (uint64_t grain = 0;; grain = mg_max(2 * grain, FINEST_GRAIN_NS)) {
        size_t count = 0;
        for (size_t place = 0; place < timeline->slice_count; place = end_of_merger(timeline, place, grain))
            count++;
        if (count <= MOST_SLICES || grain > timeline->end / 2)
            return grain;
    }
}

static json_t *draw_slice(const struct mg_timeline *timeline, size_t place, size_t end)
{
    const struct mg_slice *slice = slice_at(timeline, place);
    bool is_single = end == place + 1;
    return json_pack(
        "[I, I, I, i, o]", (json_int_t)timeline->slice_order[place], (json_int_t)slice->start,
        (json_int_t)(slice_at(timeline, end - 1)->end - slice->start), is_single ? (int)slice->label : -1,
        is_single ? mg_timeline_describe(slice) : json_pack("{s:I}", "events", (json_int_t)(end - place)));
}

/* Marks the slices that are drawn as themselves. */
static json_t *draw_tracks(const struct mg_timeline *timeline, uint64_t grain, bool *is_drawn)
{
    json_auto_t *by_number = json_array();
    for (const struct mg_track *track = timeline->tracks; track < timeline->tracks + timeline->track_count;
         track++)
        json_array_append_new(by_number, json_pack("{s:i, s:s, s:o, s:[]}", "group", track->group, "name",
                                                   track->name, "gpu", mg_json_index(track->gpu), "slices"));
    for (size_t place = 0, end; place < timeline->slice_count; place = end) {
        end = end_of_merger(timeline, place, grain);
        is_drawn[timeline->slice_order[place]] = end == place + 1;
        const json_t *track = json_array_get(by_number, slice_at(timeline, place)->track);
        json_array_append_new(json_object_get(track, "slices"), draw_slice(timeline, place, end));
    }
    json_t *tracks = json_array();
    for (size_t place = 0; place < timeline->track_count; place++)
        json_array_append(tracks, json_array_get(by_number, timeline->track_order[place]));
    return tracks;
}

static json_t *draw_arrows(const struct mg_timeline *timeline, const bool *is_drawn)
{
    json_t *arrows = json_array();
    for (size_t i = 0; i < timeline->arrow_count; i++) {
        const struct mg_arrow *arrow = &timeline->arrows[i];
        if (is_drawn[arrow->from] && is_drawn[arrow->to])
            json_array_append_new(arrows, json_pack("[i, i]", arrow->from, arrow->to));
    }
    return arrows;
}

static void draw_reading(json_t *readings, const struct mg_reading *reading)
{
    json_array_append_new(readings,
                          json_pack("[I, I]", (json_int_t)reading->time, (json_int_t)reading->bytes));
}

/* Of the readings in one step of time, the highest and the last are kept. */
static json_t *draw_gauge(const struct mg_timeline *timeline, const struct mg_gauge *gauge)
{
    uint64_t step = gauge->reading_count > MOST_READINGS ? timeline->end / (MOST_READINGS / 2) : 0;
    json_t *readings = json_array();
    const struct mg_reading *end = gauge->readings + gauge->reading_count;
    for (const struct mg_reading *first = gauge->readings, *last; first < end; first = last + 1) {
        const struct mg_reading *highest = first;
        for (last = first; last + 1 < end && last[1].time - first->time < step;)
            if ((++last)->bytes > highest->bytes)
                highest = last;
        if (highest != last)
            draw_reading(readings, highest);
        draw_reading(readings, last);
    }
    return json_pack("{s:i, s:o, s:I, s:o}", "node", timeline->groups[gauge->group].node, "gpu",
                     mg_json_index(gauge->gpu), "peak", (json_int_t)gauge->peak, "readings", readings);
}

static json_t *describe_label(const struct mg_label *label)
{
    json_t *description =
        json_pack("{s:s, s:O}", "kind", mg_timeline_kind_name(label->kind), "text", label->text);
    if (label->kind == MG_SLICE_KERNEL) {
        MG_AUTO_FREE char *name = mg_kernel_name_shorten(json_string_value(label->text));
        json_object_set_new(description, "short_name", mg_json_text(name));
    }
    return description;
}

json_t *mg_report_drawing(const struct mg_timeline *timeline)
{
    json_t *labels = json_array(), *groups = json_array(), *gauges = json_array();
    for (size_t i = 0; i < timeline->label_count; i++)
        json_array_append_new(labels, describe_label(&timeline->labels[i]));
    for (const struct mg_group *group = timeline->groups; group < timeline->groups + timeline->group_count;
         group++)
        json_array_append_new(groups,
                              json_pack("{s:s, s:o, s:o}", "name", group->name, "node",
                                        mg_json_index(group->node), "rank", mg_json_index(group->rank)));
    for (size_t i = 0; i < timeline->gauge_count; i++)
        json_array_append_new(gauges, draw_gauge(timeline, &timeline->gauges[i]));

    uint64_t grain = choose_grain(timeline);
    MG_AUTO_FREE bool *is_drawn = mg_alloc(timeline->slice_count + 1);
    json_t *tracks = draw_tracks(timeline, grain, is_drawn);
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:I, s:I}", "labels", labels, "groups", groups, "tracks",
                     tracks, "arrows", draw_arrows(timeline, is_drawn), "gauges", gauges, "merged_below_ns",
                     (json_int_t)grain, "end", (json_int_t)timeline->end);
}
