/* Writes only the pages that change. Reading a page that was never written takes no memory. */
#include "quirks/sparse_table.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "base/thread.h"

#define MIN_TABLE_BYTES (16U << 20)
#define PAGE_BYTES 4096U
#define RECEIVE_BYTES (120U << 10) /* It stays in the cache, and below the size that malloc maps. */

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
    static const char zeros[PAGE_BYTES];
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = mg_min(size - done, PAGE_BYTES - (uintptr_t)(to + done) % PAGE_BYTES);
        const char *wanted = from ? from + done : zeros;
        if (memcmp(to + done, wanted, piece) != 0)
            memcpy(to + done, wanted, piece);
    }
}

void *mg_sparse_table_memset(void *to, int byte, size_t size)
{
    if (size < MIN_TABLE_BYTES || byte)
        return memset(to, byte, size);
    table.start = (uintptr_t)to;
    table.size = size;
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

ssize_t mg_sparse_table_recv(int socket, void *to, size_t size, int flags)
{
    MG_AUTO_FREE char *piece = is_in_table(to) && !(flags & ~MSG_DONTWAIT) ? malloc(RECEIVE_BYTES) : NULL;
    if (!piece)
        return recv(socket, to, size, flags);
    ssize_t received = recv(socket, piece, mg_min(size, RECEIVE_BYTES), flags);
    if (received > 0)
        write_changes(to, piece, (size_t)received);
    return received;
}
