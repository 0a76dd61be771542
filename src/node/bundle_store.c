/* Where unpacked fat binaries are kept. */
#include "node/bundle_store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "base/text.h"
#include "base/user_cache.h"

#define FORMAT_VERSION 1

int mg_bundle_store_lock(struct mg_error *error)
{
    MG_AUTO_FREE char *path = mg_user_cache_make(MG_BUNDLE_STORE, error);
    if (!path)
        return -1;
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0 && TEMP_FAILURE_RETRY(flock(directory, LOCK_EX)) == 0)
        return directory;
    mg_error_set(error, "%s cannot be locked", path);
    if (directory >= 0)
        close(directory);
    return -1;
}

char *mg_bundle_store_name(const struct mg_packed_bundle *packed, const char *target)
{
    return mg_text_format("%016" PRIx64 "-%" PRIx64 "-%s.v%d", packed->hash, packed->unpacked_size, target,
                          FORMAT_VERSION);
}

int mg_bundle_store_open_entry(int directory, const char *name)
{
    int file = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    struct mg_mapped_file mapped = mg_mapped_file_map(file);
    bool whole = mapped.bytes &&
                 mg_isa_open_bundle(&(struct mg_bundle){0}, mapped.bytes, mapped.size, &(struct mg_error){0});
    mg_mapped_file_unmap(mapped);
    if (whole)
        futimens(file, NULL);
    else if (file >= 0)
        close(file);
    return whole ? file : -1;
}

int mg_bundle_store_find(const struct mg_packed_bundle *packed, const char *target)
{
    int directory = mg_bundle_store_lock(&(struct mg_error){0});
    if (directory < 0)
        return -1;
    MG_AUTO_FREE char *name = mg_bundle_store_name(packed, target);
    int file = mg_bundle_store_open_entry(directory, name);
    close(directory);
    return file;
}
