/* Puts the document together, writes it, and reads it back. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "counters/occupancy.h"
#include "performance/advice.h"
#include "performance/listing.h"
#include "performance/performance.h"
#include "performance/replay.h"
#include "json/json.h"
#include "json/source.h"

#define LARGEST_DOCUMENT (1U << 30)
#define FEMTOSECONDS 1e6 /* In a nanosecond. */

/* Of a kernel's instructions. Beyond that, its counts say more of the emulator's pace than of the kernel. */
#define MOST_POLLING 0.1

static void put_shape(json_t *kernel, const struct mg_job_series *series)
{
    const struct mg_launch_shape *shape = &series->event->shape;
    const struct mg_chip *chip = &series->event->chip;
    struct mg_occupancy occupancy = mg_occupancy_of(chip, shape);
    double groups = (double)series->groups / (double)mg_max(series->launch_count, 1);
    double room = (double)occupancy.groups_per_site * occupancy.sites;
    json_object_update_new(
        kernel,
        json_pack("{s:I, s:I, s:I, s:o, s:I, s:I, s:{s:o, s:I, s:o, s:s}, s:o}", "workgroup_size",
                  (json_int_t)shape->work_items, "wave_size", (json_int_t)shape->lanes, "vgprs",
                  (json_int_t)shape->vgprs, "sgprs", shape->sgprs ? json_integer(shape->sgprs) : json_null(),
                  "lds_bytes", (json_int_t)shape->lds_bytes, "scratch_bytes",
                  (json_int_t)shape->scratch_bytes, "occupancy", "waves_per_simd",
                  mg_share((double)occupancy.groups_per_site * occupancy.waves_per_group,
                           (double)chip->simds_per_cu * shape->cus_per_site),
                  "most_waves_per_simd", (json_int_t)chip->waves_per_simd, "workgroups_per_cu",
                  mg_share(occupancy.groups_per_site, shape->cus_per_site), "limit", occupancy.limit, "fill",
                  mg_share(fmin(groups, room), room)));
}

/* Times are summed as whole numbers, so that the order of processes plays no part. */
static void put_times(json_t *kernel, const struct mg_job_series *const *series, size_t count, bool waits)
{
    int64_t by_bound[MG_BOUNDS] = {0}, total = 0, peak = 0, roofline = 0, bytes = 0;
    const struct mg_accuracy *accuracies[MG_BOUNDS] = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < series[i]->launch_count; j++) {
            const struct mg_kernel_time *time = &series[i]->launches[j].time;
            by_bound[time->bound] = mg_sum(by_bound[time->bound], mg_whole(time->ns));
            accuracies[time->bound] = time->accuracy;
            total = mg_sum(total, mg_whole(time->ns));
            peak = mg_sum(peak, mg_whole(FEMTOSECONDS * time->peak_ns));
            roofline = mg_sum(roofline, mg_whole(time->roofline_ns));
            bytes = mg_sum(bytes, mg_whole(time->memory_bytes));
        }
    }
    enum mg_bound bound = 0;
    for (enum mg_bound other = 0; other < MG_BOUNDS; other++)
        bound = by_bound[other] > by_bound[bound] ? other : bound;
    bool has_peaks = mg_chip_peak(series[0]->event->chip.target, MG_NUMBER_F32, false);
    double operations = fmax(mg_field(kernel, "flops"), mg_field(kernel, "matrix_operations"));
    json_object_update_new(
        kernel,
        json_pack("{s:I, s:o, s:o, s:s?}", "memory_bytes", (json_int_t)bytes, "peak_gflops",
                  peak ? json_integer(mg_whole(FEMTOSECONDS * operations / (double)peak)) : json_null(),
                  "roofline_ns", has_peaks ? json_integer(roofline) : json_null(), "bound",
                  waits || !has_peaks || !total ? NULL : mg_model_bound_name(bound)));
    mg_replay_put_prediction(kernel, (double)total, waits ? NULL : accuracies[bound]);
}

/* The series are those of one name, the one with the most instructions first. */
static json_t *describe_kernel(const struct mg_timeline *timeline, const struct mg_job_series *const *series,
                               size_t count, struct mg_sources *sources)
{
    const struct mg_label *label = &timeline->labels[series[0]->label];
    const char *name = json_string_value(label->text);
    uint64_t launches = 0, groups = 0, counted_launches = 0, counted_groups = 0;
    double polling = 0;
    bool is_rccl = mg_call_is_rccl_kernel(name);
    for (size_t i = 0; i < count; i++) {
        launches += series[i]->launch_count;
        groups += series[i]->groups;
        counted_launches += series[i]->counted_launches;
        counted_groups += series[i]->counted_groups;
        polling += (double)series[i]->event->polling * (double)series[i]->groups /
                   (double)mg_max(series[i]->counted_groups, 1);
    }
    json_t *kernel = json_pack("{s:O, s:I, s:I, s:I, s:b, s:I, s:I, s:b}", "name", label->text, "launches",
                               (json_int_t)launches, "unfinished", (json_int_t)label->unfinished,
                               "workgroups", (json_int_t)groups, "sampled", counted_groups != groups,
                               "counted_launches", (json_int_t)counted_launches, "counted_workgroups",
                               (json_int_t)counted_groups, "waits_for_others", is_rccl || polling > 0);
    json_auto_t *listing = json_object();
    mg_listing_add(listing, timeline, series, count, sources);
    json_object_update(kernel, listing);
    put_shape(kernel, series[0]);
    put_times(kernel, series, count, is_rccl || polling > MOST_POLLING * mg_field(kernel, "instructions"));
    bool is_users = !is_rccl && !mg_is_runtime_kernel(name);
    json_object_set_new(kernel, "advice",
                        is_users ? mg_advice_for(kernel, &series[0]->event->chip) : json_array());
    for (char *const *key = MG_WORDS("lines", "assembly"); *key; key++) { /* People read the rest first. */
        json_object_del(kernel, *key);
        json_object_set(kernel, *key, json_object_get(listing, *key));
    }
    return kernel;
}

