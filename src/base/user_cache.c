/* Making and trimming the user's caches. */
#include "base/user_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/path.h"
#include "base/variables.h"

#define UNUSED_SECONDS (30 * 24 * 3600)

static bool is_trusted(const struct stat *status)
{
    return status->st_uid == geteuid() || status->st_uid == 0;
}

/* Whoever can write to a directory above a cache could put another in its place. One that the user's umask
 * left open is closed. */
static bool guard_parent(const char *path, const struct stat *status)
{
    bool is_open = status->st_mode & (S_IWGRP | S_IWOTH) && !(status->st_mode & S_ISVTX);
    return is_trusted(status) && (!is_open || chmod(path, status->st_mode & ~(S_IWGRP | S_IWOTH)) == 0);
}

/* It is too late to close a cache that others could write to, since what it holds may be theirs. */
static bool guard_cache(const char *path, const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH)) &&
           (!(status->st_mode & (S_IRWXG | S_IRWXO)) || chmod(path, S_IRWXU) == 0);
}

/* Looks at each directory of the path after its first `given` characters, from the top down. */
static bool guard(const char *path, size_t given, struct mg_error *error)
{
    for (const char *end = path + given; *end;) {
        end = strchrnul(end + 1, '/');
        MG_AUTO_FREE char *part = mg_text_format("%.*s", (int)(end - path), path);
        struct stat link, status;
        if (lstat(part, &link) != 0 || !is_trusted(&link) || stat(part, &status) != 0 ||
            !(*end ? guard_parent : guard_cache)(part, &status))
            return mg_error_set(error, "%s is not this user's alone: remove it, or set XDG_CACHE_HOME", part);
    }
    return true;
}

char *mg_user_cache_make(const char *name, struct mg_error *error)
{
    const char *cache = mg_variables_get("XDG_CACHE_HOME"), *home = mg_variables_get("HOME");
    bool has_cache = cache && cache[0] == '/';
    if (!has_cache && !home) {
        mg_error_set(error, "neither XDG_CACHE_HOME nor HOME is set");
        return NULL;
    }
    char *path = mg_text_format("%s%s", has_cache ? cache : home, has_cache ? "" : "/.cache");
    size_t given = strlen(path);
    mg_text_append(&path, "/morgana/%s", name);
    if (mg_path_make_directories(path, S_IRWXU, error) && guard(path, given, error))
        return path;
    free(path);
    return NULL;
}

struct entry {
    time_t modified;
    uint64_t bytes;
    char *path;
};

static int newest_first(const void *left, const void *right)
{
    time_t a = ((const struct entry *)left)->modified, b = ((const struct entry *)right)->modified;
    return (a < b) - (a > b);
}

void mg_user_cache_trim(const char *name, uint64_t most_bytes)
{
    MG_AUTO_FREE char *directory = mg_user_cache_make(name, &(struct mg_error){0});
    if (!directory)
        return;
    MG_AUTO_WORDS struct mg_words names = mg_path_list(directory);
    MG_AUTO_FREE struct entry *entries = mg_alloc(names.count * sizeof *entries);
    for (size_t i = 0; i < names.count; i++) {
        char *path = mg_text_format("%s/%s", directory, names.items[i]);
        struct stat status;
        entries[i] = lstat(path, &status) == 0
                         ? (struct entry){status.st_mtime, (uint64_t)status.st_size, path}
                         : (struct entry){time(NULL), 0, path};
    }
    qsort(entries, names.count, sizeof *entries, newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < names.count; i++) {
        total += entries[i].bytes;
        if (total > most_bytes || entries[i].modified < time(NULL) - UNUSED_SECONDS)
            unlink(entries[i].path);
        free(entries[i].path);
    }
}
