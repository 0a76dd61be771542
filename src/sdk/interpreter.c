/* Debian and Ubuntu keep each Python under names with its version, so the host's fits in beside the SDK's. */
#include "sdk/interpreter.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"
#include "sdk/namespace.h"

enum {
    MOST_LINKS = 8
};

/* Follows python3 through bin/ to the link that leaves it. Returns that link, or NULL. Release with free. */
static char *find_way_out(const char *venv, char target[PATH_MAX])
{
    strcpy(target, "python3");
    for (int i = 0; i < MOST_LINKS; i++) {
        MG_AUTO_FREE char *link = mg_text_format("%s/bin/%s", venv, target);
        ssize_t length = readlink(link, target, PATH_MAX - 1);
        if (length < 0)
            break;
        target[length] = '\0';
        if (strchr(target, '/'))
            return mg_text_format("%s", link);
    }
    return NULL;
}

static bool has_program(const char *root, const char *name)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/usr/bin/%s", root, name);
    return lstat(path, &(struct stat){0}) == 0;
}

char *mg_sdk_missing_interpreter(const char *venv, const char *root)
{
    char target[PATH_MAX];
    MG_AUTO_FREE char *link = find_way_out(venv, target);
    MG_AUTO_FREE char *on_host = link ? realpath(link, NULL) : NULL;
    if (!on_host || !mg_text_starts_with(on_host, "/usr/bin/python3.") ||
        !(mg_text_starts_with(target, "/usr/bin/") || mg_text_starts_with(target, "/bin/")))
        return NULL;
    /* An environment that was made inside the SDK has its wheels under the SDK's version. */
    const char *name = basename(on_host);
    MG_AUTO_FREE char *wheels = mg_text_format("%s/lib/%s", venv, name);
    MG_AUTO_FREE char *inside = mg_text_format("%s/usr/bin/%s", root, basename(target));
    MG_AUTO_FREE char *in_root = realpath(inside, NULL);
    bool gets_it = strcmp(basename(target), name) == 0 ? has_program(root, name)
                                                       : in_root && strcmp(basename(in_root), name) == 0;
    return mg_path_exists(wheels) && !gets_it ? mg_text_format("%s", name) : NULL;
}

static bool link_from_host(const struct mg_sdk_draft *draft, const char *name)
{
    for (char *const *directory = MG_WORDS("bin", "lib", "include", "include/x86_64-linux-gnu"); *directory;
         directory++) {
        MG_AUTO_FREE char *path = mg_text_format("/usr/%s/%s", *directory, name);
        MG_AUTO_FREE char *target = mg_text_format(MG_SDK_HOST_ROOT "%s", path);
        if (!mg_sdk_link(draft, path, target))
            return false;
    }
    return true;
}

bool mg_sdk_add_interpreter(const struct mg_sdk_draft *draft, const char *venv, const char *name)
{
    if (!has_program(draft->root, name) && !link_from_host(draft, name))
        return false;
    char target[PATH_MAX];
    MG_AUTO_FREE char *link = find_way_out(venv, target);
    if (!link || strcmp(basename(target), name) == 0)
        return true;
    MG_AUTO_FREE char *versioned = mg_text_format("/usr/bin/%s", name);
    MG_AUTO_FREE char *new_link = mg_text_format("%s.new", link);
    mg_log("pointing %s at %s, which is what %s is on this host", link, versioned, target);
    return (symlink(versioned, new_link) == 0 && rename(new_link, link) == 0) ||
           mg_error_set(draft->error, "cannot change %s: %m", link);
}
