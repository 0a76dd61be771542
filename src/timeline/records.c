/* Prepares a record for events, and reads a job's records into a timeline. */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/path.h"
#include "monitor/ranks.h"
#include "timeline/draft.h"
#include "json/json.h"

#define SETTING_FILE MG_TIMELINE_DIRECTORY "/run.json"
#define FILE_VERSION 1
#define NANOSECONDS 1000000000

/* Hosts share only the time of day, so the start is noted by both clocks. */
char *mg_timeline_prepare(const char *record, const struct mg_profile *profile, uint64_t start_ns,
                          struct mg_error *error)
{
    uint64_t unix_ns = mg_clock_read(CLOCK_REALTIME) - (mg_clock_ns() - start_ns);
    json_auto_t *setting = json_pack(
        "{s:i, s:I, s:I, s:{s:o, s:o, s:I, s:I, s:I}}", "version", FILE_VERSION, "clock_ns",
        (json_int_t)start_ns, "unix_ns", (json_int_t)unix_ns, "device", "product",
        mg_json_text(profile->product), "target", mg_json_text(profile->target), "compute_units",
        (json_int_t)profile->compute_units, "memory_bytes", (json_int_t)mg_profile_device_memory(profile),
        "xgmi_megabytes_per_second", (json_int_t)profile->xgmi_megabytes_per_second);
    MG_AUTO_FREE char *path = mg_text_format("%s/" SETTING_FILE, record);
    char *directory = mg_text_format("%s/" MG_TIMELINE_DIRECTORY, record);
    if (mg_path_make_directories(directory, 0777, error) && mg_json_write(path, setting, error))
        return directory;
    free(directory);
    return NULL;
}

struct record {
    const char *directory;
    json_t *summary, *setting, *findings; /* The last two may be NULL. */
};

/* A file that is not there is no failure, and leaves `document` NULL. */
static bool read_document(const char *directory, const char *name, json_t **document, struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, name);
    MG_AUTO_FREE char *text = mg_path_read(path, NULL);
    if (!text)
        return errno == ENOENT || errno == ENOTDIR || mg_error_set(error, "cannot read %s: %m", path);
    json_error_t problem;
    if (!(*document = json_loads(text, 0, &problem)))
        return mg_error_set(error, "%s:%d: %s", path, problem.line, problem.text);
    uint32_t version = mg_json_get_number(*document, "version");
    return version == FILE_VERSION ||
           mg_error_set(error, "%s has version %u, and this morgana reads %d", path, version, FILE_VERSION);
}

static bool read_record(struct record *record, struct mg_error *error)
{
    if (!read_document(record->directory, "summary.json", &record->summary, error))
        return false;
    if (!mg_json_get_text(record->summary, "outcome") ||
        !json_is_array(json_object_get(record->summary, "ranks")))
        return mg_error_set(error, "%s is not the record of a run, which `morgana run --record DIR` makes",
                            record->directory);
    return read_document(record->directory, SETTING_FILE, &record->setting, error) &&
           read_document(record->directory, "findings.json", &record->findings, error);
}

