/* Cuts a compressed offload bundle down to one target. */
#include "bundle/filter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/alloc.h"

#define MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define CHUNK_BYTES (128U << 10) /* The first one holds the table of entries. */
#define ENTRY_ALIGNMENT 4096U
#define LARGEST_WINDOW_LOG 31
#define MAX_KEPT 16

struct stream {
    ZSTD_DCtx *context;
    ZSTD_inBuffer input;
    uint8_t chunk[CHUNK_BYTES];
    uint64_t start, end; /* The unpacked bytes that are in the chunk. */
};

struct kept_entry {
    struct mg_bundle_entry entry;
    uint64_t from, to;
};

static bool read_chunk(struct stream *stream, struct mg_error *error)
{
    ZSTD_outBuffer output = {stream->chunk, CHUNK_BYTES, 0};
    size_t left = ZSTD_decompressStream(stream->context, &output, &stream->input);
    stream->start = stream->end;
    stream->end += output.pos;
    if (ZSTD_isError(left) || !output.pos)
        return mg_error_set(error, "cannot decompress the offload bundle: %s",
                            ZSTD_isError(left) ? ZSTD_getErrorName(left) : "it is cut short");
    return true;
}

static bool put(int output, const void *bytes, uint64_t size, uint64_t offset, struct mg_error *error)
{
    errno = ENOSPC; /* The cause of a short write. */
    return pwrite(output, bytes, size, (off_t)offset) == (ssize_t)size ||
           mg_error_set(error, "cannot write the unpacked bundle: %s", strerror(errno));
}

/* Places the entries, and writes their table. */
static bool write_table(int output, struct kept_entry *kept, uint64_t count, struct mg_error *error)
{
    uint64_t at = strlen(MAGIC) + sizeof count;
    uint64_t end = at;
    for (uint64_t i = 0; i < count; i++)
        end += 3 * sizeof(uint64_t) + kept[i].entry.id_length;
    bool written = put(output, MAGIC, strlen(MAGIC), 0, error) &&
                   put(output, &count, sizeof count, strlen(MAGIC), error);
    for (uint64_t i = 0; written && i < count; i++) {
        const struct mg_bundle_entry *entry = &kept[i].entry;
        kept[i].to = entry->size ? mg_round_up(end, ENTRY_ALIGNMENT) : at;
        end = mg_max(end, kept[i].to + entry->size);
        uint64_t row[] = {kept[i].to, entry->size, entry->id_length};
        written = put(output, row, sizeof row, at, error) &&
                  put(output, entry->id, entry->id_length, at + sizeof row, error);
        at += sizeof row + entry->id_length;
    }
    return written;
}

static bool write_bundle(struct stream *stream, const struct mg_bundle *bundle, const char *target,
                         int output, struct mg_error *error)
{
    struct kept_entry kept[MAX_KEPT];
    size_t count = 0;
    uint64_t last_wanted = 0;
    for (uint64_t i = 0; i < bundle->entry_count; i++) {
        struct mg_bundle_entry entry = mg_isa_bundle_entry(bundle, i);
        if (entry.size && !mg_bundle_entry_suits(&entry, target)) /* The host's entry is empty, and stays. */
            continue;
        if (count == MAX_KEPT)
            return mg_error_set(error, "the offload bundle has too many entries");
        kept[count] = (struct kept_entry){entry, .from = (uint64_t)(entry.bytes - bundle->image)};
        last_wanted = mg_max(last_wanted, kept[count++].from + entry.size);
    }
    if (!write_table(output, kept, count, error))
        return false;

    do {
        for (const struct kept_entry *one = kept; one < kept + count; one++) {
            uint64_t start = mg_max(stream->start, one->from);
            uint64_t end = mg_min(stream->end, one->from + one->entry.size);
            if (start < end && !put(output, stream->chunk + (start - stream->start), end - start,
                                    one->to + (start - one->from), error))
                return false;
        }
    } while (stream->end < last_wanted && read_chunk(stream, error));
    return stream->end >= last_wanted;
}

bool mg_bundle_filter(const struct mg_packed_bundle *packed, const char *target, int output,
                      struct mg_bundle_targets *targets, struct mg_error *error)
{
    /* The table is checked against the size of the whole, of which only the start is filled in. */
    uint8_t *outline = mmap(NULL, packed->unpacked_size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (outline == MAP_FAILED)
        return mg_error_set(error, "cannot unpack the offload bundle: %s", strerror(errno));
    struct stream *stream = mg_alloc(sizeof *stream);
    stream->context = ZSTD_createDCtx();
    stream->input = (ZSTD_inBuffer){packed->stream, packed->stream_size, 0};

    struct mg_bundle bundle;
    bool done = stream->context || mg_error_set(error, "no memory to unpack the offload bundle");
    if (done) {
        ZSTD_DCtx_setParameter(stream->context, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
        done = read_chunk(stream, error);
    }
    if (done) {
        memcpy(outline, stream->chunk, mg_min(stream->end, packed->unpacked_size));
        done = mg_isa_open_bundle(&bundle, outline, packed->unpacked_size, error);
    }
    if (done) {
        *targets = mg_bundle_list_targets(&bundle, target);
        done = output < 0 || write_bundle(stream, &bundle, target, output, error);
    }
    ZSTD_freeDCtx(stream->context);
    free(stream);
    munmap(outline, packed->unpacked_size);
    return done;
}
