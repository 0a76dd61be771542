/* An emulated GPU for a whole shell: a node without a daemon, kept in the cache, and the variables for it. */
#include "launch/activation.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/path.h"
#include "base/user_cache.h"
#include "driver/sysfs.h"
#include "launch/environment.h"
#include "launch/installation.h"

#define SET_PREFIX "_MORGANA_SET_"     /* The value that morgana gave to a variable. */
#define OLD_PREFIX "_MORGANA_OLD_"     /* The one that it had before. */
#define ADDED_PREFIX "_MORGANA_ADDED_" /* The entry that morgana added to a list. */

static void note(const char *prefix, const char *name, const char *value)
{
    MG_AUTO_FREE char *variable = mg_text_format("%s%s", prefix, name);
    if (value)
        setenv(variable, value, 1);
}

static void set(const char *name, const char *value)
{
    note(OLD_PREFIX, name, getenv(name));
    note(SET_PREFIX, name, value);
    setenv(name, value, 1);
}

static void set_default(const char *name, const char *value)
{
    if (!getenv(name))
        set(name, value);
}

/* A list that is separated by colons, less one entry. Release with free. */
static char *list_without(const char *name, const char *entry)
{
    MG_AUTO_FREE char *list = mg_text_format(":%s:", getenv(name) ? getenv(name) : "");
    MG_AUTO_FREE char *enclosed = mg_text_format(":%s:", entry);
    char *found = strstr(list, enclosed);
    if (found)
        memmove(found, found + strlen(entry) + 1, strlen(found + strlen(entry)));
    return mg_text_format("%.*s", (int)mg_max(strlen(list), 2) - 2, list + 1);
}

static void add_to_list(const char *name, const char *entry, bool in_front)
{
    const char *list = getenv(name) ? getenv(name) : "";
    MG_AUTO_FREE char *longer =
        mg_text_format("%s%s%s", in_front ? entry : list, *list ? ":" : "", in_front ? list : entry);
    note(ADDED_PREFIX, name, entry);
    setenv(name, longer, 1);
}

static void restore(const char *name, const char *value)
{
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

void mg_activation_undo(void)
{
    MG_AUTO_WORDS struct mg_words variables = {0};
    mg_words_add_all(&variables, environ);
    for (size_t i = 0; i < variables.count; i++) {
        char *value = variables.items[i];
        const char *variable = strsep(&value, "=");
        if (value && mg_text_starts_with(variable, ADDED_PREFIX)) {
            MG_AUTO_FREE char *list = list_without(variable + strlen(ADDED_PREFIX), value);
            restore(variable + strlen(ADDED_PREFIX), *list ? list : NULL);
            unsetenv(variable);
        } else if (value && mg_text_starts_with(variable, SET_PREFIX)) {
            const char *name = variable + strlen(SET_PREFIX);
            MG_AUTO_FREE char *old_variable = mg_text_format(OLD_PREFIX "%s", name);
            if (getenv(name) && strcmp(getenv(name), value) == 0)
                restore(name, getenv(old_variable));
            unsetenv(old_variable);
            unsetenv(variable);
        }
    }
}

static char *as_venv(const char *directory)
{
    MG_AUTO_FREE char *python = mg_text_format("%s/bin/python3", directory);
    struct stat status;
    return lstat(python, &status) == 0 ? realpath(directory, NULL) : NULL;
}

bool mg_activation_find_venv(const char *given, char **venv, struct mg_error *error)
{
    if (given)
        return (*venv = as_venv(given)) ||
               mg_error_set(error, "'%s' is not a virtual environment: it has no bin/python3", given);
    const char *active = getenv("VIRTUAL_ENV");
    *venv = active && *active ? as_venv(active) : NULL;
    MG_AUTO_WORDS struct mg_words names = mg_path_list(".");
    for (size_t i = 0; i < names.count && !*venv; i++)
        if (mg_text_starts_with(names.items[i], ".venv"))
            *venv = as_venv(names.items[i]);
    return true;
}

/* Shells may be using a node, so one that differs in anything, even in the morgana that wrote it, gets
 * another directory. */
static char *make_home(const struct mg_node_config *node, const char *library, struct mg_error *error)
{
    struct stat build = {0};
    stat(library, &build);
    MG_AUTO_FREE char *identity =
        mg_text_format("%s %lld %u", library, (long long)build.st_mtime, node->gpu_count);
    MG_AUTO_FREE char *name = mg_text_format("nodes/%08x%08x", mg_hash(identity, strlen(identity)),
                                             mg_hash(&node->profile, sizeof node->profile));
    return mg_user_cache_make(name, error);
}

static bool make_node(const char *home, const char *directory, const struct mg_node_config *node,
                      struct mg_error *error)
{
    MG_AUTO_FREE char *lock_path = mg_text_format("%s/lock", home);
    MG_AUTO_FREE char *complete = mg_text_format("%s/complete", home);
    int lock = mg_path_lock(lock_path, LOCK_EX);
    if (lock < 0)
        return mg_error_set(error, "cannot lock %s: %m", lock_path);
    bool made = mg_path_exists(complete) ||
                (mg_path_remove(directory, error) && mg_node_create(directory, node, error) &&
                 mg_driver_write_sysfs(directory, node, error) && mg_path_write(complete, "", error));
    close(lock);
    return made;
}

/* A space in the user's home is in the paths of both the installation and the cache. */
static char *name_for_preload(const char *library, const char *home, struct mg_error *error)
{
    char *name = mg_environment_preload_name(library, home, error);
    if (name)
        return name;
    struct mg_registry registry;
    if (mg_registry_open(&registry, error)) {
        MG_AUTO_FREE char *directory =
            mg_text_format("%s/library-%08x", registry.directory, mg_hash(library, strlen(library)));
        if (mg_path_make_directories(directory, S_IRWXU, error))
            name = mg_environment_preload_name(library, directory, error);
    }
    mg_registry_close(&registry);
    return name;
}

static void activate_venv(const char *venv)
{
    MG_AUTO_FREE char *active = getenv("VIRTUAL_ENV") ? as_venv(getenv("VIRTUAL_ENV")) : NULL;
    MG_AUTO_FREE char *commands = mg_text_format("%s/bin", venv);
    if (!active || strcmp(active, venv) != 0) {
        set("VIRTUAL_ENV", venv);
        add_to_list("PATH", commands, true);
    }
    MG_AUTO_FREE char *cache = mg_text_format("%s/miopen-cache", venv);
    set_default("MIOPEN_USER_DB_PATH", cache);
    set_default("MIOPEN_CUSTOM_CACHE_DIR", getenv("MIOPEN_USER_DB_PATH"));
}

bool mg_activation_apply(const struct mg_node_config *node, const char *venv, struct mg_error *error)
{
    MG_AUTO_FREE char *library = mg_installation_find_library(error);
    MG_AUTO_FREE char *home = library ? make_home(node, library, error) : NULL;
    if (!home)
        return false;
    MG_AUTO_FREE char *directory = mg_text_format("%s/node", home);
    if (!make_node(home, directory, node, error))
        return false;
    MG_AUTO_FREE char *preload = name_for_preload(library, home, error);
    if (!preload)
        return false;
    set(MG_NODE_DIR_VARIABLE, directory);
    add_to_list("LD_PRELOAD", preload, false);
    set_default(MG_ABORT_ON_FAULT_VARIABLE, "0");
    if (venv)
        activate_venv(venv);
    return true;
}
