/* Reads /proc/self/pagemap. A page that is absent there is zero only in memory that has no file. */
#include "quirks/untouched.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"

#define PAGE_BYTES 4096U
#define PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

/* A line of maps is "START-END PERMISSIONS OFFSET DEVICE INODE", and a range may lie in several. */
static bool is_anonymous(uintptr_t start, uintptr_t end)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    MG_AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; start < end && getline(&line, &capacity, maps) > 0;) {
        char *rest;
        uintptr_t first = strtoull(line, &rest, 16), last = strtoull(rest + 1, &rest, 16);
        if (last <= start)
            continue;
        static const char anonymous[] = " rw-p 00000000 00:00 0 ";
        if (first > start || strncmp(rest, anonymous, strlen(anonymous)) != 0)
            break;
        start = last;
    }
    fclose(maps);
    return start >= end;
}

void mg_untouched_open(struct mg_untouched *pages, const void *start, size_t size)
{
    bool is_knowable = size && is_anonymous((uintptr_t)start, (uintptr_t)start + size);
    pages->pagemap = is_knowable ? open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC) : -1;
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
