/* Hash tables whose chains only grow at their heads. */
#include "base/intern.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"

struct mg_interned {
    struct mg_interned *next;
    uint64_t key;
    max_align_t record[];
};

static void *search(struct mg_interned *entry, uint64_t key)
{
    while (entry && entry->key != key)
        entry = entry->next;
    return entry ? entry->record : NULL;
}

void *mg_intern_find(struct mg_intern_table *table, uint64_t key)
{
    return search(table->buckets[key % MG_COUNT(table->buckets)], key);
}

void *mg_intern_add(struct mg_intern_table *table, uint64_t key, const void *record, size_t size)
{
    struct mg_interned *entry = mg_alloc(sizeof *entry + size);
    entry->key = key;
    memcpy(entry->record, record, size);
    void *other;
    while (!(other = search(entry->next, key)))
        if (atomic_compare_exchange_strong(&table->buckets[key % MG_COUNT(table->buckets)], &entry->next,
                                           entry))
            return entry->record;
    free(entry);
    return other;
}
