/* Sees each fat binary that a program registers with HIP, and swaps a large compressed one for its unpacked
 * copy in the cache. All works without that, only slower. */
#include "preload/fat_binary.h"

#include <errno.h>

#include "base/alloc.h"
#include "driver/paths.h"
#include "preload/hip_check.h"
#include "preload/next.h"
#include "preload/target_check.h"
#include "preload/unpacking.h"

/* HIP unpacks a bundle only if it is used, which for small ones costs less than the cache. */
#define WORTH_CACHING_BYTES (64U << 20)

static const struct mg_fat_binary *prefer_cached(const struct mg_fat_binary *binary)
{
    struct mg_library_place place;
    struct mg_packed_bundle packed;
    if (binary->magic != MG_FAT_BINARY_BUNDLE || !mg_library_find(binary->image, &place) ||
        !mg_isa_open_packed_bundle(&packed, binary->image, place.available, &(struct mg_error){0}) ||
        packed.unpacked_size < WORTH_CACHING_BYTES)
        return binary;
    const void *unpacked = mg_unpacking_load(&place, &packed);
    if (!unpacked)
        return binary;
    struct mg_fat_binary *replacement = mg_alloc(sizeof *replacement);
    *replacement = *binary;
    replacement->image = unpacked;
    return replacement;
}

MG_EXPORT void **__hipRegisterFatBinary(const struct mg_fat_binary *binary)
{
    int saved_errno = errno;
    __typeof__(__hipRegisterFatBinary) *next = mg_library_find_next(binary, __func__, MG_LIBRARY_HIP);
    if (!mg_paths_node_config())
        return next(binary);
    mg_hip_check_single_runtime();
    void **handle = next(prefer_cached(binary));
    mg_target_check_add_binary(handle, binary);
    errno = saved_errno;
    return handle;
}
