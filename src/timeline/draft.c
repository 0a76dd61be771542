/* The life of a timeline, and adding to it. */
#include "timeline/draft.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"
#include "json/json.h"

/* So that a viewer can tell what lies within a slice from what follows it. */
#define SHORTEST_SLICE_NS 2

static uint32_t add_group(struct mg_timeline *self, struct mg_group group)
{
    *MG_PUSH(self->groups, self->group_count, self->draft->group_capacity) = group;
    return self->group_count - 1;
}

struct mg_timeline *mg_draft_create(void)
{
    struct mg_timeline *self = mg_alloc(sizeof *self);
    self->findings = json_array();
    self->warnings = json_array();
    self->draft = mg_alloc(sizeof *self->draft);
    self->draft->label_numbers = json_object();
    self->draft->track_numbers = json_object();
    add_group(self, (struct mg_group){MG_GROUP_JOB, .node = -1, .rank = -1});
    return self;
}

/* A key that is new gets the number `next`. */
static uint32_t number_of(json_t *numbers, const char *key, size_t next)
{
    const json_t *known = json_object_get(numbers, key);
    if (!known)
        json_object_set_new_nocheck(numbers, key, json_integer((json_int_t)next));
    return known ? (uint32_t)json_integer_value(known) : (uint32_t)next;
}

uint32_t mg_draft_label(struct mg_timeline *self, enum mg_slice_kind kind, const char *text)
{
    MG_AUTO_FREE char *key = mg_text_format("%d %s", kind, text);
    uint32_t number = number_of(self->draft->label_numbers, key, self->label_count);
    if (number == self->label_count)
        *MG_PUSH(self->labels, self->label_count, self->draft->label_capacity) =
            (struct mg_label){kind, .text = mg_json_text(text)};
    return number;
}

uint32_t mg_draft_node(struct mg_timeline *self, int32_t node)
{
    for (uint32_t i = self->group_count; i-- > 0;)
        if (self->groups[i].kind == MG_GROUP_NODE && self->groups[i].node == node)
            return i;
    return add_group(self, (struct mg_group){MG_GROUP_NODE, node, .rank = -1});
}

uint32_t mg_draft_add_process(struct mg_timeline *self, const struct mg_journal_header *header)
{
    mg_draft_node(self, (int32_t)header->node);
    return add_group(
        self, (struct mg_group){MG_GROUP_PROCESS, (int32_t)header->node, header->rank, .pid = header->pid});
}

uint32_t mg_draft_track(struct mg_timeline *self, uint32_t group, uint64_t order, int32_t gpu,
                        const char *format, ...)
{
    char name[80], key[sizeof name + 16];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    snprintf(key, sizeof key, "%u %s", group, name);
    uint32_t number = number_of(self->draft->track_numbers, key, self->track_count);
    if (number == self->track_count)
        *MG_PUSH(self->tracks, self->track_count, self->draft->track_capacity) =
            (struct mg_track){group, order, .gpu = gpu, .name = mg_text_format("%s", name)};
    return number;
}

uint32_t mg_draft_add_slice(struct mg_timeline *self, struct mg_slice slice)
{
    if (self->labels[slice.label].kind != MG_SLICE_FINDING)
        slice.end = mg_max(slice.end, slice.start + SHORTEST_SLICE_NS);
    *MG_PUSH(self->slices, self->slice_count, self->draft->slice_capacity) = slice;
    self->end = mg_max(self->end, slice.end);
    return self->slice_count - 1;
}

void mg_draft_add_arrow(struct mg_timeline *self, uint32_t one, uint32_t other, const char *name)
{
    bool swaps = self->slices[one].start > self->slices[other].start;
    if (one != other)
        *MG_PUSH(self->arrows, self->arrow_count, self->draft->arrow_capacity) =
            (struct mg_arrow){swaps ? other : one, swaps ? one : other, name};
}

/* Readings hold changes, until mg_draft_lay_out adds them up. */
void mg_draft_change_memory(struct mg_timeline *self, int32_t node, int32_t gpu, struct mg_reading change)
{
    uint32_t group = mg_draft_node(self, node);
    size_t index = 0;
    while (index < self->gauge_count &&
           (self->gauges[index].group != group || self->gauges[index].gpu != gpu))
        index++;
    if (index == self->gauge_count)
        *MG_PUSH(self->gauges, self->gauge_count, self->draft->gauge_capacity) =
            (struct mg_gauge){group, .gpu = gpu};
    struct mg_gauge *gauge = &self->gauges[index];
    *MG_PUSH(gauge->readings, gauge->reading_count, gauge->reading_capacity) = change;
}

void mg_draft_warn(struct mg_timeline *self, const char *format, ...)
{
    struct mg_error warning;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.text, sizeof warning.text, format, arguments);
    va_end(arguments);
    json_array_append_new(self->warnings, mg_json_text(warning.text));
}

static void free_draft(struct mg_timeline_draft *draft)
{
    for (size_t i = 0; i < draft->journal_count; i++)
        mg_mapped_file_unmap(draft->journals[i]);
    for (size_t i = 0; i < draft->batch_count; i++)
        free(draft->batches[i].kernels);
    json_decref(draft->label_numbers);
    json_decref(draft->track_numbers);
    free(draft->journals);
    free(draft->lives);
    free(draft->batches);
    free(draft->calls);
    free(draft);
}

void mg_timeline_free(struct mg_timeline *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->label_count; i++)
        json_decref(self->labels[i].text);
    for (size_t i = 0; i < self->group_count; i++) {
        free(self->groups[i].name);
        free(self->groups[i].directory);
    }
    for (size_t i = 0; i < self->track_count; i++)
        free(self->tracks[i].name);
    for (size_t i = 0; i < self->slice_count; i++)
        json_decref(self->slices[i].details);
    for (size_t i = 0; i < self->gauge_count; i++)
        free(self->gauges[i].readings);
    json_t *const documents[] = {self->summary, self->device, self->findings, self->warnings};
    for (size_t i = 0; i < MG_COUNT(documents); i++)
        json_decref(documents[i]);
    void *const arrays[] = {self->labels,      self->groups,         self->tracks,      self->slices,
                            self->arrows,      self->gauges,         self->group_order, self->track_order,
                            self->slice_order, self->counting_events};
    for (size_t i = 0; i < MG_COUNT(arrays); i++)
        free(arrays[i]);
    free_draft(self->draft);
    free(self);
}
