/* Allocation of morgana's own small records. Running out ends the process with a message. */
#pragma once

#include <stddef.h>

/* Zeroed memory, to be released with free. */
void *mg_alloc(size_t size) __attribute__((returns_nonnull, malloc));

/* The same for a size that is a multiple of the alignment. */
void *mg_alloc_aligned(size_t size, size_t alignment) __attribute__((returns_nonnull, malloc));

/* Zeroed memory for a large table of which little may be used. Only the small pages that are written take
 * the host's memory, whereas calloc may clear all of it, or back it with huge pages. */
void *mg_alloc_sparse(size_t size) __attribute__((returns_nonnull, malloc));
void mg_alloc_free_sparse(void *memory, size_t size);

/* Makes room for `needed` elements in a growing array, and returns the array. */
void *mg_alloc_grow(void *array, size_t *capacity, size_t needed, size_t element_size)
    __attribute__((returns_nonnull));

/* Marks a pointer variable to be freed when it goes out of scope. */
#define MG_AUTO_FREE __attribute__((cleanup(mg_alloc_free_variable)))
void mg_alloc_free_variable(void *variable);
