/* Knows which pages of a large range of private memory have never been touched, and so hold zeros. Reading
 * one to find that out would cost a page fault. For sparse_table.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For going through a range once. */
struct mg_untouched {
    int pagemap; /* -1 if nothing is known. */
    uintptr_t first_page;
    size_t count;
    uint64_t entries[512];
};

/* It takes about a millisecond. */
void mg_untouched_open(struct mg_untouched *pages, const void *start, size_t size);
void mg_untouched_close(const struct mg_untouched *pages);

/* `size` is at most a page. False if it is not known. */
bool mg_untouched_covers(struct mg_untouched *pages, const void *start, size_t size);