static uint64_t get_time(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static bool has_outcome(const json_t *summary, const char *outcome)
{
    return strcmp(mg_json_get_text(summary, "outcome"), outcome) == 0;
}

/* A job's outcome is that of the first task that did not pass. */
static void add_summary(struct mg_timeline *self, const struct record *record)
{
    size_t i;
    json_t *rank, *ranks = json_object_get(record->summary, "ranks");
    json_array_foreach (ranks, i, rank)
        json_object_set_new(rank, "record", json_string_nocheck(record->directory));
    self->finished_records += !has_outcome(record->summary, "unfinished");
    if (!self->summary) {
        self->summary = json_incref(record->summary);
        return;
    }
    json_array_extend(json_object_get(self->summary, "ranks"), ranks);
    if (!has_outcome(self->summary, "passed"))
        return;
    for (char *const *key = MG_WORDS("outcome", "exit_status", "reason"); *key; key++)
        json_object_set(self->summary, *key, json_object_get(record->summary, *key));
}

/* One that concerns a single rank goes with the last of its processes to have started by then. */
static uint32_t group_of_finding(const struct mg_timeline *self, const json_t *ranks, uint64_t time)
{
    uint32_t best = MG_JOB_GROUP;
    uint64_t latest = 0;
    for (size_t i = 0; json_array_size(ranks) == 1 && i < self->draft->life_count; i++) {
        const struct mg_slice *life = &self->slices[self->draft->lives[i]];
        uint32_t group = self->tracks[life->track].group;
        if (self->groups[group].rank == json_integer_value(json_array_get(ranks, 0)) && life->start <= time &&
            life->start >= latest) {
            best = group;
            latest = life->start;
        }
    }
    return best;
}

static void add_finding(struct mg_timeline *self, json_t *finding, struct mg_record_clock clock)
{
    const char *kind = mg_json_get_text(finding, "kind");
    if (!kind)
        return;
    json_array_append(self->findings, finding);
    if (!clock.start_ns || !get_time(finding, "clock_ns") ||
        json_is_true(json_object_get(finding, "suppressed")))
        return;
    uint64_t time = mg_draft_time(clock, get_time(finding, "clock_ns"));
    const json_t *ranks = json_object_get(finding, "ranks");
    MG_AUTO_FREE char *who = json_array_size(ranks) ? mg_ranks_text(ranks) : NULL;
    struct mg_slice slice = {
        .start = time,
        .end = time,
        .track = mg_draft_track(self, group_of_finding(self, ranks, time), 1, MG_JOURNAL_HOST, "findings"),
        .label = mg_draft_label(self, MG_SLICE_FINDING, kind),
        .details = json_pack("{s:s*, s:s*, s:I, s:s*}", "check", mg_json_get_text(finding, "check"), "where",
                             who, "count", (json_int_t)mg_json_get_number(finding, "count"), "text",
                             mg_json_get_text(finding, "text")),
    };
    json_object_set_new(finding, "slice", json_integer(mg_draft_add_slice(self, slice)));
}

static void add_events(struct mg_timeline *self, const struct record *record, uint64_t job_start)
{
    struct mg_record_clock clock = {0};
    if (record->setting) {
        clock = (struct mg_record_clock){get_time(record->setting, "clock_ns"),
                                         get_time(record->setting, "unix_ns") - job_start};
        if (!self->device)
            self->device = json_incref(json_object_get(record->setting, "device"));
        MG_AUTO_FREE char *directory = mg_text_format("%s/" MG_TIMELINE_DIRECTORY, record->directory);
        MG_AUTO_WORDS struct mg_words names = mg_path_list(directory);
        for (size_t i = 0; i < names.count; i++) {
            MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, names.items[i]);
            if (mg_text_ends_with(path, MG_JOURNAL_SUFFIX))
                mg_draft_read_journal(self, path, clock);
        }
    } else {
        mg_draft_warn(self, "%s has no events", record->directory);
    }
    double seconds = json_number_value(json_object_get(record->summary, "seconds"));
    if (seconds > 0 && seconds < UINT32_MAX)
        self->end = mg_max(self->end, clock.offset + (uint64_t)(seconds * NANOSECONDS));
    size_t i;
    json_t *finding;
    json_array_foreach (json_object_get(record->findings, "findings"), i, finding)
        add_finding(self, finding, clock);
}

static struct mg_timeline *put_together(const struct record *records, size_t count)
{
    uint64_t job_start = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (records[i].setting)
            job_start = mg_min(job_start, get_time(records[i].setting, "unix_ns"));
    struct mg_timeline *self = mg_draft_create();
    for (size_t i = 0; i < count; i++) {
        add_summary(self, &records[i]);
        add_events(self, &records[i], job_start);
    }
    size_t ranks = json_array_size(json_object_get(self->summary, "ranks"));
    uint32_t world_size = mg_json_get_number(self->summary, "world_size");
    if (ranks != world_size)
        mg_draft_warn(self, "the job has %u rank(s), and these records have %zu", world_size, ranks);
    mg_draft_join_calls(self);
    mg_draft_lay_out(self);
    return self;
}

struct mg_timeline *mg_timeline_load(char *const *directories, struct mg_error *error)
{
    MG_AUTO_FREE struct record *records = NULL;
    size_t count = 0, capacity = 0;
    bool readable = *directories || mg_error_set(error, "there is no record to read");
    for (; readable && *directories; directories++) {
        struct record *record = MG_PUSH(records, count, capacity);
        record->directory = *directories;
        readable = read_record(record, error);
    }
    struct mg_timeline *timeline = readable ? put_together(records, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        json_decref(records[i].summary);
        json_decref(records[i].setting);
        json_decref(records[i].findings);
    }
    return timeline;
}
