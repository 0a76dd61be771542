/* Turns a kernel's counts into sentences. An instruction is only named if it has a good share of the cost. */
#include "performance/advice.h"

#include <string.h>

#include "base/text.h"
#include "performance/launches.h"
#include "json/json.h"

#define LEAST_SHARE 0.1 /* Of a kernel's count, in one source line. */
#define LEAST_WAYS 1.5
#define LEAST_LINE_WASTE 4 /* Bytes of cache lines for each that is asked for. */

enum {
    MOST_OF_A_KIND = 3,
    MANY_LAUNCHES = 16,
};

struct adviser {
    const json_t *kernel;
    const struct mg_chip *chip;
    json_t *advice;
};

/* `row` is an instruction, or NULL. Takes over `text`. */
static void advise(const struct adviser *self, const char *kind, const json_t *row, char *text)
{
    MG_AUTO_FREE char *owned = text;
    const char *file = mg_json_get_text(row, "file");
    json_int_t offset = json_integer_value(json_object_get(row, "offset"));
    MG_AUTO_FREE char *whole =
        file  ? mg_text_format("%s:%u: %s", basename(file), mg_json_get_number(row, "line"), text)
        : row ? mg_text_format("entry %c 0x%llx: %s", offset < 0 ? '-' : '+',
                               offset < 0 ? -(unsigned long long)offset : (unsigned long long)offset, text)
              : mg_text_format("%s", text);
    json_array_append_new(self->advice,
                          json_pack("{s:s, s:o, s:O*, s:O*, s:O*}", "kind", kind, "text", mg_json_text(whole),
                                    "file", json_object_get(row, "file"), "line",
                                    json_object_get(row, "line"), "offset", json_object_get(row, "offset")));
}

/* How much an instruction suffers from one fault. */
typedef double measure(const struct adviser *self, const json_t *row);

/* Finds the worst instruction of each of the worst lines. Code without lines counts as one. */
static size_t find_worst(const struct adviser *self, measure *cost_of, double total,
                         const json_t *worst[MOST_OF_A_KIND])
{
    json_auto_t *lines = json_object();
    json_t *row, *line;
    size_t i, count = 0;
    json_array_foreach (json_object_get(self->kernel, "assembly"), i, row) {
        double cost = cost_of(self, row);
        if (cost <= 0)
            continue;
        const char *file = mg_json_get_text(row, "file");
        MG_AUTO_FREE char *key = mg_text_format("%s:%u", file ? file : "", mg_json_get_number(row, "line"));
        if (!(line = json_object_get(lines, key)))
            json_object_set_new(lines, key, line = json_pack("{s:O}", "row", row));
        if (cost > cost_of(self, json_object_get(line, "row")))
            json_object_set(line, "row", row);
        mg_add_to_field(line, "cost", mg_whole(cost));
    }
    for (; count < MOST_OF_A_KIND; count++) {
        json_t *best = NULL;
        const char *key;
        json_object_foreach (lines, key, line)
            if (mg_field(line, "cost") > mg_field(best, "cost"))
                best = line;
        if (!best || mg_field(best, "cost") < LEAST_SHARE * total)
            break;
        worst[count] = json_object_get(best, "row");
        json_object_del(best, "cost");
    }
    return count;
}

static double ways_of(const json_t *row)
{
    return mg_field(row, "lds_cycles") / (mg_field(row, "lds_cycles") - mg_field(row, "lds_bank_conflicts"));
}

static double conflicts(MG_UNUSED const struct adviser *self, const json_t *row)
{
    return ways_of(row) >= LEAST_WAYS ? mg_field(row, "lds_bank_conflicts") : 0;
}

static void advise_on_banks(const struct adviser *self)
{
    const json_t *rows[MOST_OF_A_KIND];
    for (size_t i = 0, count = find_worst(self, conflicts, mg_field(self->kernel, "lds_cycles"), rows);
         i < count; i++) {
        bool is_atomic = mg_field(rows[i], "lds_bytes_read") && mg_field(rows[i], "lds_bytes_written");
        advise(self, "bank-conflict", rows[i],
               mg_text_format("%.0f-way bank conflict; %s", ways_of(rows[i]),
                              is_atomic ? "combine the lanes' values before the atomic"
                                        : "pad the row, or swizzle the index"));
    }
}

static double lines_of(const json_t *row)
{
    return mg_field(row, "cache_lines_read") + mg_field(row, "cache_lines_written");
}

static double bytes_of(const json_t *row)
{
    return mg_field(row, "bytes_read") + mg_field(row, "bytes_written");
}

static double wasted_lines(const struct adviser *self, const json_t *row)
{
    double line_bytes = mg_isa_features(self->chip->target)->l1_line_bytes;
    bool is_spread = lines_of(row) > LEAST_LINE_WASTE * mg_field(row, "instructions") &&
                     lines_of(row) * line_bytes >= LEAST_LINE_WASTE * bytes_of(row);
    return is_spread ? lines_of(row) : 0;
}

