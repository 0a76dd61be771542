/* Compares the counters of two runs, kernel by kernel. */
#include <string.h>

#include "performance/launches.h"
#include "performance/performance.h"
#include "json/json.h"

#define ALL_KERNELS "(all kernels)"

/* More of each is worse. */
static const char *const costs[] = {
    "launches",
    "instructions",
    "flops",
    "bytes_read",
    "bytes_written",
    "cache_lines_read",
    "cache_lines_written",
    "lds_bank_conflicts",
    "scratch_bytes_read",
    "scratch_bytes_written",
    "peer_bytes",
    "host_bytes",
    "predicted_ns",
};

/* A kernel that polls runs for as long as the others take, so its counts do not repeat. */
static bool waits(const json_t *kernel)
{
    return json_is_true(json_object_get(kernel, "waits_for_others"));
}

static json_t *by_name(const json_t *document)
{
    json_t *kernels = json_object(), *kernel;
    size_t i;
    json_array_foreach (json_object_get(document, "kernels"), i, kernel)
        json_object_set(kernels, mg_json_get_text(kernel, "name"), kernel);
    return kernels;
}

/* The sums catch work that has moved to a kernel of another name. */
static json_t *sum_up(json_t *kernels, const json_t *others)
{
    json_t *sums = json_object(), *kernel;
    const char *name;
    json_object_foreach (kernels, name, kernel)
        for (size_t i = 0; i < MG_COUNT(costs) && !waits(kernel) && !waits(json_object_get(others, name));
             i++)
            mg_add_to_field(sums, costs[i], mg_whole(mg_field(kernel, costs[i])));
    json_object_del(sums, "predicted_ns"); /* Not all kernels have one. */
    return sums;
}

static void add_change(json_t *changes, const char *name, const char *field, double old, double new,
                       bool is_worse)
{
    json_array_append_new(changes, json_pack("{s:s, s:s, s:I, s:I, s:b}", "kernel", name, "field", field,
                                             "old", (json_int_t)mg_whole(old), "new",
                                             (json_int_t)mg_whole(new), "regression", is_worse));
}

static void compare_kernel(json_t *changes, const char *name, const json_t *old, const json_t *new,
                           double tolerance)
{
    for (size_t i = 0; i < (waits(old) || waits(new) ? 1 : MG_COUNT(costs)); i++) {
        double before = mg_field(old, costs[i]), after = mg_field(new, costs[i]);
        if (json_is_number(json_object_get(old, costs[i])) &&
            json_is_number(json_object_get(new, costs[i])) && before != after)
            add_change(changes, name, costs[i], before, after, after > before * (1 + tolerance));
    }
}

json_t *mg_performance_compare(const json_t *old, const json_t *new, double tolerance, struct mg_error *error)
{
    const char *old_profile = mg_json_get_text(old, "profile"),
               *new_profile = mg_json_get_text(new, "profile");
    if (old_profile && new_profile && strcmp(old_profile, new_profile) != 0) {
        mg_error_set(error, "the counters are of two profiles, %s and %s", old_profile, new_profile);
        return NULL;
    }
    json_auto_t *before = by_name(old), *after = by_name(new);
    if (json_object_size(before) && !json_object_size(after)) {
        mg_error_set(error, "the new run has no kernels");
        return NULL;
    }
    json_t *changes = json_array(), *kernel;
    const char *name;
    json_object_foreach (after, name, kernel) {
        if (json_object_get(before, name))
            compare_kernel(changes, name, json_object_get(before, name), kernel, tolerance);
        else
            add_change(changes, name, "launches", 0, mg_field(kernel, "launches"), false);
    }
    json_object_foreach (before, name, kernel)
        if (!json_object_get(after, name))
            add_change(changes, name, "launches", mg_field(kernel, "launches"), 0, false);
    json_auto_t *old_sums = sum_up(before, after), *new_sums = sum_up(after, before);
    compare_kernel(changes, ALL_KERNELS, old_sums, new_sums, tolerance);
    return changes;
}
