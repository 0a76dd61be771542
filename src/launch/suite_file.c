/* Reads a suite's file, and turns each step into a command line. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "launch/job.h"
#include "launch/suite.h"
#include "profile/load.h"
#include "json/json.h"
#include "json/source.h"

#define FORMAT_VERSION 1
#define MAX_FILE_BYTES (1 << 20)

/* Settings at the top of the file hold for all steps, or only for the tests, unless a step has its own. */
#define SHARED_KEYS "env", "workdir", "sdk", "profile"
#define TEST_KEYS \
    "ranks", "num_nodes", "gpus_per_node", "nics_per_node", "vram", "launcher", "timeout", "suppressions"

struct reader {
    struct mg_json_source source;
    const char *morgana;
    const json_t *step; /* The one that is being read, as it is written. */
    char *place;        /* Its name in errors. */
    struct mg_error *error;
};

/* Gives the line of the field `key`, in the step or at the top of the file, or else that of the step. */
MG_PRINTF(3) static bool reject(const struct reader *reader, const char *key, const char *format, ...)
{
    char cause[sizeof reader->error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const json_t *suite = reader->source.root;
    bool inherited = key && mg_words_contain(MG_WORDS(SHARED_KEYS, TEST_KEYS), key) &&
                     !json_object_get(reader->step, key) && json_object_get(suite, key);
    bool in_step = reader->step && !inherited;
    return mg_error_set(reader->error, "%s:%u: %s%s", reader->source.origin,
                        mg_json_line_of(&reader->source, in_step ? reader->step : suite, key),
                        in_step ? reader->place : "", cause);
}

static bool check_keys(const struct reader *reader, json_t *object, char *const *known)
{
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (mg_words_contain(known, key))
            continue;
        MG_AUTO_FREE char *choices = NULL;
        for (size_t i = 0; known[i]; i++)
            mg_text_append(&choices, "%s%s", i ? ", " : "", known[i]);
        return reject(reader, key, "unknown field \"%s\" (choose from %s)", key, choices);
    }
    return true;
}

/* These three leave the result alone where the field is missing. */
static bool read_text(const struct reader *reader, const json_t *object, const char *key, const char **text)
{
    if (!json_object_get(object, key))
        return true;
    *text = mg_json_get_text(object, key);
    return (*text && **text) || reject(reader, key, "\"%s\" must be text, and not empty", key);
}

static bool read_range(const struct reader *reader, const json_t *object, const char *key, uint32_t least,
                       uint32_t most, uint32_t *count)
{
    const json_t *value = json_object_get(object, key);
    if (!value)
        return true;
    uint64_t number;
    if (!mg_json_read_whole_number(value, &number) || number < least || number > most)
        return reject(reader, key, "\"%s\" must be a whole number from %u to %u", key, least, most);
    *count = (uint32_t)number;
    return true;
}

static bool read_count(const struct reader *reader, const json_t *object, const char *key, uint32_t most,
                       uint32_t *count)
{
    return read_range(reader, object, key, 1, most, count);
}

static bool read_environment(const struct reader *reader, const json_t *object, struct mg_words *command)
{
    json_t *variables = json_object_get(object, "env"), *value;
    if (variables && !json_is_object(variables))
        return reject(reader, "env", "\"env\" must be an object, such as {\"NAME\": \"value\"}");
    const char *name;
    json_object_foreach (variables, name, value) {
        if (!*name || strchr(name, '='))
            return reject(reader, "env", "\"%s\" cannot name a variable", name);
        if (json_is_string(value))
            mg_words_add(command, "--env=%s=%s", name, json_string_value(value));
        else if (json_is_integer(value))
            mg_words_add(command, "--env=%s=%" JSON_INTEGER_FORMAT, name, json_integer_value(value));
        else
            return reject(reader, "env", "the variable %s must be text or a whole number: put it in quotes",
                          name);
    }
    return true;
}

/* A path in a suite is relative to the suite's file. Release with free. */
static char *resolve(const struct reader *reader, const char *path)
{
    const char *slash = strrchr(reader->source.origin, '/');
    int parent_length = slash && path[0] != '/' ? (int)(slash + 1 - reader->source.origin) : 0;
    return mg_text_format("%.*s%s", parent_length, reader->source.origin, path);
}

static bool add_suppressions(const struct reader *reader, const char *given, struct mg_words *command)
{
    MG_AUTO_FREE char *path = resolve(reader, given);
    __attribute__((cleanup(mg_suppressions_free))) struct mg_suppressions list = {0};
    struct mg_error error;
    mg_words_add(command, "--suppressions=%s", path);
    return mg_suppressions_read(&list, path, &error) || reject(reader, "suppressions", "%s", error.text);
}

