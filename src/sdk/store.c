/* The SDK's directory: its generations, the link to the current one, and the locks on them. */
#include "sdk/store.h"

#include <errno.h>
#include <jansson.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"

#define LOCK_NAME "morgana-sdk.lock" /* It also marks the directory as ours. */
#define LOG_NAME "install.log"
#define CURRENT_NAME "current"
#define GENERATION_PREFIX "root-"
#define RECORD_NAME "morgana-sdk.json" /* In a finished generation. Its users hold a shared lock on it. */
#define RECORD_VERSION 1

char *mg_sdk_directory(void)
{
    const char *named = getenv(MG_SDK_VARIABLE), *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (named && *named)
        return mg_path_absolute(named);
    if (cache && cache[0] == '/')
        return mg_text_format("%s/morgana/sdk", cache);
    const struct passwd *user = home && *home ? NULL : getpwuid(getuid());
    if (user)
        home = user->pw_dir;
    return mg_text_format("%s/.cache/morgana/sdk", home ? home : "");
}

static bool holds(const char *directory, const char *name)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, name);
    return mg_path_exists(path);
}

static json_t *read_record(const char *root)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" RECORD_NAME, root);
    return json_load_file(path, 0, NULL);
}

static int lock_generation(const char *root, int operation)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" RECORD_NAME, root);
    return mg_path_lock(path, operation);
}

static char *current_root(const char *directory)
{
    MG_AUTO_FREE char *link = mg_text_format("%s/" CURRENT_NAME, directory);
    return realpath(link, NULL);
}

static bool check_record(const struct mg_sdk *sdk, struct mg_error *error)
{
    json_t *record = read_record(sdk->root);
    bool known = sdk->lease >= 0 && json_integer_value(json_object_get(record, "version")) == RECORD_VERSION;
    json_decref(record);
    return known || mg_error_set(error,
                                 "the SDK in %s is damaged or from another morgana: run `morgana sdk "
                                 "remove` and install it again",
                                 sdk->root);
}

bool mg_sdk_open_if_any(const char *directory, struct mg_sdk *sdk, struct mg_error *error)
{
    *sdk = (struct mg_sdk){.lease = -1};
    if (!holds(directory, LOCK_NAME) && holds(directory, "usr/bin") && holds(directory, "etc")) {
        sdk->root = mg_text_format("%s", directory);
        return true;
    }
    while ((sdk->root = current_root(directory))) {
        sdk->lease = lock_generation(sdk->root, LOCK_SH);
        /* An installation may have replaced and collected the generation before the lock was taken. */
        MG_AUTO_FREE char *latest = current_root(directory);
        bool settled = latest && strcmp(latest, sdk->root) == 0;
        if (settled && check_record(sdk, error))
            return true;
        mg_sdk_close(sdk);
        if (settled)
            return false;
    }
    return errno == ENOENT || mg_error_set(error, "cannot open the SDK in %s: %m", directory);
}

bool mg_sdk_open(const char *directory, struct mg_sdk *sdk, struct mg_error *error)
{
    return mg_sdk_open_if_any(directory, sdk, error) &&
           (sdk->root || mg_error_set(error, MG_SDK_MISSING, directory));
}

void mg_sdk_close(struct mg_sdk *sdk)
{
    if (sdk->root && sdk->lease >= 0)
        close(sdk->lease);
    free(sdk->root);
    *sdk = (struct mg_sdk){.lease = -1};
}

char *mg_sdk_requested_rocm(const struct mg_sdk *sdk)
{
    json_t *record = read_record(sdk->root);
    const char *rocm = json_string_value(json_object_get(record, "rocm"));
    char *copy = rocm ? mg_text_format("%s", rocm) : NULL;
    json_decref(record);
    return copy;
}

static bool check_ours(const char *directory, struct mg_error *error)
{
    MG_AUTO_WORDS struct mg_words names = mg_path_list(directory);
    bool empty = names.count == 0 || (names.count == 1 && strcmp(names.items[0], "lost+found") == 0);
    return empty || holds(directory, LOCK_NAME) ||
           mg_error_set(error, "%s holds files that morgana did not put there, so it is left alone",
                        directory);
}

