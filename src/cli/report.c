/* morgana report: makes a page, a trace or a table from the record of a run. */
#include <stdlib.h>

#include "base/log.h"
#include "cli/cli.h"
#include "report/report.h"
#include "json/json.h"

struct product {
    const char *key;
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
            printf("The %s is in %s\n", product->key, product->path);
        json_object_set_new(result, product->key, mg_json_text(product->path));
    }
    if (mg_cli_wants_json()) {
        json_object_update_new(result, mg_report_totals(timeline));
        mg_cli_print_json(json_incref(result));
    }
    return 0;
}

int mg_cli_report(char **arguments)
{
    struct product products[] = {
        {"page", .write = mg_report_write_page},
        {"trace", .write = mg_timeline_write_trace},
        {"table", .write = mg_report_write_table},
    };
    const struct mg_option options[] = {
        {"output", 'o', "FILE", "the page (default: RUN_DIR/report.html)", .text = &products[0].path},
        {"trace", 0, "FILE", "also write the timeline, for Perfetto", .text = &products[1].path},
        {"csv", 0, "FILE", "also write the table of kernels", .text = &products[2].path},
        {0},
    };
    const struct mg_syntax syntax = {
        .verb = "report",
        .operands = "RUN_DIR...",
        .summary = "Makes an HTML page from the record of a run, or from those of one job's tasks.",
        .example = "morgana run --sdk --record runs --run-id one -- ./train\n"
                   "morgana report runs/one",
        .options = options,
    };
    char **records = mg_cli_parse(&syntax, arguments);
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
