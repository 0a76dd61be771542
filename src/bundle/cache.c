/* Fills the cache of unpacked fat binaries. */
#include "bundle/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/path.h"
#include "base/user_cache.h"
#include "bundle/filter.h"
#include "bundle/store.h"

/* Hosts that share a cache over NFS do not see each other's lock, so each has its own unfinished file. */
static bool fill_entry(const char *directory, const char *path, const struct mg_packed_bundle *packed,
                       const char *target, struct mg_error *error)
{
    struct utsname host = {0};
    uname(&host);
    MG_AUTO_FREE char *partial = mg_text_format("%s/partial-%s", directory, host.nodename);
    mg_user_cache_trim(MG_BUNDLE_STORE, UINT64_MAX);
    int file = open(partial, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0)
        return mg_error_set(error, "cannot write to the cache: %s", strerror(errno));
    bool filled = mg_bundle_filter(packed, target, file, &(struct mg_bundle_targets){0}, error);
    if (filled &&
        (!mg_bundle_store_add_checksum(file, path) || fdatasync(file) != 0 || rename(partial, path) != 0))
        filled = mg_error_set(error, "cannot write to the cache: %s", strerror(errno));
    if (!filled)
        unlink(partial);
    close(file);
    return filled;
}

int mg_bundle_cache_open(const struct mg_packed_bundle *packed, const char *target, struct mg_error *error)
{
    int file = mg_bundle_store_find(packed, target);
    MG_AUTO_FREE char *path = file < 0 ? mg_bundle_store_path(packed, target, error) : NULL;
    if (!path)
        return file;
    MG_AUTO_FREE char *directory = mg_path_parent(path);
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0) {
        file = mg_bundle_store_find(packed, target); /* The lock's last holder may have made it. */
        if (file < 0 && fill_entry(directory, path, packed, target, error))
            file = mg_bundle_store_find(packed, target);
    } else {
        mg_error_set(error, "cannot lock %s: %s", directory, strerror(errno));
    }
    if (lock >= 0)
        close(lock);
    return file;
}
