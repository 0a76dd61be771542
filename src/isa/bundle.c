/* Reads the headers of offload bundles, plain and compressed. */
#include "isa/bundle.h"

#include <assert.h>
#include <string.h>

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define PACKED_MAGIC "CCOB"
#define METHOD_ZSTD 1

/* Far beyond any compiler's. A compressed bundle may claim terabytes, which a table must not lead through. */
enum {
    MOST_ENTRIES = 1024,
    LONGEST_ID = 1024,
};

struct reader {
    const uint8_t *image;
    size_t size, offset;
    bool overrun;
};

static const uint8_t *take(struct reader *reader, uint64_t length)
{
    reader->overrun |= length > reader->size - reader->offset;
    if (reader->overrun)
        return NULL;
    reader->offset += length;
    return reader->image + reader->offset - length;
}

static uint64_t take_number(struct reader *reader, size_t length)
{
    uint64_t number = 0;
    const uint8_t *bytes = take(reader, length);
    if (bytes)
        memcpy(&number, bytes, length);
    return number;
}

static struct mg_bundle_entry take_entry(struct reader *reader)
{
    uint64_t offset = take_number(reader, 8);
    struct mg_bundle_entry entry = {.size = take_number(reader, 8)};
    entry.id_length = take_number(reader, 8);
    entry.id = (const char *)take(reader, entry.id_length);
    reader->overrun |=
        entry.id_length > LONGEST_ID || offset > reader->size || entry.size > reader->size - offset;
    entry.bytes = reader->overrun ? reader->image : reader->image + offset;
    return entry;
}

static bool starts_with(const void *image, size_t available, const char *magic)
{
    return available >= strlen(magic) && memcmp(image, magic, strlen(magic)) == 0;
}

bool mg_isa_is_bundle(const void *image, size_t available)
{
    return starts_with(image, available, BUNDLE_MAGIC);
}

bool mg_isa_open_bundle(struct mg_bundle *bundle, const void *image, size_t available, struct mg_error *error)
{
    if (!mg_isa_is_bundle(image, available))
        return mg_error_set(error, "not an offload bundle");
    struct reader reader = {image, available, strlen(BUNDLE_MAGIC), false};
    *bundle = (struct mg_bundle){.image = image, .entry_count = take_number(&reader, 8)};
    reader.overrun |= bundle->entry_count > MOST_ENTRIES;
    for (uint64_t i = 0; i < bundle->entry_count && !reader.overrun; i++) {
        struct mg_bundle_entry entry = take_entry(&reader);
        bundle->size = mg_max(bundle->size, entry.bytes - bundle->image + entry.size);
    }
    bundle->size = mg_max(bundle->size, reader.offset);
    return !reader.overrun || mg_error_set(error, "the offload bundle is damaged or cut short");
}

struct mg_bundle_entry mg_isa_bundle_entry(const struct mg_bundle *bundle, uint64_t index)
{
    assert(index < bundle->entry_count);
    struct reader reader = {bundle->image, bundle->size, strlen(BUNDLE_MAGIC) + 8, false};
    for (uint64_t i = 0; i < index; i++)
        take_entry(&reader);
    return take_entry(&reader);
}

bool mg_isa_is_packed_bundle(const void *image, size_t available)
{
    return starts_with(image, available, PACKED_MAGIC);
}

bool mg_isa_open_packed_bundle(struct mg_packed_bundle *packed, const void *image, size_t available,
                               struct mg_error *error)
{
    if (!mg_isa_is_packed_bundle(image, available))
        return mg_error_set(error, "not a compressed offload bundle");
    struct reader reader = {image, available, strlen(PACKED_MAGIC), false};
    unsigned version = take_number(&reader, 2);
    unsigned method = take_number(&reader, 2);
    if (!reader.overrun && (version < 2 || version > 3 || method != METHOD_ZSTD))
        return mg_error_set(error,
                            "the offload bundle is compressed in version %u with method %u; "
                            "morgana reads versions 2 and 3 with zstd (method 1)",
                            version, method);
    size_t width = version == 2 ? 4 : 8;
    packed->size = take_number(&reader, width);
    packed->unpacked_size = take_number(&reader, width);
    packed->hash = take_number(&reader, 8);
    reader.overrun |= packed->size < reader.offset;
    packed->stream_size = packed->size - reader.offset;
    packed->stream = take(&reader, packed->stream_size);
    return !reader.overrun || mg_error_set(error, "the compressed offload bundle is damaged or cut short");
}
