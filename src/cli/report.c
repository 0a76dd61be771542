/* morgana report: makes a page, a trace or a table from the record of a run, or compares counters. */
#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "cli/cli.h"
#include "finding/kernel_name.h"
#include "performance/performance.h"
#include "report/report.h"
#include "json/json.h"

#define DEFAULT_TOLERANCE "1"

struct product {
    const char *key, *name;
    bool (*write)(const struct mg_timeline *timeline, const char *path, struct mg_error *error);
    const char *path; /* NULL if it is not wanted. */
};

static int write_products(const struct mg_timeline *timeline, const struct product *products, size_t count)
{
    json_auto_t *result =
        json_pack("{s:i, s:O}", "version", MG_RESULT_VERSION, "warnings", timeline->warnings);
    for (size_t i = 0; !mg_cli_wants_json() && i < json_array_size(timeline->warnings); i++)
        mg_log("%s", json_string_value(json_array_get(timeline->warnings, i)));
    for (const struct product *product = products; product < products + count; product++) {
        struct mg_error error;
        if (product->path && !product->write(timeline, product->path, &error))
            return mg_cli_fail("%s", error.text);
        if (product->path && !mg_cli_wants_json())
            printf("The %s is in %s\n", product->name, product->path);
        json_object_set_new(result, product->key, mg_json_text(product->path));
    }
    if (mg_cli_wants_json()) {
        json_object_update_new(result, mg_report_totals(timeline));
        mg_cli_print_json(json_incref(result));
    }
    return 0;
}

static bool write_counters(const struct mg_timeline *timeline, const char *path, struct mg_error *error)
{
    return mg_performance_check_counted(timeline, error) && mg_performance_write(timeline, path, error);
}

static void print_change(const json_t *change)
{
    json_int_t old = json_integer_value(json_object_get(change, "old"));
    json_int_t new = json_integer_value(json_object_get(change, "new"));
    MG_AUTO_FREE char *name = mg_kernel_name_shorten(mg_json_get_text(change, "kernel"));
    MG_AUTO_FREE char *growth = old ? mg_text_format("%+.1f%%", 100 * ((double)new / (double)old - 1)) : NULL;
    printf("%-10s %-22s %15lld %15lld %9s  %s\n",
           json_is_true(json_object_get(change, "regression")) ? "regression" : "",
           mg_json_get_text(change, "field"), old, new, growth ? growth : "", name);
}

static int compare(char **paths, const char *tolerance)
{
    char *rest;
    double percent = strtod(tolerance, &rest);
    if (rest == tolerance || rest[*rest == '%'] || !isfinite(percent) || percent < 0)
        mg_cli_misuse("--tolerance takes a percentage, such as 2.5, and not '%s'", tolerance);
    if (!paths[0] || !paths[1] || paths[2])
        mg_cli_misuse("--compare takes OLD and NEW, each a file of `morgana run --counters` or its record");
    struct mg_error error;
    json_auto_t *old = mg_performance_read(paths[0], &error);
    json_auto_t *new = old ? mg_performance_read(paths[1], &error) : NULL;
    json_auto_t *changes = new ? mg_performance_compare(old, new, percent / 100, &error) : NULL;
    if (!changes)
        return mg_cli_fail("%s", error.text);
    size_t regressions = 0, i;
    const json_t *change;
    if (json_array_size(changes) && !mg_cli_wants_json())
        printf("%-10s %-22s %15s %15s %9s  %s\n", "", "count", "old", "new", "change", "kernel");
    json_array_foreach (changes, i, change) {
        regressions += json_is_true(json_object_get(change, "regression"));
        if (!mg_cli_wants_json())
            print_change(change);
    }
    if (mg_cli_wants_json())
        mg_cli_print_json(json_pack("{s:i, s:I, s:O}", "version", MG_RESULT_VERSION, "regressions",
                                    (json_int_t)regressions, "changes", changes));
    else
        printf("%zu count(s) changed, and %zu grew by more than %g%%\n", json_array_size(changes),
               regressions, percent);
    return regressions ? MG_EXIT_FAILURE : 0;
}

int mg_cli_report(char **arguments)
{
    struct product products[] = {
        {"page", "page", .write = mg_report_write_page},
        {"trace", "trace", .write = mg_timeline_write_trace},
        {"table", "table", .write = mg_report_write_table},
        {"counters", "file of counters", .write = write_counters},
        {"predicted_trace", "predicted trace", .write = mg_performance_write_trace},
    };
    bool compares = false;
    const char *tolerance = NULL;
    const struct mg_option options[] = {
        {"output", 'o', "FILE", "the page (default: RUN_DIR/report.html)", .text = &products[0].path},
        {"trace", 0, "FILE", "also write the timeline, for Perfetto", .text = &products[1].path},
        {"csv", 0, "FILE", "also write the table of kernels", .text = &products[2].path},
        {"counters", 0, "FILE", "also write the counters", .text = &products[3].path},
        {"predicted-trace", 0, "FILE", "also write the timeline that real GPUs would have",
         .text = &products[4].path},
        {"compare", .help = "compare the counters of two runs, OLD and NEW, and fail on a regression",
         .flag = &compares},
        {"tolerance", 0, "PERCENT", "by which a count may grow in a comparison (default: 1)",
         .text = &tolerance},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "report",
        .operands = "RUN_DIR...",
        .summary = "Makes an HTML page from the record of a run, or from those of one job's tasks.",
        .example = "morgana run --sdk --record runs --run-id one -- ./train\n"
                   "morgana report runs/one\n"
                   "# Fail if a kernel has become more costly. Each is a file of counters, or a record\n"
                   "morgana report --compare old.json new.json",
        .options = options,
    };
    char **records = mg_cli_parse(&syntax, arguments);
    for (size_t i = 0; compares && i < MG_COUNT(products); i++)
        if (products[i].path)
            mg_cli_misuse("--compare writes no %s", products[i].name);
    if (compares)
        return compare(records, tolerance ? tolerance : DEFAULT_TOLERANCE);
    if (tolerance)
        mg_cli_misuse("--tolerance needs --compare");
    if (!*records)
        mg_cli_misuse("report needs the record of a run, which `morgana run --record DIR` makes");
    MG_AUTO_FREE char *page =
        mg_text_format("%s%sreport.html", records[0], mg_text_ends_with(records[0], "/") ? "" : "/");
    if (!products[0].path)
        products[0].path = page;

    struct mg_error error;
    struct mg_timeline *timeline = mg_timeline_load(records, &error);
    int status =
        timeline ? write_products(timeline, products, MG_COUNT(products)) : mg_cli_fail("%s", error.text);
    mg_timeline_free(timeline);
    return status;
}
