/* Keeps the results of the suites in one directory apart, and lists the failures of all in `tests-failed`. */
#include "launch/suite_directory.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "json/json.h"

#define SENTINEL_NAME "tests-failed"
#define LONGEST_NAME 60

/* Its "results" has a member for each label: the suite's "file" and "name", the "job", and any "failures". */
#define INDEX_NAME ".morgana-suites.json"
#define INDEX_VERSION 1

struct index {
    const char *directory;
    char *sentinel;
    int file; /* Locked. */
    json_t *results;
};

char *mg_suite_junit_path(const char *directory, const char *label)
{
    return mg_text_format("%s/junit-%s.xml", directory, label);
}

/* The first is there from the start, and is locked while the suite runs. */
static struct mg_words files_of(const char *directory, const char *label)
{
    struct mg_words files = {0};
    for (char *const *phase = MG_WORDS("build", "test"); *phase; phase++) {
        for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
            MG_AUTO_FREE char *log = mg_suite_log_path(*phase, directory, label, stream);
            mg_words_add(&files, "%s", log);
        }
    }
    MG_AUTO_FREE char *junit = mg_suite_junit_path(directory, label);
    mg_words_add(&files, "%s", junit);
    return files;
}

static bool has_files(const struct index *index, const char *label)
{
    MG_AUTO_WORDS struct mg_words files = files_of(index->directory, label);
    for (size_t i = 0; i < files.count; i++)
        if (mg_path_exists(files.items[i]))
            return true;
    return false;
}

static bool is_running(const struct index *index, const char *label)
{
    MG_AUTO_WORDS struct mg_words files = files_of(index->directory, label);
    int lock = mg_path_lock(files.items[0], LOCK_SH | LOCK_NB);
    if (lock < 0)
        return errno == EWOULDBLOCK;
    close(lock);
    return false;
}

/* Some file systems have no locks, and another user's index may be read-only. A suite runs there all the
 * same. */
static struct index open_index(const char *directory)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" INDEX_NAME, directory);
    struct index index = {.directory = directory,
                          .sentinel = mg_text_format("%s/" SENTINEL_NAME, directory),
                          .file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666),
                          .results = json_object()};
    flock(index.file, LOCK_EX);
    MG_AUTO_FREE char *text = mg_path_read_descriptor(index.file, NULL);
    json_auto_t *document = json_loads(text, 0, NULL);
    bool has_sentinel = mg_path_exists(index.sentinel);
    const char *label;
    json_t *result;
    json_object_foreach (json_object_get(document, "results"), label, result) {
        /* What the user has deleted is forgotten. */
        if (!has_sentinel)
            json_object_del(result, "failures");
        if (!strchr(label, '/') && mg_json_get_text(result, "name") && has_files(&index, label))
            json_object_set(index.results, label, result);
    }
    return index;
}

static bool agree_on(const json_t *one, const json_t *other, const char *key)
{
    return json_equal(json_object_get(one, key), json_object_get(other, key));
}

static bool is_same_suite(const json_t *one, const json_t *other)
{
    return agree_on(one, other, "file") && agree_on(one, other, "name");
}

static bool has_rival(const struct index *index, const json_t *result)
{
    const char *label;
    const json_t *other;
    json_object_foreach (index->results, label, other)
        if (other != result && (!is_same_suite(result, other) || json_object_get(other, "failures")))
            return true;
    return false;
}

static bool write_sentinel(const struct index *index, struct mg_error *error)
{
    MG_AUTO_FREE char *text = NULL;
    const char *label;
    const json_t *result;
    json_object_foreach (index->results, label, result) {
        const char *failures = mg_json_get_text(result, "failures");
        if (failures && has_rival(index, result))
            mg_text_append(&text, "suite %s, in test-%s.out:\n", mg_json_get_text(result, "name"), label);
        if (failures)
            mg_text_append(&text, "%s", failures);
    }
    if (text)
        return mg_path_write(index->sentinel, text, error);
    unlink(index->sentinel);
    return true;
}

/* The index is rewritten in place, since it is also the lock. */
static bool close_index(struct index *index, struct mg_error *error)
{
    bool written = write_sentinel(index, error);
    json_auto_t *document = json_pack("{s:i, s:o}", "version", INDEX_VERSION, "results", index->results);
    if (index->file >= 0) {
        if (ftruncate(index->file, 0) != 0 || lseek(index->file, 0, SEEK_SET) != 0 ||
            json_dumpfd(document, index->file, JSON_INDENT(2)) != 0)
            written = mg_error_set(error, "cannot write %s/" INDEX_NAME ": %m", index->directory);
        close(index->file);
    }
    free(index->sentinel);
    return written;
}

