/* Reads /proc/self/pagemap. A page that is absent there is zero only in private memory, such as malloc's. */
#include "quirks/untouched.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

#define PAGE_BYTES 4096U
#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

/* Blocks beyond these are not known. */
static struct block {
    _Atomic uintptr_t start; /* 0 while the slot is free. */
    _Atomic size_t size;
} blocks[64];

void *mg_untouched_malloc(size_t size)
{
    void *start = malloc(size);
    if (!start || size < MG_LARGE_BLOCK_BYTES)
        return start;
    /* A few scattered writes would each fill a huge page. */
    size_t offset = (uintptr_t)start % PAGE_BYTES;
    madvise((char *)start - offset, offset + size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < MG_COUNT(blocks); i++) {
        if (atomic_compare_exchange_strong(&blocks[i].start, &(uintptr_t){0}, (uintptr_t)start)) {
            blocks[i].size = size;
            break;
        }
    }
    return start;
}

void mg_untouched_free(void *block)
{
    bool is_large = malloc_usable_size(block) >= MG_LARGE_BLOCK_BYTES;
    for (size_t i = 0; is_large && i < MG_COUNT(blocks); i++) {
        if (blocks[i].start == (uintptr_t)block) {
            blocks[i].size = 0;
            blocks[i].start = 0;
        }
    }
    free(block);
}

bool mg_untouched_knows(const void *range, size_t size)
{
    uintptr_t start = (uintptr_t)range;
    for (size_t i = 0; size >= MG_LARGE_BLOCK_BYTES && i < MG_COUNT(blocks); i++) {
        uintptr_t first = blocks[i].start;
        size_t whole = blocks[i].size;
        if (start - first < whole && size <= whole - (start - first) && first == blocks[i].start)
            return true;
    }
    return false;
}

void mg_untouched_open(struct mg_untouched *pages, const void *start, size_t size)
{
    pages->pagemap = mg_untouched_knows(start, size) ? open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC) : -1;
    pages->first_page = pages->count = 0;
}

void mg_untouched_close(const struct mg_untouched *pages)
{
    if (pages->pagemap >= 0)
        close(pages->pagemap);
}

static bool is_untouched(struct mg_untouched *pages, uintptr_t address)
{
    uintptr_t page = address / PAGE_BYTES;
    if (page - pages->first_page >= pages->count) {
        ssize_t length =
            pread(pages->pagemap, pages->entries, sizeof pages->entries, (off_t)(page * sizeof(uint64_t)));
        pages->first_page = page;
        pages->count = length > 0 ? (size_t)length / sizeof(uint64_t) : 0;
    }
    return pages->count && !(pages->entries[page - pages->first_page] & PRESENT_OR_SWAPPED);
}

bool mg_untouched_covers(struct mg_untouched *pages, const void *start, size_t size)
{
    return pages->pagemap >= 0 && is_untouched(pages, (uintptr_t)start) &&
           is_untouched(pages, (uintptr_t)start + size - 1);
}
