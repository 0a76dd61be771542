/* Records that are made once and kept for good, found by a 64-bit hash of what they stand for.
 * There is no lock, so any thread may use a table, and so may the child of a fork. A zeroed table is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct mg_intern_table {
    _Atomic(struct mg_interned *) buckets[1024];
};

/* Returns NULL if there is none. */
void *mg_intern_find(struct mg_intern_table *table, uint64_t key);

/* Keeps a copy of `record`, and returns it. If two threads add one key, both get the first's. */
void *mg_intern_add(struct mg_intern_table *table, uint64_t key, const void *record, size_t size);
