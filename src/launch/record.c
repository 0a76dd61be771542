/* Writes the record of a run. */
#include "launch/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "gpu/gpu.h"
#include "sdk/packages.h"
#include "json/json.h"

#define LOG_HEAD_BYTES 65536 /* RCCL gives its version in its first lines. */

static char *format_time(const char *format, time_t when)
{
    char text[32];
    strftime(text, sizeof text, format, gmtime(&when));
    return mg_text_format("%s", text);
}

json_t *mg_record_time(time_t when)
{
    MG_AUTO_FREE char *text = format_time("%Y-%m-%dT%H:%M:%SZ", when);
    return json_string(text);
}

static json_t *describe_setting(const struct mg_job *job, const char *root, time_t now)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    MG_AUTO_FREE char *rocm = mg_sdk_rocm_version(root);
    MG_AUTO_FREE char *rccl = mg_sdk_rccl_version(root);
    uint32_t seed;
    bool has_seed = mg_text_to_number(mg_launch_variable(job, MG_SCHEDULE_SEED_VARIABLE), &seed);
    return json_pack("{s:o, s:o, s:b, s:s, s:s?, s:s?, s:b, s:o}", "started", mg_record_time(now), "host",
                     mg_json_text(host), "sdk", job->sdk_directory != NULL, "morgana_version", MG_VERSION,
                     "rocm_version", rocm, "rccl_version", rccl, "weak_memory",
                     mg_launch_has_weak_memory(job), "schedule_seed",
                     has_seed ? json_integer(seed) : json_null());
}

/* mkdir is the claim, so two runs never get the same directory. */
static bool claim_directory(const struct mg_job *job, time_t now, char *path, struct mg_error *error)
{
    MG_AUTO_FREE char *parent = realpath(job->record_directory, NULL);
    MG_AUTO_FREE char *name =
        job->run_id ? mg_text_format("%s", job->run_id) : format_time("%Y%m%dT%H%M%SZ", now);
    if (job->task)
        mg_text_append(&name, "-task%u", job->task->rank);
    for (unsigned attempt = 1; parent; attempt++) {
        MG_AUTO_FREE char *candidate = mg_text_format("%s/%s", parent, name);
        if (attempt > 1)
            mg_text_append(&candidate, "-%u", attempt);
        if (mkdir(candidate, 0777) == 0) {
            snprintf(path, PATH_MAX, "%s", candidate);
            return true;
        }
        if (errno != EEXIST)
            break;
        if (job->run_id)
            return mg_error_set(error, "%s holds an earlier run: choose another --run-id", candidate);
    }
    return mg_error_set(error, "cannot make a record in %s: %m", job->record_directory);
}

bool mg_record_create(struct mg_record *record, const struct mg_job *job, const char *root,
                      struct mg_outcome *outcome, struct mg_error *error)
{
    time_t now = time(NULL);
    if (!mg_path_make_directories(job->record_directory, 0777, error) ||
        !claim_directory(job, now, outcome->record, error))
        return false;
    *record = (struct mg_record){outcome->record, describe_setting(job, root, now)};
    MG_AUTO_FREE char *raw = mg_text_format("%s/raw", record->directory);
    MG_AUTO_FREE char *artifacts = mg_text_format("%s/artifacts", record->directory);
    return mg_path_make_directories(raw, 0777, error) && mg_path_make_directories(artifacts, 0777, error) &&
           mg_record_update(record, job, outcome, error);
}

int mg_record_open_output(const struct mg_record *record, const struct mg_rank *rank, int stream,
                          struct mg_error *error)
{
    MG_AUTO_FREE char *name = rank ? mg_text_format("rank-%u", rank->rank) : mg_text_format("launcher");
    MG_AUTO_FREE char *path =
        mg_text_format("%s/raw/%s.%s", record->directory, name, stream == STDERR_FILENO ? "err" : "out");
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        mg_error_set(error, "cannot write %s: %m", path);
    return file;
}

static bool take_version(json_t *setting, const char *key, const char *log, const char *label)
{
    const char *version = strstr(log, label);
    if (!version)
        return false;
    version += strlen(label);
    version += strspn(version, " :");
    size_t length = strspn(version, "0123456789.");
    return length && json_object_set_new(setting, key, json_stringn(version, length)) == 0;
}

/* A program may bring its own ROCm, and then only RCCL's log knows what ran. */
static void read_versions_from_logs(struct mg_record *record)
{
    MG_AUTO_FREE char *raw = mg_text_format("%s/raw", record->directory);
    MG_AUTO_WORDS struct mg_words names = mg_path_list(raw);
    for (size_t i = 0; i < names.count; i++) {
        MG_AUTO_FREE char *path = mg_text_format("%s/%s", raw, names.items[i]);
        FILE *file = strstr(names.items[i], ".rccl-") ? fopen(path, "re") : NULL;
        if (!file)
            continue;
        char log[LOG_HEAD_BYTES];
        log[fread(log, 1, sizeof log - 1, file)] = '\0';
        fclose(file);
        if (!json_is_true(json_object_get(record->setting, "sdk")))
            take_version(record->setting, "rocm_version", log, "ROCm version");
        if (take_version(record->setting, "rccl_version", log, "RCCL version"))
            return;
    }
}

