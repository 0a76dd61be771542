/* Finds the source lines of addresses, and remembers them. */
#include "monitor/symbols.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "finding/image.h"
#include "monitor/symbolizer.h"
#include "json/json.h"

/* Each holds a copy of its code and a running tool, which can take much memory. */
#define OPEN_IMAGES 4

struct image {
    char *name; /* NULL while the slot is empty. */
    int file;   /* -1 if it has no lines. */
    struct mg_symbolizer symbolizer;
    uint64_t last_use;
};

struct answer {
    char *key;
    struct mg_source source;
};

struct mg_symbols {
    struct answer *answers;
    size_t count, capacity;
    struct image images[OPEN_IMAGES];
    bool lacks_tool, told_of_tool;
    bool lacks_lines, told_of_lines;
};

struct mg_symbols *mg_symbols_create(void)
{
    return mg_alloc(sizeof(struct mg_symbols));
}

void mg_symbols_stop_tools(struct mg_symbols *symbols)
{
    for (size_t i = 0; i < OPEN_IMAGES; i++)
        mg_symbolizer_stop(&symbols->images[i].symbolizer);
}

static struct image *open_image(struct mg_symbols *symbols, pid_t pid, const char *name)
{
    struct image *oldest = symbols->images;
    for (struct image *image = symbols->images; image < symbols->images + OPEN_IMAGES; image++) {
        if (image->name && strcmp(image->name, name) == 0)
            return image;
        if (image->last_use < oldest->last_use)
            oldest = image;
    }
    mg_symbolizer_stop(&oldest->symbolizer);
    if (oldest->name && oldest->file >= 0)
        close(oldest->file);
    free(oldest->name);
    *oldest = (struct image){mg_text_format("%s", name), .file = mg_image_open_with_lines(pid, name)};
    return oldest;
}

json_t *mg_symbols_parse_frames(char *output)
{
    json_t *frames = json_array();
    for (char *function, *file; (function = strsep(&output, "\n")) && (file = strsep(&output, "\n"));) {
        char *colon = strrchr(file, ':');
        if (!colon || mg_text_starts_with(file, "??"))
            continue;
        *colon = '\0';
        long line = strtol(colon + 1, NULL, 10);
        json_array_append_new(frames,
                              json_pack("{s:o, s:o, s:o}", "function",
                                        mg_json_text(strcmp(function, "??") != 0 ? function : NULL), "file",
                                        mg_json_text(file), "line", mg_json_index(line ? line : -1)));
    }
    return frames;
}

static bool is_in_system_header(const json_t *frame)
{
    const char *file = mg_json_get_text(frame, "file");
    return strstr(file, "/include/hip/") || strstr(file, "/include/c++/") || strstr(file, "/lib/clang/") ||
           strstr(file, "/triton/language/");
}

/* The innermost line that is the user's: not one inside atomicAdd or __syncthreads. */
const json_t *mg_symbols_choose_frame(const json_t *frames)
{
    const json_t *chosen = NULL, *frame;
    size_t i;
    json_array_foreach (frames, i, frame)
        if (mg_json_get_number(frame, "line") &&
            (!chosen || (is_in_system_header(chosen) && !is_in_system_header(frame))))
            chosen = frame;
    return chosen;
}

static char *choose_line(const json_t *frames)
{
    const json_t *chosen = mg_symbols_choose_frame(frames);
    if (!chosen)
        return NULL;
    return mg_text_format("%s:%u", basename(mg_json_get_text(chosen, "file")),
                          mg_json_get_number(chosen, "line"));
}

static struct mg_source look_up(struct mg_symbols *symbols, pid_t pid, const struct mg_code_place *place)
{
    struct image *image = open_image(symbols, place->pid ? place->pid : pid, place->image);
    image->last_use = symbols->count + 1;
    bool has_lines = image->file >= 0;
    MG_AUTO_FREE char *output =
        has_lines ? mg_symbolizer_ask(&image->symbolizer, image->file, place->address) : NULL;
    /* A user of Python would not rebuild a framework to get its lines. */
    symbols->lacks_lines |= !has_lines && !place->python.line && !mg_python_is_installed(place->image);
    symbols->lacks_tool |= has_lines && !output;
    json_t *frames = mg_symbols_parse_frames(output);
    struct mg_source source = {choose_line(frames), frames};
    MG_AUTO_FREE char *python = mg_site_python_text(&place->python);
    if (python) {
        mg_text_append(&source.text, "%s%s", source.text ? " from " : "", python);
        json_array_append_new(frames, mg_symbols_describe_python(&place->python));
    }
    return source;
}

json_t *mg_symbols_describe_python(const struct mg_python_place *place)
{
    return place->line ? json_pack("{s:o, s:o, s:i}", "function", mg_json_text(place->function), "file",
                                   mg_json_text(place->file), "line", place->line)
                       : json_null();
}

struct mg_source mg_symbols_find(struct mg_symbols *symbols, pid_t pid, const struct mg_code_place *place)
{
    if (!place->image[0])
        return (struct mg_source){0};
    MG_AUTO_FREE char *key = mg_text_format("%" PRIx64 " %s %u %s", place->address, place->image,
                                            place->python.line, place->python.file);
    for (size_t i = 0; i < symbols->count; i++)
        if (strcmp(symbols->answers[i].key, key) == 0)
            return symbols->answers[i].source;
    symbols->answers =
        mg_alloc_grow(symbols->answers, &symbols->capacity, symbols->count + 1, sizeof(struct answer));
    symbols->answers[symbols->count] =
        (struct answer){mg_text_format("%s", key), look_up(symbols, pid, place)};
    return symbols->answers[symbols->count++].source;
}

const char *mg_symbols_take_hint(struct mg_symbols *symbols)
{
    if (symbols->lacks_tool && !symbols->told_of_tool) {
        symbols->told_of_tool = true;
        return "for source lines, install llvm-symbolizer or addr2line";
    }
    if (symbols->lacks_lines && !symbols->told_of_lines) {
        symbols->told_of_lines = true;
        return "code that is built with -g gets source lines";
    }
    return NULL;
}

json_t *mg_symbols_describe(const struct mg_site *site, struct mg_source source)
{
    bool has_image = site->place.image[0];
    json_t *description =
        json_pack("{s:o, s:o, s:o, s:o, s:o}", "role", mg_json_text(site->role), "source",
                  mg_json_text(source.text), "image", mg_json_text(has_image ? site->place.image : NULL),
                  "image_address", has_image ? mg_json_address(site->place.address) : json_null(), "frames",
                  source.frames ? json_incref(source.frames) : json_array());
    if (site->on_host)
        return description;
    json_object_set_new(description, "rank", mg_json_index(site->rank));
    json_object_set_new(description, "gpu", mg_json_index(site->gpu));
    json_object_set_new(description, "launch", mg_symbols_describe_python(&site->launch));
    json_object_update_new(
        description,
        json_pack("{s:o, s:o, s:o, s:[I, I, I], s:o, s:o}", "kernel", mg_json_text(site->kernel),
                  "entry_offset", site->pc ? json_integer((json_int_t)(site->pc - site->entry)) : json_null(),
                  "instruction", mg_json_text(site->instruction[0] ? site->instruction : NULL), "workgroup",
                  (json_int_t)site->workgroup[0], (json_int_t)site->workgroup[1],
                  (json_int_t)site->workgroup[2], "wave", mg_json_index(site->wave), "lane",
                  mg_json_index(site->lane)));
    return description;
}
