/* Asks a symbolizer about the copies of code objects in a record, and reads source files. */
#include "performance/sources.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "monitor/symbols.h"
#include "json/json.h"

enum {
    LARGEST_FILE = 16 << 20,
    LONGEST_LINE = 400,
};

static void close_image(struct mg_sources *self)
{
    mg_symbolizer_stop(&self->symbolizer);
    if (self->image && self->file >= 0)
        close(self->file);
}

json_t *mg_sources_find(struct mg_sources *self, const struct mg_timeline *timeline,
                        const struct mg_job_series *series, int64_t offset)
{
    uint64_t image = series->event->image;
    if (image && image != self->image) {
        close_image(self);
        MG_AUTO_FREE char *path =
            mg_text_format(MG_COUNTERS_IMAGE_FORMAT, timeline->groups[series->group].directory, image);
        struct stat status = {0};
        self->image = image;
        self->file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        self->ran_at = fstat(self->file, &status) == 0 ? status.st_mtime : 0;
    }
    if (!image || self->file < 0)
        return NULL;
    MG_AUTO_FREE char *answer =
        mg_symbolizer_ask(&self->symbolizer, self->file, series->event->entry_in_image + (uint64_t)offset);
    json_auto_t *frames = mg_symbols_parse_frames(answer);
    const json_t *frame = mg_symbols_choose_frame(frames);
    return frame ? json_pack("{s:O, s:O}", "file", json_object_get(frame, "file"), "line",
                             json_object_get(frame, "line"))
                 : NULL;
}

static json_t *read_lines(const char *path, time_t ran_at)
{
    json_t *lines = json_array();
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE ||
        status.st_mtime > ran_at)
        return lines;
    MG_AUTO_FREE char *text = mg_path_read(path, NULL);
    char *rest = text && mg_text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        line[mg_min(strcspn(line, "\r"), LONGEST_LINE)] = '\0';
        json_array_append_new(lines, mg_json_text(line));
    }
    return lines;
}

json_t *mg_sources_text(struct mg_sources *self, const json_t *place)
{
    const char *path = mg_json_get_text(place, "file");
    if (!self->texts)
        self->texts = json_object();
    if (!json_object_get(self->texts, path))
        json_object_set_new(self->texts, path, read_lines(path, self->ran_at));
    return json_array_get(json_object_get(self->texts, path), mg_json_get_number(place, "line") - 1);
}

void mg_sources_free(struct mg_sources *self)
{
    close_image(self);
    json_decref(self->texts);
}