/* In a cell of a Markdown table, a value must stay text. */
static void append_cell(char **page, const json_t *value)
{
    MG_AUTO_FREE char *text = mg_json_show(value);
    mg_text_append(page, " ");
    for (const char *rest = text; *rest;) {
        int plain = (int)strcspn(rest, "\\`*_[]<>|&~$");
        mg_text_append(page, "%.*s%s%.1s", plain, rest, rest[plain] ? "\\" : "", rest + plain);
        rest += plain + (rest[plain] != '\0');
    }
    mg_text_append(page, " |");
}

static char *format_manifest(const json_t *summary)
{
    char *manifest = NULL;
    for (char *const *key = MG_WORDS("version", "run_id", "started", "host", "command", "launcher", "profile",
                                     "num_nodes", "gpus_per_node", "world_size", "sdk", "morgana_version",
                                     "rocm_version", "rccl_version");
         *key; key++) {
        MG_AUTO_FREE char *value = mg_json_show(json_object_get(summary, *key));
        mg_text_append(&manifest, "%s=%s\n", *key, value);
    }
    return manifest;
}

static char *format_page(const json_t *summary)
{
    static const char *const rows[][2] = {
        {"Run", "run_id"},
        {"Exit status", "exit_status"},
        {"Reason", "reason"},
        {"Command", "command"},
        {"Launcher", "launcher"},
        {"Profile", "profile"},
        {"Nodes", "num_nodes"},
        {"GPUs per node", "gpus_per_node"},
        {"Ranks", "world_size"},
        {"Started", "started"},
        {"Seconds", "seconds"},
        {"ROCm", "rocm_version"},
        {"RCCL", "rccl_version"},
        {"Weak memory", "weak_memory"},
        {"Schedule seed", "schedule_seed"},
        {"Findings", "findings"},
    };
    char *page =
        mg_text_format("# Outcome: %s\n\n| | |\n| --- | --- |\n", mg_json_get_text(summary, "outcome"));
    for (size_t i = 0; i < MG_COUNT(rows); i++) {
        const json_t *value = json_object_get(summary, rows[i][1]);
        if (json_is_null(value) || json_is_false(value))
            continue;
        mg_text_append(&page, "| %s |", rows[i][0]);
        append_cell(&page, value);
        mg_text_append(&page, "\n");
    }
    mg_text_append(&page, "\n| Rank | Node | Exit status | Signal |\n| --- | --- | --- | --- |\n");
    const json_t *ranks = json_object_get(summary, "ranks");
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        mg_text_append(&page, "|");
        for (char *const *key = MG_WORDS("rank", "node", "exit_status", "signal"); *key; key++)
            append_cell(&page, json_object_get(json_array_get(ranks, i), *key));
        mg_text_append(&page, "\n");
    }
    return page;
}

/* Indented, so that it stays text. */
static void append_findings(char **page, const char *directory)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" MG_RECORD_FINDINGS, directory);
    json_auto_t *document = json_load_file(path, 0, NULL);
    size_t i;
    const json_t *finding;
    json_array_foreach (json_object_get(document, "findings"), i, finding) {
        MG_AUTO_FREE char *kind = mg_json_show(json_object_get(finding, "kind"));
        MG_AUTO_FREE char *text = mg_text_format("%s", mg_json_get_text(finding, "text"));
        mg_text_append(page, "\n## %s%s\n\n", kind,
                       json_is_true(json_object_get(finding, "suppressed")) ? " (suppressed)" : "");
        for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));)
            mg_text_append(page, "    %s\n", line);
    }
}

bool mg_record_update(struct mg_record *record, const struct mg_job *job, const struct mg_outcome *outcome,
                      struct mg_error *error)
{
    read_versions_from_logs(record);
    json_t *summary = mg_launch_describe(job, outcome);
    json_object_update(summary, record->setting);

    MG_AUTO_FREE char *manifest = format_manifest(summary);
    MG_AUTO_FREE char *page = format_page(summary);
    append_findings(&page, record->directory);
    MG_AUTO_FREE char *manifest_path = mg_text_format("%s/manifest.txt", record->directory);
    MG_AUTO_FREE char *page_path = mg_text_format("%s/summary.md", record->directory);
    MG_AUTO_FREE char *summary_path = mg_text_format("%s/summary.json", record->directory);
    bool written = mg_path_write(manifest_path, manifest, error) && mg_path_write(page_path, page, error) &&
                   mg_json_write(summary_path, summary, error);
    json_decref(summary);
    return written;
}
