/* The directory of the user's live runs. */
#include "launch/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "launch/job.h"
#include "node/shared_files.h"
#include "json/json.h"

#define RUN_PREFIX "run-"

/* A batch job often inherits an XDG_RUNTIME_DIR that its host does not have. */
static char *choose_directory(void)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    struct stat status;
    if (runtime && runtime[0] == '/' && stat(runtime, &status) == 0 && status.st_uid == geteuid())
        return mg_text_format("%s/morgana", runtime);
    return mg_text_format("%s/morgana-%u", access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp", geteuid());
}

bool mg_registry_open(struct mg_registry *registry, struct mg_error *error)
{
    const char *directory = registry->directory = choose_directory();
    registry->lock = -1;
    if (mkdir(directory, S_IRWXU) != 0 && errno != EEXIST)
        return mg_error_set(error, "cannot make the directory %s: %m", directory);
    registry->lock = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fstat(registry->lock, &status) != 0 || status.st_uid != geteuid() ||
        (status.st_mode & (S_IRWXG | S_IRWXO)))
        return mg_error_set(
            error, "%s is not a directory that only you can enter: remove it, or set XDG_RUNTIME_DIR",
            directory);
    return true;
}

void mg_registry_close(struct mg_registry *registry)
{
    if (registry->lock >= 0)
        close(registry->lock);
    free(registry->directory);
}

static struct mg_words run_directories(const struct mg_registry *registry)
{
    MG_AUTO_WORDS struct mg_words names = mg_path_list(registry->directory);
    struct mg_words directories = {0};
    for (size_t i = 0; i < names.count; i++)
        if (mg_text_starts_with(names.items[i], RUN_PREFIX))
            mg_words_add(&directories, "%s/%s", registry->directory, names.items[i]);
    return directories;
}

bool mg_registry_is_abandoned(const char *run_directory)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" MG_REGISTRY_DESCRIPTION, run_directory);
    int lock = mg_path_exists(path) ? mg_path_lock(path, LOCK_EX | LOCK_NB) : -1;
    if (lock < 0)
        return errno == ENOENT;
    close(lock);
    return true;
}

static void remove_run(const char *run_directory)
{
    for (uint32_t node = 0;; node++) {
        MG_AUTO_FREE char *node_directory = mg_registry_node_directory(run_directory, node);
        if (!mg_path_exists(node_directory))
            break;
        mg_shared_files_remove(node_directory);
    }
    struct mg_error error;
    if (!mg_path_remove(run_directory, &error))
        mg_log("%s", error.text);
}

void mg_registry_sweep(const struct mg_registry *registry)
{
    MG_AUTO_WORDS struct mg_words runs = run_directories(registry);
    for (size_t i = 0; i < runs.count; i++)
        if (mg_registry_is_abandoned(runs.items[i]))
            remove_run(runs.items[i]);
}

void mg_registry_lock(const struct mg_registry *registry)
{
    while (flock(registry->lock, LOCK_EX) != 0 && errno == EINTR)
        continue;
    mg_registry_sweep(registry);
}

void mg_registry_unlock(const struct mg_registry *registry)
{
    flock(registry->lock, LOCK_UN);
}

json_t *mg_registry_read(const char *run_directory, struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" MG_REGISTRY_DESCRIPTION, run_directory);
    json_t *description = json_load_file(path, 0, NULL);
    if (mg_json_get_number(description, "version") == MG_DESCRIPTION_VERSION) {
        json_object_set_new(description, "directory", mg_json_text(run_directory));
        return description;
    }
    json_decref(description);
    mg_error_set(error, "the run in %s was started by another version of morgana", run_directory);
    return NULL;
}

json_t *mg_registry_list(const struct mg_registry *registry)
{
    json_t *descriptions = json_array();
    MG_AUTO_WORDS struct mg_words runs = run_directories(registry);
    for (size_t i = 0; i < runs.count; i++) {
        struct mg_error error;
        json_t *description = mg_registry_read(runs.items[i], &error);
        if (description)
            json_array_append_new(descriptions, description);
        else
            mg_log("%s, and is left out", error.text);
    }
    return descriptions;
}

json_t *mg_registry_live_runs(struct mg_error *error)
{
    struct mg_registry registry;
    json_t *runs = NULL;
    if (mg_registry_open(&registry, error)) {
        mg_registry_lock(&registry);
        runs = mg_registry_list(&registry);
    }
    mg_registry_close(&registry);
    return runs;
}

char *mg_registry_run_directory(const struct mg_registry *registry, const char *id)
{
    return mg_text_format("%s/" RUN_PREFIX "%s", registry->directory, id);
}

char *mg_registry_node_directory(const char *run_directory, uint32_t node)
{
    return mg_text_format("%s/node%u", run_directory, node);
}
