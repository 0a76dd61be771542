/* Finds cgroups where systemd and container engines mount them. */
#include "base/cgroup.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"

/* A line is "ID:CONTROLLER,CONTROLLER:PATH". */
static const char *find_path(char *lines, const char *controller)
{
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        char *names = strsep(&line, ":");
        for (const char *name; line && (name = strsep(&names, ","));)
            if (strcmp(name, controller) == 0)
                return line;
    }
    return NULL;
}

char *mg_cgroup_read(const char *directory, const char *name)
{
    MG_AUTO_FREE char *path = mg_text_format("%s/%s", directory, name);
    return mg_path_read(path, NULL);
}

struct mg_words mg_cgroup_list(const char *root, const char *controller)
{
    struct mg_words directories = {0};
    MG_AUTO_FREE char *lines = mg_cgroup_read(root, "proc/self/cgroup");
    const char *path = find_path(lines, controller);
    for (size_t end = path ? strlen(path) + 1 : 0; end-- > 0;)
        if (path[end] == '/' || (!path[end] && end > 1))
            mg_words_add(&directories, "%s/sys/fs/cgroup/%s%.*s", root, controller, (int)end, path);
    return directories;
}

/* No quota is "max" in version 2, and -1 in version 1. */
static uint64_t cores_of(const char *quota_text, const char *period_text)
{
    long long quota = quota_text ? strtoll(quota_text, NULL, 10) : 0;
    long long period = period_text ? strtoll(period_text, NULL, 10) : 0;
    return quota > 0 && period > 0 ? (uint64_t)((quota - 1) / period + 1) : UINT64_MAX;
}

uint64_t mg_cgroup_cores(const char *root)
{
    uint64_t cores = UINT64_MAX;
    MG_AUTO_WORDS struct mg_words unified = mg_cgroup_list(root, "");
    for (size_t i = 0; i < unified.count; i++) {
        MG_AUTO_FREE char *both = mg_cgroup_read(unified.items[i], "cpu.max");
        cores = mg_min(cores, cores_of(both, both ? strchr(both, ' ') : NULL));
    }
    MG_AUTO_WORDS struct mg_words separate = mg_cgroup_list(root, "cpu");
    for (size_t i = 0; i < separate.count; i++) {
        MG_AUTO_FREE char *quota = mg_cgroup_read(separate.items[i], "cpu.cfs_quota_us");
        MG_AUTO_FREE char *period = mg_cgroup_read(separate.items[i], "cpu.cfs_period_us");
        cores = mg_min(cores, cores_of(quota, period));
    }
    return cores;
}
