/* Decompresses offload bundles. */
#include <zstd.h>

#include "isa/bundle.h"

bool mg_isa_unpack_bundle(const struct mg_packed_bundle *packed, void *unpacked, struct mg_error *error)
{
    size_t size = ZSTD_decompress(unpacked, packed->unpacked_size, packed->stream, packed->stream_size);
    if (ZSTD_isError(size) || size != packed->unpacked_size)
        return mg_error_set(error, "cannot decompress the offload bundle: %s",
                            ZSTD_isError(size) ? ZSTD_getErrorName(size)
                                               : "it is shorter than its header says");
    return true;
}