static void advise_on_coalescing(const struct adviser *self)
{
    const json_t *rows[MOST_OF_A_KIND];
    for (size_t i = 0, count = find_worst(self, wasted_lines, lines_of(self->kernel), rows); i < count; i++) {
        bool reads = mg_field(rows[i], "bytes_read"), writes = mg_field(rows[i], "bytes_written");
        double accesses = mg_field(rows[i], "instructions") * (reads + writes);
        advise(self, "uncoalesced", rows[i],
               mg_text_format("a wave's %s touches %.0f cache lines for %.0f bytes; give neighbouring lanes "
                              "neighbouring addresses",
                              !writes ? "load"
                              : reads ? "atomic"
                                      : "store",
                              lines_of(rows[i]) / accesses, bytes_of(rows[i]) / accesses));
    }
}

static double scratch_bytes(MG_UNUSED const struct adviser *self, const json_t *row)
{
    return mg_field(row, "scratch_bytes_read") + mg_field(row, "scratch_bytes_written");
}

/* A load that picks its place shows an array. Without one, all of scratch is spills. */
static double indexed_bytes(MG_UNUSED const struct adviser *self, const json_t *row)
{
    return mg_field(row, "scratch_bytes_read") - mg_field(row, "spill_bytes");
}

static void advise_on_scratch(const struct adviser *self)
{
    const json_t *kernel = self->kernel, *rows[MOST_OF_A_KIND];
    if (scratch_bytes(self, kernel) <= LEAST_SHARE * bytes_of(kernel))
        return;
    if (find_worst(self, indexed_bytes, mg_field(kernel, "scratch_bytes_read"), rows))
        advise(self, "scratch", rows[0],
               mg_text_format("an array that is indexed at run time lives in scratch, %.0f bytes for each "
                              "work-item; index it with constants, or move it to LDS",
                              mg_field(kernel, "scratch_bytes")));
    else if (find_worst(self, scratch_bytes, 0, rows))
        advise(self, "spills", rows[0],
               mg_text_format("registers spill to scratch, %.0f bytes for each work-item; keep fewer values "
                              "alive, or allow more registers with __launch_bounds__",
                              mg_field(kernel, "scratch_bytes")));
}

static double host_bytes(MG_UNUSED const struct adviser *self, const json_t *row)
{
    return mg_field(row, "host_bytes");
}

static double wait_cycles(MG_UNUSED const struct adviser *self, const json_t *row)
{
    return mg_field(row, "wait_cycles");
}

static void advise_on_lanes(const struct adviser *self)
{
    double active = mg_field(self->kernel, "active_lanes"), lanes = mg_field(self->kernel, "wave_size");
    double work_items = mg_field(self->kernel, "workgroup_size");
    if (active <= 0 || active > 0.5)
        return;
    advise(self, "idle-lanes", NULL,
           mg_text_format("%.0f%% of the lanes are active; %s", 100 * active,
                          2 * work_items <= lanes ? "make the workgroup a multiple of the wave's size"
                                                  : "have the lanes of a wave take the same branches"));
}

static void advise_on_bound(const struct adviser *self, const char *bound)
{
    const json_t *kernel = self->kernel, *occupancy = json_object_get(kernel, "occupancy"),
                 *rows[MOST_OF_A_KIND];
    const char *limit = mg_json_get_text(occupancy, "limit");
    double launches = mg_field(kernel, "launches"), groups = mg_field(kernel, "workgroups") / launches;
    if (strcmp(bound, "launch") == 0) {
        if (launches >= MANY_LAUNCHES)
            advise(self, "small-launches", NULL,
                   mg_text_format("most of its time goes to launching it %.0f times; do more in each launch",
                                  launches));
        return;
    }
    advise_on_lanes(self);
    if (strcmp(bound, "host") == 0 && find_worst(self, host_bytes, 0, rows))
        advise(self, "host-memory", rows[0],
               mg_text_format("it accesses host memory; copy the data to the GPU first"));
    if (groups < self->chip->compute_units / 2.0)
        advise(self, "small-grid", NULL,
               mg_text_format("its grid has %.0f workgroup(s) for %u CUs; divide the work further", groups,
                              self->chip->compute_units));
    if (strcmp(bound, "latency") != 0)
        return;
    if (mg_field(kernel, "fill") >= 1 && strcmp(limit, "waves") != 0)
        advise(
            self, "occupancy", NULL,
            mg_text_format(
                "its use of %s leaves room for %g of %u waves on a SIMD, too few to hide latency; use less",
                strcmp(limit, "lds") == 0 ? "LDS" : "registers", mg_field(occupancy, "waves_per_simd"),
                self->chip->waves_per_simd));
    if (find_worst(self, wait_cycles, mg_field(kernel, "wait_cycles"), rows))
        advise(self, "latency", rows[0],
               mg_text_format("waves wait longest here; start more loads before using the first"));
}

json_t *mg_advice_for(const json_t *kernel, const struct mg_chip *chip)
{
    struct adviser adviser = {kernel, chip, json_array()};
    advise_on_banks(&adviser);
    advise_on_coalescing(&adviser);
    advise_on_scratch(&adviser);
    const char *bound = mg_json_get_text(kernel, "bound");
    if (bound)
        advise_on_bound(&adviser, bound);
    return adviser.advice;
}