int mg_sdk_lock(const char *directory, struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" LOCK_NAME, directory);
    for (;;) {
        /* Private, because a root has set-user-ID programs and may hold the password of a proxy. */
        if (!mg_path_make_directories(directory, S_IRWXU, error) || !check_ours(directory, error))
            return -1;
        int lock = mg_path_lock(path, LOCK_EX | LOCK_NB);
        if (lock < 0 && errno == EWOULDBLOCK) {
            mg_log("waiting for another installation in %s", directory);
            lock = mg_path_lock(path, LOCK_EX);
        }
        struct stat status;
        if (lock < 0 || fstat(lock, &status) != 0) {
            mg_error_set(error, "cannot lock %s: %m", path);
            return -1;
        }
        if (status.st_nlink > 0)
            return lock;
        close(lock); /* The SDK was removed in the meantime. */
    }
}

char *mg_sdk_log_path(const char *directory)
{
    return mg_text_format("%s/" LOG_NAME, directory);
}

char *mg_sdk_begin(const char *directory, struct mg_error *error)
{
    MG_AUTO_FREE char *pattern = mg_text_format("%s/" GENERATION_PREFIX "XXXXXX", directory);
    char *root = mkdtemp(pattern) && chmod(pattern, 0755) == 0 ? realpath(pattern, NULL) : NULL;
    if (!root)
        mg_error_set(error, "cannot make a directory in %s: %m", directory);
    return root;
}

bool mg_sdk_commit(const char *directory, const char *root, const char *rocm, struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/" RECORD_NAME, root);
    MG_AUTO_FREE char *record = mg_text_format("{\"version\": %d, \"rocm\": \"%s\"}\n", RECORD_VERSION, rocm);
    if (!mg_path_write(path, record, error))
        return false;
    MG_AUTO_FREE char *draft = mg_text_format("%s/" CURRENT_NAME, root);
    MG_AUTO_FREE char *link = mg_text_format("%s/" CURRENT_NAME, directory);
    if (symlink(strrchr(root, '/') + 1, draft) != 0 || rename(draft, link) != 0)
        return mg_error_set(error, "cannot write %s: %m", link);
    return true;
}

/* Removes a generation unless it is in use. The link to it, if one is given, goes first. */
static bool remove_generation(const char *root, const char *link, struct mg_error *error)
{
    int lock = lock_generation(root, LOCK_EX | LOCK_NB);
    if (lock < 0 && errno == EWOULDBLOCK)
        return mg_error_set(error, "a running program is using the SDK in %s", root);
    if (link)
        unlink(link);
    /* On NFS an open file would keep its directory from being removed. */
    if (lock >= 0)
        close(lock);
    return mg_path_remove(root, error);
}

static bool remove_old_generations(const char *directory, struct mg_error *error)
{
    MG_AUTO_FREE char *current = current_root(directory);
    MG_AUTO_WORDS struct mg_words names = mg_path_list(directory);
    bool removed_all = true;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        MG_AUTO_FREE char *root = mg_text_format("%s/%s", directory, name);
        bool is_current = current && strcmp(strrchr(current, '/') + 1, name) == 0;
        if (mg_text_starts_with(name, GENERATION_PREFIX) && !is_current)
            removed_all &= remove_generation(root, NULL, error);
    }
    return removed_all;
}

void mg_sdk_collect(const char *directory)
{
    struct mg_error error;
    if (!remove_old_generations(directory, &error))
        mg_log_verbose("an earlier generation stays: %s", error.text);
}

bool mg_sdk_remove(const char *directory, struct mg_error *error)
{
    if (!holds(directory, LOCK_NAME))
        return check_ours(directory, error);
    int lock = mg_sdk_lock(directory, error);
    if (lock < 0)
        return false;
    MG_AUTO_FREE char *link = mg_text_format("%s/" CURRENT_NAME, directory);
    MG_AUTO_FREE char *current = current_root(directory);
    MG_AUTO_FREE char *log_path = mg_sdk_log_path(directory);
    MG_AUTO_FREE char *lock_path = mg_text_format("%s/" LOCK_NAME, directory);
    /* Through the link's own name, so that a link to some other place does not take that place with it. */
    MG_AUTO_FREE char *root = current ? mg_text_format("%s%s", directory, strrchr(current, '/')) : NULL;
    bool removed = remove_old_generations(directory, error) &&
                   (!root || !mg_path_exists(root) || remove_generation(root, link, error)) &&
                   mg_path_remove(link, error) && mg_path_remove(log_path, error) &&
                   mg_path_remove(lock_path, error);
    close(lock);
    if (removed)
        rmdir(directory);
    return removed;
}