/* Such as "local-unit" for unit.json. */
static char *find_free_label(const struct index *index, const char *job, const json_t *result)
{
    const char *name = mg_json_get_text(result, "name");
    size_t length = strlen(name) - (mg_text_ends_with(name, ".json") ? strlen(".json") : 0);
    MG_AUTO_FREE char *stem = mg_text_format("%s-%.*s", job, (int)mg_min(length, LONGEST_NAME), name);
    for (char *character = stem; *character; character++)
        if (!isalnum((unsigned char)*character) && *character != '-')
            *character = '_';
    char *label = mg_text_format("%s", stem);
    for (unsigned number = 2; has_files(index, label); number++) {
        free(label);
        label = mg_text_format("%s-%u", stem, number);
    }
    return label;
}

/* The logs of another job stay, but its failures are out of date. */
static void supersede_earlier_runs(const struct index *index, const char *job, const json_t *own)
{
    const char *label;
    json_t *result;
    void *next;
    json_object_foreach_safe(index->results, next, label, result)
    {
        if (!is_same_suite(result, own) || is_running(index, label))
            continue;
        json_object_del(result, "failures");
        if (!agree_on(result, own, "job"))
            continue;
        MG_AUTO_WORDS struct mg_words files = files_of(index->directory, label);
        for (size_t i = 0; strcmp(label, job) != 0 && i < files.count; i++)
            unlink(files.items[i]);
        json_object_del(index->results, label);
    }
}

static bool rename_result(const struct index *index, const char *job, json_t *result, struct mg_error *error)
{
    MG_AUTO_FREE char *label = find_free_label(index, job, result);
    MG_AUTO_WORDS struct mg_words from = files_of(index->directory, job);
    MG_AUTO_WORDS struct mg_words to = files_of(index->directory, label);
    for (size_t i = 0; i < from.count; i++)
        if (rename(from.items[i], to.items[i]) != 0 && errno != ENOENT)
            return mg_error_set(error, "cannot rename %s: %m", from.items[i]);
    mg_log("the results of the suite %s are now in %s/*-%s.*", mg_json_get_text(result, "name"),
           index->directory, label);
    json_object_set(index->results, label, result);
    json_object_del(index->results, job);
    return true;
}

static bool take_label(struct mg_suite_claim *claim, const struct index *index, const char *job, json_t *own,
                       struct mg_error *error)
{
    supersede_earlier_runs(index, job, own);
    json_t *holder = json_object_get(index->results, job);
    if (is_running(index, job)) {
        claim->label = find_free_label(index, job, own);
        mg_log("another suite is running there, so the results go to %s/*-%s.*", index->directory,
               claim->label);
    } else if (!holder || rename_result(index, job, holder, error)) {
        claim->label = mg_text_format("%s", job);
    } else {
        return false;
    }
    MG_AUTO_WORDS struct mg_words files = files_of(index->directory, claim->label);
    if ((claim->running = open(files.items[0], O_RDWR | O_CREAT | O_CLOEXEC, 0666)) < 0)
        return mg_error_set(error, "cannot write %s: %m", files.items[0]);
    flock(claim->running, LOCK_EX | LOCK_NB);
    json_object_set(index->results, claim->label, own);
    return true;
}

bool mg_suite_claim(struct mg_suite_claim *claim, const struct mg_suite *suite, const char *path,
                    const char *job, struct mg_error *error)
{
    claim->running = -1;
    if (!mg_path_make_directories(claim->directory, 0777, error))
        return false;
    MG_AUTO_FREE char *real = realpath(path, NULL);
    json_auto_t *own = json_pack("{s:o, s:o, s:s}", "file", mg_json_text(real ? real : path), "name",
                                 mg_json_text(suite->name), "job", job);
    struct index index = open_index(claim->directory);
    bool taken = take_label(claim, &index, job, own, error);
    return close_index(&index, error) && taken;
}

bool mg_suite_publish_failures(const struct mg_suite_claim *claim, const char *list, struct mg_error *error)
{
    struct index index = open_index(claim->directory);
    if (!json_object_get(index.results, claim->label)) /* A step may have cleaned the directory. */
        json_object_set_new(index.results, claim->label, json_pack("{s:s}", "name", claim->label));
    json_object_set_new(json_object_get(index.results, claim->label), "failures", mg_json_text(list));
    return close_index(&index, error);
}

void mg_suite_release(struct mg_suite_claim *claim)
{
    if (claim->running >= 0)
        close(claim->running);
    free(claim->label);
}
