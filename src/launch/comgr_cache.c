/* Finds comgr's cache as comgr does, and sees whether it can grow. */
#include "launch/comgr_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path.h"

#define SWITCH_VARIABLE "AMD_COMGR_CACHE"

/* morgana's own caches, which take hundreds of MiB in a first run, are usually on the same disk. */
#define LEAST_FREE_BYTES (512ULL << 20)

/* About what HIP's start adds to the cache. */
#define PROBE_BYTES (8 << 20)

/* The cache, or the nearest directory above it that exists. */
static char *find_directory(void)
{
    const char *chosen = getenv("AMD_COMGR_CACHE_DIR"), *cache = getenv("XDG_CACHE_HOME"),
               *home = getenv("HOME");
    char *path = chosen && *chosen ? mg_text_format("%s", chosen)
                 : cache           ? mg_text_format("%s/comgr", cache)
                                   : mg_text_format("%s/.cache/comgr", home ? home : "");
    while (!mg_path_exists(path) && strlen(path) > 1) {
        MG_AUTO_FREE char *child = path;
        path = mg_path_parent(child);
    }
    return path;
}

/* Free space does not show a quota. */
static bool exceeds_quota(const char *directory)
{
    int probe = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    bool is_exceeded = (probe < 0 || fallocate(probe, 0, 0, PROBE_BYTES) != 0) && errno == EDQUOT;
    if (probe >= 0)
        close(probe);
    return is_exceeded;
}

void mg_comgr_cache_avoid_full_disk(void)
{
    if (getenv(SWITCH_VARIABLE))
        return;
    MG_AUTO_FREE char *directory = find_directory();
    struct statvfs space;
    bool is_full = statvfs(directory, &space) == 0 && space.f_blocks &&
                   space.f_bavail * space.f_frsize < LEAST_FREE_BYTES;
    if (!is_full && !exceeds_quota(directory))
        return;
    mg_log_verbose("%s has little space left, so ROCm's compiler gets no cache", directory);
    setenv(SWITCH_VARIABLE, "0", 0);
}
