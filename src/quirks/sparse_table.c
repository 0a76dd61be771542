/* Writes only the pages that change. Reading a page that was never written takes no memory. */
#include "quirks/sparse_table.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "base/thread.h"
#include "quirks/untouched.h"

#define MIN_TABLE_BYTES (16U << 20)
#define PAGE_BYTES 4096U
#define RECEIVE_BYTES (120U << 10) /* It stays in the cache, and below the size that malloc maps. */

/* Both ends of a transfer know how many bytes are left. Where that is a multiple of this, and at least
 * MIN_TABLE_BYTES, a marker may stand for them all. */
#define MARKER_STEP (256U << 10)

struct marker {
    uint64_t magic[2], zeros;
};

static const char zeros[PAGE_BYTES];

/* The last one that this thread cleared. If it has been freed since, that only costs comparisons. */
static MG_THREAD_LOCAL struct {
    uintptr_t start;
    size_t size;
} table;

static bool is_in_table(const void *address)
{
    return (uintptr_t)address - table.start < table.size;
}

/* With NULL for `from`, it writes zeros. */
static void write_changes(char *to, const char *from, size_t size)
{
    struct mg_untouched target, source;
    bool is_large = size >= MIN_TABLE_BYTES;
    mg_untouched_open(&target, to, is_large ? size : 0);
    mg_untouched_open(&source, from, is_large && from ? size : 0);
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = mg_min(size - done, PAGE_BYTES - (uintptr_t)(to + done) % PAGE_BYTES);
        const char *wanted = from && !mg_untouched_covers(&source, from + done, piece) ? from + done : zeros;
        const char *present = mg_untouched_covers(&target, to + done, piece) ? zeros : to + done;
        if (present != wanted && memcmp(present, wanted, piece) != 0)
            memcpy(to + done, wanted, piece);
    }
    mg_untouched_close(&target);
    mg_untouched_close(&source);
}

static bool is_all_zero(const char *bytes, size_t size)
{
    struct mg_untouched pages;
    mg_untouched_open(&pages, bytes, 0);
    size_t done = 0;
    for (size_t piece; done < size; done += piece) {
        if (done == MARKER_STEP) /* Most calls end sooner. */
            mg_untouched_open(&pages, bytes, size);
        piece = mg_min(size - done, PAGE_BYTES);
        if (!mg_untouched_covers(&pages, bytes + done, piece) && memcmp(bytes + done, zeros, piece) != 0)
            break;
    }
    mg_untouched_close(&pages);
    return done == size;
}

void *mg_sparse_table_memset(void *to, int byte, size_t size)
{
    if (size < MIN_TABLE_BYTES || byte)
        return memset(to, byte, size);
    table.start = (uintptr_t)to;
    table.size = size;
    /* A few scattered writes would each fill a huge page. */
    size_t offset = table.start % PAGE_BYTES;
    madvise((char *)to - offset, offset + size, MADV_NOHUGEPAGE);
    write_changes(to, NULL, size);
    return to;
}

void *mg_sparse_table_memcpy(void *to, const void *from, size_t size)
{
    if (size < MIN_TABLE_BYTES || !is_in_table(to))
        return memcpy(to, from, size);
    write_changes(to, from, size);
    return to;
}

static struct marker marker_for(size_t size)
{
    return (struct marker){{0x9d3c51e7a4b2086f, 0x47f0c68e1b5ad923}, size};
}

static bool may_have_marker(size_t size, int flags)
{
    return size >= MIN_TABLE_BYTES && (flags & ~MSG_NOSIGNAL) == MSG_DONTWAIT;
}

static size_t bytes_to_next_step(size_t size)
{
    return (size - 1) % MARKER_STEP + 1;
}

static ssize_t try_again(void)
{
    errno = EAGAIN;
    return -1;
}

ssize_t mg_sparse_table_send(int socket, const void *from, size_t size, int flags)
{
    static MG_THREAD_LOCAL struct {
        const void *from;
        size_t sent;
    } unfinished; /* A marker that the socket has taken a part of. The caller will ask for the same again. */
    if (!may_have_marker(size, flags) || !is_in_table(from))
        return send(socket, from, size, flags);
    size_t before = unfinished.from == from ? unfinished.sent : 0;
    if (!before && (size % MARKER_STEP || !is_all_zero(from, size)))
        return send(socket, from, bytes_to_next_step(size), flags);

    struct marker marker = marker_for(size);
    ssize_t sent = send(socket, (const char *)&marker + before, sizeof marker - before, flags);
    if (sent < 0)
        return sent;
    unfinished.from = from;
    unfinished.sent = (before + (size_t)sent) % sizeof marker;
    return unfinished.sent ? try_again() : (ssize_t)size;
}

ssize_t mg_sparse_table_recv(int socket, void *to, size_t size, int flags)
{
    if (may_have_marker(size, flags) && size % MARKER_STEP == 0) {
        struct marker next, marker = marker_for(size);
        ssize_t length = recv(socket, &next, sizeof next, flags | MSG_PEEK);
        if (length <= 0)
            return length;
        if (memcmp(&next, &marker, (size_t)length) == 0) {
            if (length != sizeof next)
                return try_again();
            recv(socket, &next, sizeof next, flags);
            write_changes(to, NULL, size);
            return (ssize_t)size;
        }
    }
    if (may_have_marker(size, flags))
        size = bytes_to_next_step(size);
    MG_AUTO_FREE char *piece = is_in_table(to) && !(flags & ~MSG_DONTWAIT) ? malloc(RECEIVE_BYTES) : NULL;
    if (!piece)
        return recv(socket, to, size, flags);
    ssize_t received = recv(socket, piece, mg_min(size, RECEIVE_BYTES), flags);
    if (received > 0)
        write_changes(to, piece, (size_t)received);
    return received;
}