static int compare_series(const void *left, const void *right)
{
    const struct mg_job_series *a = *(const struct mg_job_series *const *)left,
                               *b = *(const struct mg_job_series *const *)right;
    return MG_ORDER(a->label, b->label) ?: MG_ORDER(b->executed, a->executed) ?: MG_ORDER(a->groups, b->groups);
}

static double weight_of(const json_t *row)
{
    return fmax(mg_field(row, "predicted_ns"), mg_field(row, "roofline_ns"));
}

static int longest_first(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    return MG_ORDER(weight_of(b), weight_of(a))
               ?: strcmp(mg_json_get_text(a, "name"), mg_json_get_text(b, "name"));
}

static json_t *sorted(const json_t *rows)
{
    size_t count = json_array_size(rows);
    MG_AUTO_FREE json_t **items = (json_t **)mg_alloc((count + 1) * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        items[i] = json_array_get(rows, i);
    qsort((void *)items, count, sizeof(void *), longest_first);
    json_t *result = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(result, items[i]);
    return result;
}

static json_t *describe_kernels(const struct mg_job_launches *launches)
{
    size_t count = launches->count;
    MG_AUTO_FREE const struct mg_job_series **series =
        (const struct mg_job_series **)mg_alloc((count + 1) * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        series[i] = &launches->series[i];
    qsort((void *)series, count, sizeof(void *), compare_series);
    json_auto_t *kernels = json_array();
    struct mg_sources sources = {0};
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first; end < count && series[end]->label == series[first]->label;)
            end++;
        json_array_append_new(kernels,
                              describe_kernel(launches->timeline, &series[first], end - first, &sources));
    }
    mg_sources_free(&sources);
    return sorted(kernels);
}

static json_t *describe_copies(const struct mg_timeline *timeline)
{
    json_auto_t *rows = json_array();
    for (const struct mg_label *label = timeline->labels; label < timeline->labels + timeline->label_count;
         label++)
        if (label->kind == MG_SLICE_COPY)
            json_array_append_new(
                rows, json_pack("{s:O, s:I}", "name", label->text, "bytes", (json_int_t)label->bytes));
    return sorted(rows);
}

json_t *mg_performance_describe(const struct mg_timeline *timeline)
{
    struct mg_job_launches launches = mg_launches_gather(timeline);
    struct mg_replay replay = launches.count ? mg_replay_run(&launches) : (struct mg_replay){0};
    json_t *warnings = json_copy(timeline->warnings);
    if (launches.is_damaged)
        json_array_append_new(warnings, json_string("some counts are damaged, and are missing"));
    json_t *document = json_pack(
        "{s:i, s:O?, s:o, s:o, s:o, s:o, s:o, s:o}", "version", MG_PERFORMANCE_VERSION, "profile",
        json_object_get(timeline->summary, "profile"), "memory_bytes_per_second",
        launches.count ? json_integer((json_int_t)launches.series->event->chip.memory_bytes_per_second)
                       : json_null(),
        "warnings", warnings, "timeline",
        launches.count ? mg_replay_describe(&replay, timeline) : json_null(), "collectives",
        sorted(replay.collectives), "copies", describe_copies(timeline), "kernels",
        describe_kernels(&launches));
    mg_replay_free(&replay);
    mg_launches_free(&launches);
    return document;
}

bool mg_performance_write(const struct mg_timeline *timeline, const char *path, struct mg_error *error)
{
    json_auto_t *document = mg_performance_describe(timeline);
    FILE *out = mg_path_begin_output(path, error);
    if (!out)
        return false;
    json_dumpf(document, out, JSON_INDENT(1) | MG_JSON_DIGITS);
    fputc('\n', out);
    return mg_path_end_output(out, path, error);
}

static json_t *read_file(const char *path, struct mg_error *error)
{
    struct mg_json_source source = {.origin = path};
    MG_AUTO_FREE char *text = mg_json_read_source(path, LARGEST_DOCUMENT, &source.length, error);
    source.text = text;
    json_auto_t *document = text ? mg_json_parse_source(&source, error) : NULL;
    if (!document)
        return NULL;
    const json_t *kernels = json_object_get(document, "kernels");
    bool is_sound = json_is_array(kernels);
    for (size_t i = 0; i < json_array_size(kernels); i++)
        is_sound &= mg_json_get_text(json_array_get(kernels, i), "name") &&
                    json_is_number(json_object_get(json_array_get(kernels, i), "launches"));
    if (!is_sound)
        mg_error_set(error, "%s has no counters, which `morgana run --counters FILE` writes", path);
    else if (mg_json_get_number(document, "version") != MG_PERFORMANCE_VERSION)
        mg_error_set(error, "%s has version %u, and this morgana reads %d", path,
                     mg_json_get_number(document, "version"), MG_PERFORMANCE_VERSION);
    else
        return json_incref(document);
    return NULL;
}

bool mg_performance_check_counted(const struct mg_timeline *timeline, struct mg_error *error)
{
    return timeline->counting_event_count ||
           mg_error_set(error, "the record has no counters: run with --counters FILE as well as --record");
}

json_t *mg_performance_read(const char *path, struct mg_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return read_file(path, error);
    struct mg_timeline *timeline = mg_timeline_load(MG_WORDS(path), error);
    json_t *document =
        timeline && mg_performance_check_counted(timeline, error) ? mg_performance_describe(timeline) : NULL;
    mg_timeline_free(timeline);
    return document;
}
