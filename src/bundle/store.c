/* Finds the entries of the cache of fat binaries, and tells whether they are intact.
 *
 * An entry is a plain bundle followed by its checksum. Reading 190 MB would slow every start, so a stamp
 * beside the entry records the file's state when it was last checked. Any write changes that state. Damage
 * from the disk itself does not, so a stamp lasts only a day. */
#include "bundle/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/mapped_file.h"
#include "base/path.h"
#include "base/user_cache.h"

#define FORMAT_VERSION 2
#define STAMP_SECONDS (24 * 3600)
#define CHECKSUM_LANES 4 /* Independent sums, which the CPU works on at once. */

char *mg_bundle_store_path(const struct mg_packed_bundle *packed, const char *target, struct mg_error *error)
{
    MG_AUTO_FREE char *directory = mg_user_cache_make(MG_BUNDLE_STORE, error);
    return directory ? mg_text_format("%s/%016" PRIx64 "-%" PRIx64 "-%s.v%d", directory, packed->hash,
                                      packed->unpacked_size, target, FORMAT_VERSION)
                     : NULL;
}

/* It covers the entry's name too, so that one entry cannot pass for another. */
static uint64_t checksum(const char *path, const uint8_t *bytes, size_t size)
{
    uint64_t lanes[CHECKSUM_LANES] = {0}, words[CHECKSUM_LANES];
    size_t done = 0;
    for (; size - done >= sizeof words; done += sizeof words) {
        memcpy(words, bytes + done, sizeof words);
        for (size_t i = 0; i < CHECKSUM_LANES; i++)
            lanes[i] = mg_hash_mix(lanes[i], words[i]);
    }
    const char *name = basename(path);
    uint64_t sum = mg_hash_mix(mg_hash(name, strlen(name)), mg_hash(bytes + done, size - done));
    for (size_t i = 0; i < CHECKSUM_LANES; i++)
        sum = mg_hash_mix(sum, lanes[i]);
    return sum;
}

bool mg_bundle_store_add_checksum(int file, const char *path)
{
    struct mg_mapped_file bundle = mg_mapped_file_map(file);
    if (!bundle.bytes)
        return false;
    uint64_t sum = checksum(path, bundle.bytes, bundle.size);
    mg_mapped_file_unmap(bundle);
    errno = ENOSPC; /* The cause of a short write. */
    return pwrite(file, &sum, sizeof sum, (off_t)bundle.size) == sizeof sum;
}

static bool matches_checksum(int file, const char *path)
{
    struct mg_mapped_file entry = mg_mapped_file_map(file);
    uint64_t sum;
    bool matches = entry.size > sizeof sum;
    if (matches) {
        sum = checksum(path, entry.bytes, entry.size - sizeof sum);
        matches = memcmp(&sum, entry.bytes + entry.size - sizeof sum, sizeof sum) == 0;
    }
    mg_mapped_file_unmap(entry);
    return matches;
}

/* The time of the last change is one that no program can set back. Release with free. */
static char *describe_state(const struct stat *status)
{
    return mg_text_format("%ju %jd %jd.%09ld\n", (uintmax_t)status->st_ino, (intmax_t)status->st_size,
                          (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static bool is_intact(int file, const char *path)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return false;
    MG_AUTO_FREE char *stamp_path = mg_text_format("%s.checked", path);
    MG_AUTO_FREE char *stamp = mg_path_read(stamp_path, NULL), *state = describe_state(&status);
    if (stamp && strcmp(stamp, state) == 0 && time(NULL) - status.st_ctime < STAMP_SECONDS)
        return true;
    if (!matches_checksum(file, path))
        return false;
    /* The new time also keeps an entry that is in use from being trimmed. */
    if (futimens(file, NULL) == 0 && fstat(file, &status) == 0) {
        MG_AUTO_FREE char *checked = describe_state(&status);
        mg_path_write(stamp_path, checked, &(struct mg_error){0});
    }
    return true;
}

int mg_bundle_store_find(const struct mg_packed_bundle *packed, const char *target)
{
    MG_AUTO_FREE char *path = mg_bundle_store_path(packed, target, &(struct mg_error){0});
    int file = path ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    if (file < 0 || is_intact(file, path))
        return file;
    mg_log_verbose("%s is damaged, and is not used", path);
    close(file);
    return -1;
}
