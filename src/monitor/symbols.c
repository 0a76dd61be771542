/* Asks llvm-symbolizer, or else binutils' addr2line, for the lines of addresses. */
#include "monitor/symbols.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "monitor/image.h"
#include "json/json.h"

#define SYMBOLIZER_VARIABLE "MORGANA_SYMBOLIZER"
#define PATIENCE_MS 20000

struct answer {
    char *key;
    struct mg_source source;
};

struct mg_symbols {
    struct answer *answers;
    size_t count, capacity;
    char *image_name; /* The last to be opened, since a copy of a library's code takes a while. */
    int image;
    bool lacks_tool, told_of_tool;
    bool lacks_lines, told_of_lines;
};

struct mg_symbols *mg_symbols_create(void)
{
    return mg_alloc(sizeof(struct mg_symbols));
}

static char *find_tool(void)
{
    const char *search_path = getenv("PATH"), *chosen = getenv(SYMBOLIZER_VARIABLE),
               *rocm = getenv("ROCM_PATH");
    if (chosen)
        return *chosen ? mg_path_find_command(chosen, search_path) : NULL;
    MG_AUTO_FREE char *rocms = mg_text_format("%s/llvm/bin/llvm-symbolizer", rocm ? rocm : "/opt/rocm");
    char *tool = mg_path_find_command(rocms, search_path);
    if (!tool)
        tool = mg_path_find_command("llvm-symbolizer", search_path);
    glob_t versions;
    if (!tool && glob("/usr/bin/llvm-symbolizer-*", 0, NULL, &versions) == 0) {
        tool = mg_text_format("%s", versions.gl_pathv[versions.gl_pathc - 1]);
        globfree(&versions);
    }
    return tool ? tool : mg_path_find_command("addr2line", search_path);
}

static char *read_output(int source)
{
    char *text = NULL, piece[4096];
    for (ssize_t length; poll(&(struct pollfd){.fd = source, .events = POLLIN}, 1, PATIENCE_MS) > 0 &&
                         (length = read(source, piece, sizeof piece)) > 0;)
        mg_text_append(&text, "%.*s", (int)length, piece);
    return text;
}

/* Both tools print a function and then its file and line, for each frame. */
static char *run_tool(const char *tool, int image, uint64_t address)
{
    MG_AUTO_WORDS struct mg_words command = {0};
    mg_words_add_all(&command, MG_WORDS(tool, "-f", "-i", "-C", "-e", "/proc/self/fd/0"));
    if (!strstr(basename(tool), "addr2line"))
        mg_words_add(&command, "--output-style=GNU");
    mg_words_add(&command, "0x%" PRIx64, address);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, image, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    /* The workload's environment would preload morgana, and may name servers of debug information. */
    bool started = posix_spawn(&child, tool, &actions, NULL, command.items, (char *[]){NULL}) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    char *output = read_output(ends[0]);
    close(ends[0]);
    if (started) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    return output;
}

static json_t *parse_frames(char *output)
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

static bool is_of_a_header(const json_t *frame)
{
    const char *file = mg_json_get_text(frame, "file");
    return strstr(file, "/include/hip/") || strstr(file, "/include/c++/") || strstr(file, "/lib/clang/") ||
           strstr(file, "/triton/language/");
}

/* The innermost line that is the user's: not one inside atomicAdd or __syncthreads. */
static char *choose_line(const json_t *frames)
{
    const json_t *chosen = NULL, *frame;
    size_t i;
    json_array_foreach (frames, i, frame)
        if (mg_json_get_number(frame, "line") &&
            (!chosen || (is_of_a_header(chosen) && !is_of_a_header(frame))))
            chosen = frame;
    if (!chosen)
        return NULL;
    return mg_text_format("%s:%u", basename(mg_json_get_text(chosen, "file")),
                          mg_json_get_number(chosen, "line"));
}

static struct mg_source look_up(struct mg_symbols *symbols, pid_t pid, const struct mg_code_place *place)
{
    if (!symbols->image_name || strcmp(symbols->image_name, place->image) != 0) {
        if (symbols->image_name && symbols->image >= 0)
            close(symbols->image);
        free(symbols->image_name);
        symbols->image_name = mg_text_format("%s", place->image);
        symbols->image = mg_image_open_with_lines(pid, place->image);
    }
    int image = symbols->image;
    MG_AUTO_FREE char *tool = image >= 0 ? find_tool() : NULL;
    MG_AUTO_FREE char *output = tool ? run_tool(tool, image, place->address) : NULL;
    /* A user of Python would not rebuild a framework to get its lines. */
    symbols->lacks_lines |= image < 0 && !place->python.line && !mg_python_is_installed(place->image);
    symbols->lacks_tool |= image >= 0 && !output;
    json_t *frames = parse_frames(output);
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
