/* Finds profiles by name, among the built-in ones and the user's. */
#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/built_in.h"
#include "profile/load.h"
#include "json/source.h"

#define SUFFIX ".json"
#define MAX_FILE_BYTES 65536

static const struct {
    const char *name, *text;
} built_in[] = {
#include "built_in.inc"
};

const char *mg_profile_built_in_text(const char *name)
{
    const char *of_target = mg_profile_for_target(name);
    for (size_t i = 0; i < MG_COUNT(built_in); i++)
        if (strcasecmp(built_in[i].name, of_target ? of_target : name) == 0)
            return built_in[i].text;
    return NULL;
}

static bool has_suffix(const char *name)
{
    size_t length = strlen(name);
    return length > strlen(SUFFIX) && strcasecmp(name + length - strlen(SUFFIX), SUFFIX) == 0;
}

static bool user_file(const char *name, const char *suffix, char *path)
{
    const char *root = getenv("XDG_CONFIG_HOME");
    const char *below = "";
    if (!root || root[0] != '/') {
        root = getenv("HOME");
        below = "/.config";
    }
    return root &&
           snprintf(path, PATH_MAX, "%s%s/morgana/profiles/%s%s", root, below, name, suffix) < PATH_MAX;
}

bool mg_profile_user_path(const char *name, char *path, struct mg_error *error)
{
    char lower[MG_PROFILE_NAME_SIZE] = "";
    bool valid = isalnum((unsigned char)name[0]) && strlen(name) < sizeof lower && !has_suffix(name);
    for (size_t i = 0; valid && name[i]; i++) {
        lower[i] = (char)tolower((unsigned char)name[i]);
        valid = isalnum((unsigned char)name[i]) || strchr("-_.", name[i]);
    }
    if (!valid)
        return mg_error_set(error,
                            "'%s' cannot name a profile: use up to %zu letters, digits, '-', '_' and '.'",
                            name, sizeof lower - 1);
    if (!user_file(lower, SUFFIX, path))
        return mg_error_set(error, "no directory for profiles: set HOME or XDG_CONFIG_HOME");
    return true;
}

static int is_profile_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && mg_text_ends_with(entry->d_name, SUFFIX) &&
           strlen(entry->d_name) - strlen(SUFFIX) < MG_PROFILE_NAME_SIZE;
}

/* Returns how many files there are. The caller frees each, and the array. */
static size_t scan_user_files(struct dirent ***files)
{
    char directory[PATH_MAX];
    *files = NULL;
    int count = user_file("", "", directory) ? scandir(directory, files, is_profile_file, alphasort) : 0;
    return count > 0 ? (size_t)count : 0;
}

static bool is_file_of(const struct dirent *file, const char *name)
{
    return strlen(file->d_name) == strlen(name) + strlen(SUFFIX) &&
           strncasecmp(file->d_name, name, strlen(name)) == 0;
}

struct mg_profile_entry *mg_profile_list(size_t *count)
{
    struct dirent **files;
    size_t file_count = scan_user_files(&files);
    struct mg_profile_entry *entries = mg_alloc((MG_COUNT(built_in) + file_count) * sizeof *entries);
    struct mg_profile_entry *entry = entries;
    for (size_t i = 0; i < MG_COUNT(built_in); i++) {
        /* A later morgana may bring a profile of a name that the user has taken already. */
        bool hidden = false;
        for (size_t k = 0; k < file_count; k++)
            hidden |= is_file_of(files[k], built_in[i].name);
        if (hidden)
            continue;
        snprintf(entry->name, sizeof entry->name, "%s", built_in[i].name);
        entry++->built_in = true;
    }
    for (size_t i = 0; i < file_count; i++, entry++) {
        memcpy(entry->name, files[i]->d_name, strlen(files[i]->d_name) - strlen(SUFFIX));
        free(files[i]);
    }
    free((void *)files);
    *count = (size_t)(entry - entries);
    return entries;
}

bool mg_profile_read(const char *path, struct mg_profile *profile, struct mg_error *error)
{
    size_t length;
    MG_AUTO_FREE char *text = mg_json_read_source(path, MAX_FILE_BYTES, &length, error);
    return text && mg_profile_parse(text, length, path ? path : "stdin", profile, error);
}

bool mg_profile_is_path(const char *name_or_path)
{
    return strchr(name_or_path, '/') || has_suffix(name_or_path);
}

char *mg_profile_find_file(const char *name_or_path)
{
    if (mg_profile_is_path(name_or_path))
        return mg_text_format("%s", name_or_path);
    size_t count;
    MG_AUTO_FREE struct mg_profile_entry *entries = mg_profile_list(&count);
    char path[PATH_MAX];
    for (size_t i = 0; i < count; i++)
        if (!entries[i].built_in && strcasecmp(entries[i].name, name_or_path) == 0 &&
            user_file(entries[i].name, SUFFIX, path))
            return mg_text_format("%s", path);
    return NULL;
}

bool mg_profile_load(const char *name_or_path, struct mg_profile *profile, struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_profile_find_file(name_or_path);
    if (path)
        return mg_profile_read(path, profile, error);
    const char *text = mg_profile_built_in_text(name_or_path);
    if (text)
        return mg_profile_parse(text, strlen(text), name_or_path, profile, error);

    size_t count;
    MG_AUTO_FREE struct mg_profile_entry *entries = mg_profile_list(&count);
    MG_AUTO_FREE char *choices = NULL;
    for (size_t i = 0; i < count; i++)
        mg_text_append(&choices, "%s%s", i ? ", " : "", entries[i].name);
    return mg_error_set(error, "unknown profile '%s' (choose from %s)", name_or_path, choices);
}
