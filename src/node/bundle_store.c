/* Where unpacked fat binaries are kept. */
#include "node/bundle_store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "base/text.h"
#include "base/user_cache.h"

#define FORMAT_VERSION 1

char *mg_bundle_store_path(const struct mg_packed_bundle *packed, const char *target, struct mg_error *error)
{
    MG_AUTO_FREE char *directory = mg_user_cache_make(MG_BUNDLE_STORE, error);
    return directory ? mg_text_format("%s/%016" PRIx64 "-%" PRIx64 "-%s.v%d", directory, packed->hash,
                                      packed->unpacked_size, target, FORMAT_VERSION)
                     : NULL;
}

int mg_bundle_store_find(const struct mg_packed_bundle *packed, const char *target)
{
    MG_AUTO_FREE char *path = mg_bundle_store_path(packed, target, &(struct mg_error){0});
    int file = path ? open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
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
