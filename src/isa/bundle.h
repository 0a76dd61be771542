/* Offload bundles, in which clang keeps one code object for each target. They need not be well formed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct mg_bundle_entry {
    const char *id; /* Such as "hipv4-amdgcn-amd-amdhsa--gfx942:xnack-". No NUL ends it. */
    size_t id_length;
    const uint8_t *bytes;
    size_t size;
};

struct mg_bundle {
    const uint8_t *image;
    size_t size; /* To the end of its last entry, which may be before the end of what was opened. */
    uint64_t entry_count;
};

bool mg_isa_is_bundle(const void *image, size_t available);

/* `available` may be SIZE_MAX for a bundle that is known to be whole. Owns nothing and needs no closing. */
bool mg_isa_open_bundle(struct mg_bundle *bundle, const void *image, size_t available,
                        struct mg_error *error);

struct mg_bundle_entry mg_isa_bundle_entry(const struct mg_bundle *bundle, uint64_t index);

/* A compressed bundle. */
struct mg_packed_bundle {
    const uint8_t *stream;
    size_t stream_size;
    size_t size; /* With its header. */
    uint64_t unpacked_size;
    uint64_t hash; /* Of the unpacked bytes. */
};

bool mg_isa_is_packed_bundle(const void *image, size_t available);
bool mg_isa_open_packed_bundle(struct mg_packed_bundle *packed, const void *image, size_t available,
                               struct mg_error *error);

/* Fills `unpacked_size` bytes. In the library mg_isa_unpack, which needs zstd and so is no part of mg_isa. */
bool mg_isa_unpack_bundle(const struct mg_packed_bundle *packed, void *unpacked, struct mg_error *error);
