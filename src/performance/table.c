/* Prints the counters at the end of a run. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "finding/kernel_name.h"
#include "performance/launches.h"
#include "performance/performance.h"
#include "json/json.h"

enum {
    MOST_KERNELS = 20,
    MOST_COLLECTIVES = 10,
    MOST_ADVICE = 2, /* For each kernel. */
};

struct cell {
    char text[32];
};

static struct cell scaled(double value, double step, char *const *units)
{
    for (; value >= 999.5 && units[1]; units++)
        value /= step;
    struct cell cell;
    snprintf(cell.text, sizeof cell.text, value >= 999.5 ? "%.0f%s" : "%.3g%s", value, *units);
    return cell;
}

static struct cell count_of(const json_t *row, const char *key)
{
    return scaled(mg_field(row, key), 1000, MG_WORDS("", " k", " M", " G", " T", " P"));
}

static struct cell bytes_of(const json_t *row, const char *key)
{
    return scaled(mg_field(row, key), 1024, MG_WORDS(" B", " KiB", " MiB", " GiB", " TiB"));
}

static struct cell time_of(const json_t *row, const char *key)
{
    return scaled(mg_field(row, key), 1000, MG_WORDS(" ns", " us", " ms", " s"));
}

static struct cell prediction_of(const json_t *row)
{
    const json_t *accuracy = json_object_get(row, "accuracy");
    struct cell cell = {"-"};
    if (json_is_object(accuracy))
        snprintf(cell.text, sizeof cell.text, "%.12s +-%.0f%%", time_of(row, "predicted_ns").text,
                 100 * mg_field(accuracy, "median_error"));
    else if (mg_field(row, "roofline_ns"))
        snprintf(cell.text, sizeof cell.text, ">= %.12s", time_of(row, "roofline_ns").text);
    return cell;
}

static void log_kernels(const json_t *kernels)
{
    mg_log("%8s %8s %8s %9s %9s %9s %5s %14s %-8s  %s", "launches", "instr.", "FLOPs", "read", "written",
           "conflicts", "waves", "time", "bound", "kernel");
    bool has_sampled = false;
    for (size_t i = 0; i < mg_min(json_array_size(kernels), MOST_KERNELS); i++) {
        const json_t *kernel = json_array_get(kernels, i), *piece;
        const char *bound = mg_json_get_text(kernel, "bound");
        bool is_sampled = json_is_true(json_object_get(kernel, "sampled"));
        MG_AUTO_FREE char *name = mg_kernel_name_shorten(mg_json_get_text(kernel, "name"));
        mg_log("%8.0f %8s %8s %9s %9s %9s %5.2g %14s %-8s %c%s", mg_field(kernel, "launches"),
               count_of(kernel, "instructions").text, count_of(kernel, "flops").text,
               bytes_of(kernel, "bytes_read").text, bytes_of(kernel, "bytes_written").text,
               count_of(kernel, "lds_bank_conflicts").text,
               mg_field(json_object_get(kernel, "occupancy"), "waves_per_simd"), prediction_of(kernel).text,
               bound ? bound : "-", is_sampled ? '~' : ' ', name);
        has_sampled |= is_sampled;
        size_t n;
        json_array_foreach (json_object_get(kernel, "advice"), n, piece)
            if (n < MOST_ADVICE &&
                strcmp(mg_json_get_text(piece, "kind"), "small-launches") != 0) /* Its bound says so. */
                mg_log("%8s %s", "", mg_json_get_text(piece, "text"));
    }
    if (json_array_size(kernels) > MOST_KERNELS)
        mg_log("and %zu more kernels", json_array_size(kernels) - MOST_KERNELS);
    if (has_sampled)
        mg_log("~ marks counts from a sample of the workgroups; --count-all counts every one");
}

static void log_collectives(const json_t *collectives)
{
    if (json_array_size(collectives))
        mg_log("%8s %8s %14s %-8s  %s", "calls", "ranks", "time", "bound", "collective");
    for (size_t i = 0; i < mg_min(json_array_size(collectives), MOST_COLLECTIVES); i++) {
        const json_t *row = json_array_get(collectives, i);
        mg_log("%8.0f %8.0f %14s %-8s  %s", mg_field(row, "calls"), mg_field(row, "ranks"),
               prediction_of(row).text, mg_json_get_text(row, "bound"), mg_json_get_text(row, "name"));
    }
}

static void log_timeline(const json_t *timeline)
{
    const json_t *step = json_object_get(timeline, "step");
    MG_AUTO_FREE char *text =
        mg_text_format("by these times, the GPUs would take %s %s",
                       mg_field(timeline, "predicted_share") < 0.9 ? "at least" : "about",
                       time_of(timeline, "total_ns").text);
    if (json_is_object(step))
        mg_text_append(&text, ", with %.0f steps of %s", mg_field(step, "count"), time_of(step, "ns").text);
    if (mg_field(timeline, "communication_ns"))
        mg_text_append(&text, "; kernels hide %.0f%% of %s of communication",
                       100 * mg_field(timeline, "hidden_ns") / mg_field(timeline, "communication_ns"),
                       time_of(timeline, "communication_ns").text);
    mg_log("%s", text);
}

void mg_performance_log(const json_t *document)
{
    const json_t *kernels = json_object_get(document, "kernels"), *warning;
    size_t i;
    json_array_foreach (json_object_get(document, "warnings"), i, warning)
        mg_log("%s", json_string_value(warning));
    if (!json_array_size(kernels)) {
        mg_log("no kernel ran, so there is nothing to count");
        return;
    }
    mg_log(
        "counters on %s, with each time on the chip and the median error of its kind, or its roofline bound:",
        mg_json_get_text(document, "profile"));
    log_kernels(kernels);
    log_collectives(json_object_get(document, "collectives"));
    log_timeline(json_object_get(document, "timeline"));
}