static bool add_surroundings(const struct reader *reader, const json_t *step, struct mg_words *command)
{
    const char *directory = NULL, *suppressions = NULL;
    const json_t *sdk = json_object_get(step, "sdk");
    if (sdk && !json_is_boolean(sdk))
        return reject(reader, "sdk", "\"sdk\" must be true or false");
    if (json_is_true(sdk))
        mg_words_add(command, "--sdk");
    if (!read_text(reader, step, "workdir", &directory) ||
        !read_text(reader, step, "suppressions", &suppressions))
        return false;
    if (suppressions && !add_suppressions(reader, suppressions, command))
        return false;
    if (directory) {
        MG_AUTO_FREE char *resolved = resolve(reader, directory);
        mg_words_add(command, "--workdir=%s", resolved);
    }
    struct reader top = *reader;
    top.step = NULL;
    return read_environment(&top, top.source.root, command) && read_environment(reader, step, command);
}

/* Checked here, so that a mistake in the last test does not show only after the build. */
static bool add_device(const struct reader *reader, const json_t *step, struct mg_profile *profile,
                       struct mg_words *command)
{
    const char *given = MG_DEFAULT_PROFILE, *vram = NULL;
    if (!read_text(reader, step, "profile", &given) || !read_text(reader, step, "vram", &vram))
        return false;
    MG_AUTO_FREE char *name =
        mg_profile_is_path(given) ? resolve(reader, given) : mg_text_format("%s", given);
    struct mg_error error;
    if (!mg_profile_load(name, profile, &error))
        return reject(reader, "profile", "%s", error.text);
    if (vram && !mg_profile_set_vram(profile, vram, &error))
        return reject(reader, "vram", "%s", error.text);
    if (!read_count(reader, step, "gpus_per_node", MG_MAX_GPUS, &profile->gpus_per_node) ||
        !read_range(reader, step, "nics_per_node", 0, MG_MAX_NICS, &profile->nics_per_node) ||
        !read_count(reader, step, "num_nodes", MG_MAX_NODES, &profile->nodes))
        return false;
    mg_words_add(command, "--profile=%s", name);
    if (vram)
        mg_words_add(command, "--vram=%s", vram);
    if (profile->gpus_per_node)
        mg_words_add(command, "--gpus-per-node=%u", profile->gpus_per_node);
    if (json_object_get(step, "nics_per_node"))
        mg_words_add(command, "--nics-per-node=%u", profile->nics_per_node);
    return true;
}

/* srun goes in front of morgana, and the other launchers behind it. */
static bool add_launch(const struct reader *reader, const json_t *step, struct mg_words *command)
{
    MG_AUTO_WORDS struct mg_words device = {0};
    struct mg_profile profile = {0};
    if (!add_device(reader, step, &profile, &device))
        return false;
    uint32_t nodes = mg_max(profile.nodes, 1), ranks = nodes;
    const char *launcher = NULL;
    if (!read_count(reader, step, "ranks", MG_MAX_RANKS, &ranks) ||
        !read_text(reader, step, "launcher", &launcher))
        return false;
    if (ranks % nodes)
        return reject(reader, "ranks", "%u ranks cannot be spread evenly over %u nodes", ranks, nodes);
    if (!profile.gpus_per_node && ranks / nodes > MG_MAX_GPUS)
        return reject(reader, "ranks",
                      "a node cannot have a GPU for each of %u ranks: give \"gpus_per_node\"", ranks / nodes);
    if (launcher && strcmp(launcher, "none") == 0)
        launcher = NULL;
    bool through_srun = launcher && strcmp(launcher, "srun") == 0;
    if (launcher && !through_srun &&
        !mg_launch_parse_launcher(launcher, &(enum mg_launcher){0}, reader->error))
        return reject(reader, "launcher", "unknown launcher '%s' (choose from none, mpirun, torchrun, srun)",
                      launcher);

    if (through_srun) {
        mg_words_add_all(command, MG_WORDS("srun", "--kill-on-bad-exit=1", "--cpu-bind=none"));
        mg_words_add(command, "--nodes=%u", nodes);
        mg_words_add(command, "--ntasks=%u", ranks);
    }
    mg_words_add_all(command, MG_WORDS(reader->morgana, "run"));
    mg_words_add_all(command, device.items);
    mg_words_add(command, "--num-nodes=%u", nodes);
    if (!through_srun)
        mg_words_add(command, "--nproc-per-node=%u", ranks / nodes);
    if (launcher && !through_srun)
        mg_words_add(command, "--launcher=%s", launcher);
    return true;
}

/* A shell would pass a line that has only blanks and comments. */
static bool is_blank(const char *line)
{
    while (*(line += strspn(line, " \t\r\n")) == '#')
        line += strcspn(line, "\n");
    return !*line;
}

static bool add_workload(const struct reader *reader, const json_t *workload, struct mg_words *command)
{
    if (json_string_length(workload)) {
        mg_words_add_all(command, MG_WORDS("-c", "--", json_string_value(workload)));
        return true;
    }
    mg_words_add(command, "--");
    size_t i;
    const json_t *word;
    json_array_foreach (workload, i, word) {
        if (!json_is_string(word))
            return reject(reader, "command", "word %zu of \"command\" must be text: put it in quotes", i + 1);
        mg_words_add(command, "%s", json_string_value(word));
    }
    return json_array_size(workload) ||
           reject(reader, "command", "\"command\" must be a line for the shell, or an array of words");
}

