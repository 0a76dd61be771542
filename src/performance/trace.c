/* Writes a replayed job as a trace. */
#include "base/path.h"
#include "performance/performance.h"
#include "performance/replay.h"
#include "json/json.h"

static void write_event(FILE *out, bool *is_first, json_t *event)
{
    fputs(*is_first ? "\n" : ",\n", out);
    json_dumpf(event, out, JSON_COMPACT | MG_JSON_DIGITS);
    json_decref(event);
    *is_first = false;
}

static json_t *name_event(const char *kind, uint32_t process, uint32_t thread, const char *name)
{
    return json_pack("{s:s, s:s, s:i, s:i, s:{s:o}}", "ph", "M", "name", kind, "pid", process + 1, "tid",
                     thread + 1, "args", "name", mg_json_text(name));
}

static void write_slices(FILE *out, const struct mg_timeline *timeline, const struct mg_replay *replay)
{
    bool is_first = true;
    uint32_t named_track = UINT32_MAX;
    for (size_t i = 0; i < timeline->slice_count; i++) {
        const struct mg_slice *slice = &timeline->slices[timeline->slice_order[i]];
        const struct mg_replayed *replayed = &replay->slices[timeline->slice_order[i]];
        const struct mg_track *track = &timeline->tracks[slice->track];
        if (!replayed->is_shown)
            continue;
        if (slice->track != named_track) {
            write_event(
                out, &is_first,
                name_event("process_name", track->group, slice->track, timeline->groups[track->group].name));
            write_event(out, &is_first, name_event("thread_name", track->group, slice->track, track->name));
            named_track = slice->track;
        }
        const struct mg_label *label = &timeline->labels[slice->label];
        int64_t start = mg_whole(replayed->start), end = mg_whole(replayed->end);
        write_event(
            out, &is_first,
            json_pack("{s:s, s:O, s:s, s:i, s:i, s:f, s:f, s:{s:b}}", "ph", "X", "name", label->text, "cat",
                      replayed->is_communication ? "collective" : mg_timeline_kind_name(label->kind), "pid",
                      track->group + 1, "tid", slice->track + 1, "ts", (double)start / 1e3, "dur",
                      (double)(end - start) / 1e3, "args", "predicted", replayed->is_predicted));
    }
}

bool mg_performance_write_trace(const struct mg_timeline *timeline, const char *path, struct mg_error *error)
{
    FILE *out = mg_performance_check_counted(timeline, error) ? mg_path_begin_output(path, error) : NULL;
    if (!out)
        return false;
    struct mg_job_launches launches = mg_launches_gather(timeline);
    fputs("{\"traceEvents\":[", out);
    if (launches.count) {
        struct mg_replay replay = mg_replay_run(&launches);
        write_slices(out, timeline, &replay);
        mg_replay_free(&replay);
    }
    fputs("\n],\n\"displayTimeUnit\":\"ns\"}\n", out);
    mg_launches_free(&launches);
    return mg_path_end_output(out, path, error);
}
