/* Writes a timeline in the Trace Event Format: a group is a process there, and a track is a thread. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "timeline/timeline.h"
#include "json/json.h"

#define TRACE_VERSION 1

struct writer {
    const struct mg_timeline *timeline;
    FILE *out;
    uint32_t *pids, *tids; /* Viewers sort by them, and no thread may have a process's. */
    char **names;          /* The labels, as JSON. */
    bool has_events;
};

/* The format counts microseconds. */
static void write_time(struct writer *self, const char *key, uint64_t nanoseconds)
{
    fprintf(self->out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, nanoseconds / 1000, nanoseconds % 1000);
}

static void begin_event(struct writer *self, char phase, uint32_t group)
{
    fprintf(self->out, "%s\n{\"ph\":\"%c\",\"pid\":%u", self->has_events ? "," : "", phase,
            self->pids[group]);
    self->has_events = true;
}

static void begin_on_track(struct writer *self, char phase, uint32_t track)
{
    begin_event(self, phase, self->timeline->tracks[track].group);
    fprintf(self->out, ",\"tid\":%u", self->tids[track]);
}

static void write_value(struct writer *self, json_t *value)
{
    MG_AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | MG_JSON_DIGITS);
    fputs(text ? text : "{}", self->out);
    json_decref(value);
}

static void write_names(struct writer *self)
{
    const struct mg_timeline *timeline = self->timeline;
    for (uint32_t place = 0; place < timeline->group_count; place++) {
        uint32_t group = timeline->group_order[place];
        self->pids[group] = place + 1;
        begin_event(self, 'M', group);
        fprintf(self->out, ",\"name\":\"process_name\",\"args\":{\"name\":\"%s%s\"}}",
                timeline->groups[group].name,
                timeline->groups[group].kind == MG_GROUP_JOB ? " (times are the emulator's)" : "");
        begin_event(self, 'M', group);
        fprintf(self->out, ",\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%u}}", place);
    }
    for (uint32_t place = 0; place < timeline->track_count; place++) {
        uint32_t track = timeline->track_order[place];
        self->tids[track] = timeline->group_count + place + 1;
        begin_on_track(self, 'M', track);
        fprintf(self->out, ",\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}}",
                timeline->tracks[track].name);
        begin_on_track(self, 'M', track);
        fprintf(self->out, ",\"name\":\"thread_sort_index\",\"args\":{\"sort_index\":%u}}", place);
    }
}

static void write_slice(struct writer *self, const struct mg_slice *slice)
{
    enum mg_slice_kind kind = self->timeline->labels[slice->label].kind;
    begin_on_track(self, kind == MG_SLICE_FINDING ? 'i' : 'X', slice->track);
    write_time(self, "ts", slice->start);
    if (kind == MG_SLICE_FINDING)
        fputs(",\"s\":\"t\"", self->out);
    else
        write_time(self, "dur", slice->end - slice->start);
    fprintf(self->out, ",\"cat\":\"%s\",\"name\":%s,\"args\":", mg_timeline_kind_name(kind),
            self->names[slice->label]);
    write_value(self, mg_timeline_describe(slice));
    fputc('}', self->out);
}

/* An end of a flow belongs to the slice around it, so it lies just inside. */
static void write_arrow(struct writer *self, const struct mg_arrow *arrow, size_t id)
{
    for (unsigned is_head = 0; is_head < 2; is_head++) {
        const struct mg_slice *slice = &self->timeline->slices[is_head ? arrow->to : arrow->from];
        begin_on_track(self, is_head ? 'f' : 's', slice->track);
        write_time(self, "ts", slice->start + 1);
        fprintf(self->out, ",\"cat\":\"flow\",\"name\":\"%s\",\"id\":%zu%s}", arrow->name, id,
                is_head ? ",\"bp\":\"e\"" : "");
    }
}

static void write_gauge(struct writer *self, const struct mg_gauge *gauge)
{
    MG_AUTO_FREE char *name = gauge->gpu == MG_JOURNAL_HOST ? mg_text_format("host memory")
                                                            : mg_text_format("GPU %d memory", gauge->gpu);
    for (size_t i = 0; i < gauge->reading_count; i++) {
        begin_event(self, 'C', gauge->group);
        write_time(self, "ts", gauge->readings[i].time);
        fprintf(self->out, ",\"name\":\"%s\",\"args\":{\"bytes\":%" PRId64 "}}", name,
                gauge->readings[i].bytes);
    }
}

static json_t *describe_job(const struct mg_timeline *timeline)
{
    json_t *job = json_pack("{s:i, s:s, s:O}", "version", TRACE_VERSION, "note", MG_TIMELINE_CAVEAT,
                            "warnings", timeline->warnings);
    for (char *const *key = MG_WORDS("run_id", "command", "profile", "num_nodes", "gpus_per_node",
                                     "world_size", "outcome", "exit_status", "reason");
         *key; key++)
        json_object_set(job, *key, json_object_get(timeline->summary, *key));
    return job;
}

bool mg_timeline_write_trace(const struct mg_timeline *timeline, const char *path, struct mg_error *error)
{
    FILE *out = mg_path_begin_output(path, error);
    if (!out)
        return false;
    MG_AUTO_WORDS struct mg_words names = {0};
    for (size_t i = 0; i < timeline->label_count; i++) {
        MG_AUTO_FREE char *name = json_dumps(timeline->labels[i].text, JSON_ENCODE_ANY);
        mg_words_add(&names, "%s", name);
    }
    MG_AUTO_FREE uint32_t *ids = mg_alloc((timeline->group_count + timeline->track_count) * sizeof *ids);
    struct writer writer = {timeline, out, ids, ids + timeline->group_count, .names = names.items};

    fputs("{\"traceEvents\":[", out);
    write_names(&writer);
    for (size_t i = 0; i < timeline->slice_count; i++)
        write_slice(&writer, &timeline->slices[timeline->slice_order[i]]);
    for (size_t i = 0; i < timeline->arrow_count; i++)
        write_arrow(&writer, &timeline->arrows[i], i + 1);
    for (size_t i = 0; i < timeline->gauge_count; i++)
        write_gauge(&writer, &timeline->gauges[i]);
    fputs("\n],\n\"displayTimeUnit\":\"ns\",\n\"metadata\":", out);
    write_value(&writer, describe_job(timeline));
    fputs("}\n", out);
    return mg_path_end_output(out, path, error);
}
