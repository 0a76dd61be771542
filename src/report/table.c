/* Writes the kernels' totals as CSV, by RFC 4180. */
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "report/report.h"
#include "json/json.h"

/* A spreadsheet takes a cell for a formula by its first character, even in quotes, but not after a ' mark. */
static void write_text(FILE *out, const char *text)
{
    fputs(*text && strchr("=+-@\t\r\n '", *text) ? "\"'" : "\"", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}

static void write_number(FILE *out, const json_t *value)
{
    fprintf(out, ",%lld", json_is_boolean(value) ? json_is_true(value) : json_integer_value(value));
}

bool mg_report_write_table(const struct mg_timeline *timeline, const char *path, struct mg_error *error)
{
    char *const *columns = MG_WORDS("count", "unfinished", "total_ns", "shortest_ns", "longest_ns",
                                    "instructions", "compiled_instructions", "mix_is_sampled");
    FILE *out = mg_path_begin_output(path, error);
    if (!out)
        return false;
    fputs("name", out);
    for (char *const *column = columns; *column; column++)
        fprintf(out, ",%s", *column);
    for (unsigned i = 0; i < MG_MIX_CLASSES; i++)
        fprintf(out, ",%s", mg_mix_class_name(i));
    fputs("\r\n", out);

    json_auto_t *totals = mg_report_totals(timeline);
    size_t index;
    const json_t *row;
    json_array_foreach (json_object_get(totals, "kernels"), index, row) {
        write_text(out, mg_json_get_text(row, "name"));
        for (char *const *column = columns; *column; column++)
            write_number(out, json_object_get(row, *column));
        for (unsigned i = 0; i < MG_MIX_CLASSES; i++)
            write_number(out, json_object_get(json_object_get(row, "mix"), mg_mix_class_name(i)));
        fputs("\r\n", out);
    }
    return mg_path_end_output(out, path, error);
}
