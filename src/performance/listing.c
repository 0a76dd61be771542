/* Merges the instructions of a kernel's series, and sums them up by line. */
#include "performance/listing.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "counters/cost.h"
#include "isa/disassemble.h"
#include "json/json.h"

static const char *const count_fields[MG_COUNTS] = {
#define COUNT(name, field) field,
#include "counters/counts.def"
#undef COUNT
};

static const char *const number_names[MG_NUMBERS] = {
    [MG_NUMBER_F64] = "f64", [MG_NUMBER_F32] = "f32",   [MG_NUMBER_XF32] = "xf32",
    [MG_NUMBER_F16] = "f16", [MG_NUMBER_BF16] = "bf16", [MG_NUMBER_F8] = "f8",
    [MG_NUMBER_F6] = "f6",   [MG_NUMBER_F4] = "f4",     [MG_NUMBER_INTEGER] = "integer",
};

struct entry {
    const struct mg_event_instruction *event;
    const struct mg_job_series *series;
};

struct sums {
    int64_t counts[MG_COUNTS];
    int64_t flops, matrix_operations, lane_slots;
};

struct line {
    json_t *place;
    struct sums sums;
};

struct listing {
    json_t *assembly, *mix, *flops_by_type;
    struct sums total;
    struct line *lines;
    size_t line_count, line_capacity;
};