static void inherit(json_t *step, const json_t *suite, char *const *keys)
{
    for (; *keys; keys++)
        if (!json_object_get(step, *keys) && strcmp(*keys, "env") != 0) /* The variables of both are set. */
            json_object_set(step, *keys, json_object_get(suite, *keys));
}

static bool read_step(struct reader *reader, json_t *given, bool is_test, size_t number,
                      struct mg_suite_step *step)
{
    json_auto_t *object = json_is_object(given) ? json_copy(given) : json_pack("{s:O}", "command", given);
    const char *name = NULL;
    reader->step = given;
    free(reader->place);
    reader->place = mg_text_format("%s %zu: ", is_test ? "test" : "build step", number);
    if (!check_keys(reader, object, MG_WORDS("name", "command", SHARED_KEYS, TEST_KEYS)) ||
        !read_text(reader, object, "name", &name))
        return false;
    if (!name && is_test)
        return reject(reader, NULL, "a test is an object with a \"name\" and a \"command\"");
    step->name = name ? mg_json_show(json_object_get(object, "name")) : mg_text_format("step %zu", number);

    inherit(object, reader->source.root, is_test ? MG_WORDS(SHARED_KEYS, TEST_KEYS) : MG_WORDS(SHARED_KEYS));
    if (!is_test) /* One process, even if the profile has several nodes. */
        json_object_update_missing_new(object, json_pack("{s:i}", "num_nodes", 1));
    if (!add_launch(reader, object, &step->command) || !add_surroundings(reader, object, &step->command) ||
        !read_count(reader, object, "timeout", INT32_MAX, &step->timeout_seconds))
        return false;
    if (step->timeout_seconds)
        mg_words_add(&step->command, "--timeout=%u", step->timeout_seconds);
    const json_t *workload = json_object_get(object, "command");
    const char *start = json_string_value(json_is_array(workload) ? json_array_get(workload, 0) : workload);
    if (is_test && start && is_blank(start))
        return reject(reader, "command", "\"command\" is blank, so it would test nothing");
    return add_workload(reader, workload, &step->command);
}

static bool read_phase(struct reader *reader, const json_t *list, bool is_test, struct mg_suite_phase *phase)
{
    phase->name = is_test ? "test" : "build";
    phase->count = json_array_size(list);
    phase->steps = mg_alloc((phase->count + 1) * sizeof *phase->steps);
    for (size_t i = 0; i < phase->count; i++) {
        if (!read_step(reader, json_array_get(list, i), is_test, i + 1, &phase->steps[i]))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(phase->steps[earlier].name, phase->steps[i].name) == 0)
                return reject(reader, "name", "the name \"%s\" is used twice", phase->steps[i].name);
    }
    return true;
}

static bool read_suite(struct reader *reader, json_t *document, struct mg_suite *suite)
{
    if (!json_is_object(document))
        return reject(reader, NULL, "a suite is a JSON object");
    uint32_t version = 0;
    if (!read_count(reader, document, "version", FORMAT_VERSION, &version) || version != FORMAT_VERSION)
        return reject(reader, "version", "\"version\" must be %d for this morgana", FORMAT_VERSION);
    const char *name = basename(reader->source.origin);
    if (!check_keys(reader, document,
                    MG_WORDS("version", "name", "build", "tests", SHARED_KEYS, TEST_KEYS)) ||
        !read_text(reader, document, "name", &name))
        return false;
    suite->name = mg_text_format("%s", name);
    const json_t *build = json_object_get(document, "build"), *tests = json_object_get(document, "tests");
    if (build && !json_is_array(build))
        return reject(reader, "build", "\"build\" must be an array of steps");
    if (!json_array_size(tests))
        return reject(reader, "tests", "\"tests\" must be an array of at least one test");
    return read_phase(reader, build, false, &suite->build) && read_phase(reader, tests, true, &suite->test);
}

bool mg_suite_load(const char *path, const char *morgana, struct mg_suite *suite, struct mg_error *error)
{
    *suite = (struct mg_suite){0};
    size_t length;
    MG_AUTO_FREE char *text = mg_json_read_source(path, MAX_FILE_BYTES, &length, error);
    struct reader reader = {.source = {path, text, length, NULL}, .morgana = morgana, .error = error};
    json_auto_t *document = text ? mg_json_parse_source(&reader.source, error) : NULL;
    bool valid = document && read_suite(&reader, document, suite);
    free(reader.place);
    if (!valid)
        mg_suite_free(suite);
    return valid;
}

static void free_phase(struct mg_suite_phase *phase)
{
    for (size_t i = 0; i < phase->count; i++) {
        struct mg_suite_step *step = &phase->steps[i];
        free(step->name);
        mg_words_free(&step->command);
        free(step->reason);
        free(step->output[0]);
        free(step->output[1]);
    }
    free(phase->steps);
}

void mg_suite_free(struct mg_suite *suite)
{
    free(suite->name);
    free_phase(&suite->build);
    free_phase(&suite->test);
}
