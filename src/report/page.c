/* Writes the page: fixed markup and scripts, around the run as JSON.
 *
 * Nothing of the run is ever written as markup. The scripts put it into the page as text. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "performance/performance.h"
#include "report/drawing.h"
#include "report/report.h"
#include "json/json.h"

#define DATA_VERSION 1

enum {
    OUTPUT_LINES = 40,
    MOST_OUTPUTS = 64,
    MOST_WAVES = 32,
};

static const unsigned char markup[] = {
#include "page.html.inc"
    0};

static const unsigned char style[] = {
#include "page.css.inc"
    0};

static const unsigned char script[] = {
#include "common.js.inc"
#include "counters.js.inc"
#include "memory.js.inc"
#include "sections.js.inc"
#include "tables.js.inc"
#include "timeline.js.inc"
    0};

/* Takes over `who`. */
static void add_output(json_t *outputs, const char *record, const char *file, json_t *who, bool has_failed)
{
    for (char *const *stream = MG_WORDS("out", "err"); *stream && record; stream++) {
        MG_AUTO_FREE char *path = mg_text_format("%s/raw/%s.%s", record, file, *stream);
        MG_AUTO_FREE char *text = mg_path_read_tail(path, 0, OUTPUT_LINES);
        if (text && json_array_size(outputs) < MOST_OUTPUTS)
            json_array_append_new(outputs, json_pack("{s:O, s:s, s:b, s:o}", "who", who, "stream", *stream,
                                                     "failed", has_failed, "text", mg_json_text(text)));
    }
    json_decref(who);
}

/* Those of the ranks that failed come first. */
static json_t *read_outputs(const json_t *ranks)
{
    json_t *outputs = json_array();
    for (int wants_failed = 1; wants_failed >= 0; wants_failed--) {
        size_t i;
        const json_t *rank;
        json_array_foreach (ranks, i, rank) {
            uint32_t number = mg_json_get_number(rank, "rank");
            MG_AUTO_FREE char *file = mg_text_format("rank-%u", number);
            if ((mg_json_get_number(rank, "exit_status") != 0) == wants_failed)
                add_output(outputs, mg_json_get_text(rank, "record"), file, json_sprintf("rank %u", number),
                           wants_failed);
        }
    }
    add_output(outputs, mg_json_get_text(json_array_get(ranks, 0), "record"), "launcher",
               json_string("the launcher"), false);
    return outputs;
}

/* By their names, those at faults come first. */
static json_t *read_waves(const json_t *ranks)
{
    json_t *waves = json_array();
    json_auto_t *seen = json_object();
    size_t i;
    const json_t *rank;
    json_array_foreach (ranks, i, rank) {
        const char *record = mg_json_get_text(rank, "record");
        if (!record || json_object_get(seen, record))
            continue;
        json_object_set_new(seen, record, json_true());
        MG_AUTO_FREE char *directory = mg_text_format("%s/" MG_WAVE_DUMPS, record);
        MG_AUTO_WORDS struct mg_words names = mg_path_list(directory);
        for (size_t n = 0; n < names.count && json_array_size(waves) < MOST_WAVES; n++) {
            MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, names.items[n]);
            MG_AUTO_FREE char *text = mg_text_ends_with(path, ".txt") ? mg_path_read(path, NULL) : NULL;
            if (text)
                json_array_append_new(waves, mg_json_text(text));
        }
    }
    return waves;
}

static json_t *describe_run(const struct mg_timeline *timeline)
{
    json_t *summary = json_copy(timeline->summary), *ranks = json_array();
    size_t i;
    json_t *rank;
    json_array_foreach (json_object_get(timeline->summary, "ranks"), i, rank) {
        json_t *shown = json_copy(rank);
        json_object_del(shown, "record");
        json_array_append_new(ranks, shown);
    }
    json_object_set_new(summary, "ranks", ranks);
    MG_AUTO_WORDS struct mg_words words = {0};
    const json_t *word;
    json_array_foreach (json_object_get(summary, "command"), i, word)
        mg_words_add(&words, "%s", json_string_value(word) ? json_string_value(word) : "");
    MG_AUTO_FREE char *command = words.count ? mg_text_quote_all(words.items) : NULL;
    json_object_set_new(summary, "command", mg_json_text(command));
    json_t *run = json_pack("{s:i, s:s, s:o, s:O?, s:O, s:O, s:o, s:o, s:o}", "version", DATA_VERSION,
                            "caveat", MG_TIMELINE_CAVEAT, "summary", summary, "device", timeline->device,
                            "warnings", timeline->warnings, "findings", timeline->findings, "totals",
                            mg_report_totals(timeline), "drawing", mg_report_drawing(timeline), "outputs",
                            read_outputs(json_object_get(timeline->summary, "ranks")));
    json_object_set_new(run, "waves", read_waves(json_object_get(timeline->summary, "ranks")));
    json_object_set_new(run, "counters", mg_performance_describe(timeline));
    return run;
}

/* In JSON a "<" can only be inside a string. Without any, no text can end the element that holds it. */
static int write_data(const char *bytes, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(bytes[i], out);
    }
    return 0;
}

/* Writes the markup up to a mark, and returns what follows that. */
static const char *write_until(FILE *out, const char *rest, const char *mark)
{
    const char *found = strstr(rest, mark);
    fwrite(rest, 1, (size_t)(found - rest), out);
    return found + strlen(mark);
}

bool mg_report_write_page(const struct mg_timeline *timeline, const char *path, struct mg_error *error)
{
    json_auto_t *run = describe_run(timeline);
    FILE *out = mg_path_begin_output(path, error);
    if (!out)
        return false;
    const char *rest = write_until(out, (const char *)markup, "@STYLE@");
    fputs((const char *)style, out);
    rest = write_until(out, rest, "@DATA@");
    json_dump_callback(run, write_data, out, JSON_COMPACT | MG_JSON_DIGITS);
    rest = write_until(out, rest, "@SCRIPT@");
    fputs((const char *)script, out);
    fputs(rest, out);
    return mg_path_end_output(out, path, error);
}