static int compare_entries(const void *left, const void *right)
{
    const struct mg_event_instruction *a = ((const struct entry *)left)->event,
                                      *b = ((const struct entry *)right)->event;
    return MG_ORDER(a->offset, b->offset) ?: memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

static int compare_lines(const void *left, const void *right)
{
    const json_t *a = ((const struct line *)left)->place, *b = ((const struct line *)right)->place;
    return strcmp(mg_json_get_text(a, "file"), mg_json_get_text(b, "file"))
               ?: MG_ORDER(mg_json_get_number(a, "line"), mg_json_get_number(b, "line"));
}

static void add_sums(struct sums *to, const struct sums *from)
{
    for (enum mg_count count = 0; count < MG_COUNTS; count++)
        to->counts[count] = mg_sum(to->counts[count], from->counts[count]);
    to->flops = mg_sum(to->flops, from->flops);
    to->matrix_operations = mg_sum(to->matrix_operations, from->matrix_operations);
    to->lane_slots = mg_sum(to->lane_slots, from->lane_slots);
}

static void put_count(json_t *object, const char *key, int64_t count, bool with_zeros)
{
    if (count || with_zeros)
        json_object_set_new(object, key, json_integer(count));
}

static json_t *put_sums(json_t *object, const struct sums *sums, bool with_zeros)
{
    put_count(object, "flops", sums->flops, with_zeros);
    put_count(object, "matrix_operations", sums->matrix_operations, with_zeros);
    for (enum mg_count count = 0; count < MG_COUNTS; count++)
        put_count(object, count_fields[count], sums->counts[count], with_zeros);
    if (sums->lane_slots || with_zeros)
        json_object_set_new(object, "active_lanes",
                            mg_share((double)sums->counts[MG_COUNT_LANES], (double)sums->lane_slots));
    return object;
}

/* Neighbours mostly share a line. Others that do are joined at the end. */
static void add_to_line(struct listing *self, json_t *place, const struct sums *sums)
{
    if (!self->line_count || !json_equal(self->lines[self->line_count - 1].place, place)) {
        self->lines =
            mg_alloc_grow(self->lines, &self->line_capacity, self->line_count + 1, sizeof *self->lines);
        self->lines[self->line_count++] = (struct line){.place = json_incref(place)};
    }
    add_sums(&self->lines[self->line_count - 1].sums, sums);
}

/* The entries are those of one instruction. Takes over `place`, which may be NULL. */
static void add_instruction(struct listing *self, const struct entry *entries, size_t count, json_t *place)
{
    struct sums sums = {0};
    for (const struct entry *entry = entries; entry < entries + count; entry++)
        for (enum mg_count n = 0; n < MG_COUNTS; n++)
            sums.counts[n] =
                mg_sum(sums.counts[n], mg_whole((double)entry->event->counts[n] * entry->series->scale));
    const struct mg_event_series *series = entries->series->event;
    struct mg_instruction instruction;
    bool is_known = mg_isa_decode_for_wave(series->chip.target, series->shape.lanes, entries->event->bytes,
                                           sizeof entries->event->bytes, &instruction);
    struct mg_cost cost = is_known ? mg_cost_of(&instruction) : (struct mg_cost){.class = MG_MIX_CONTROL};
    double executions = (double)sums.counts[MG_COUNT_EXECUTIONS];
    int64_t operations = mg_whole(mg_cost_operations(&cost, executions, (double)sums.counts[MG_COUNT_LANES]));
    sums.flops = cost.number == MG_NUMBER_INTEGER ? 0 : operations;
    sums.matrix_operations = cost.class == MG_MIX_MATRIX ? operations : 0;
    sums.lane_slots = cost.has_lanes ? mg_whole(executions * series->shape.lanes) : 0;
    if (sums.flops)
        mg_add_to_field(self->flops_by_type, number_names[cost.number], sums.flops);
    mg_add_to_field(self->mix, mg_mix_class_name(cost.class), sums.counts[MG_COUNT_EXECUTIONS]);
    add_sums(&self->total, &sums);

    json_t *row = json_pack("{s:I, s:s}", "offset", (json_int_t)entries->event->offset, "text",
                            is_known ? mg_isa_disassemble(&instruction).text : "(no instruction)");
    if (place) {
        add_to_line(self, place, &sums);
        json_object_update_new(row, place);
    }
    json_array_append_new(self->assembly, put_sums(row, &sums, false));
}

static json_t *describe_lines(struct listing *self, struct mg_sources *sources)
{
    json_t *rows = json_array();
    if (self->line_count)
        qsort(self->lines, self->line_count, sizeof *self->lines, compare_lines);
    for (struct line *line = self->lines, *end = line + self->line_count; line < end; line++) {
        if (line + 1 < end && compare_lines(line, line + 1) == 0) {
            add_sums(&line[1].sums, &line->sums);
        } else {
            json_t *row = json_copy(line->place), *text = mg_sources_text(sources, line->place);
            json_object_set(row, "text", text ? text : json_null());
            json_array_append_new(rows, put_sums(row, &line->sums, false));
        }
        json_decref(line->place);
    }
    free(self->lines);
    return rows;
}

void mg_listing_add(json_t *kernel, const struct mg_timeline *timeline,
                    const struct mg_job_series *const *series, size_t count, struct mg_sources *sources)
{
    MG_AUTO_FREE struct entry *entries = NULL;
    size_t entry_count = 0, capacity = 0;
    for (size_t i = 0; i < count; i++) {
        entries = mg_alloc_grow(entries, &capacity, entry_count + series[i]->instruction_count + 1,
                                sizeof *entries);
        for (size_t j = 0; j < series[i]->instruction_count; j++)
            entries[entry_count++] = (struct entry){series[i]->instructions[j], series[i]};
    }
    qsort(entries, entry_count, sizeof *entries, compare_entries);

    struct listing listing = {json_array(), json_object(), .flops_by_type = json_object()};
    for (enum mg_mix_class class = 0; class < MG_MIX_CLASSES; class ++)
        mg_add_to_field(listing.mix, mg_mix_class_name(class), 0);
    for (size_t first = 0, end; first < entry_count; first = end) {
        for (end = first; end < entry_count && compare_entries(&entries[first], &entries[end]) == 0;)
            end++;
        add_instruction(
            &listing, &entries[first], end - first,
            mg_sources_find(sources, timeline, entries[first].series, entries[first].event->offset));
    }
    json_object_update_new(put_sums(kernel, &listing.total, true),
                           json_pack("{s:o, s:o, s:o, s:o}", "flops_by_type", listing.flops_by_type, "mix",
                                     listing.mix, "lines", describe_lines(&listing, sources), "assembly",
                                     listing.assembly));
}
