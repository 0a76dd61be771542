/* Objects known by small numbers, as descriptors are. A zeroed table is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct mg_table {
    void **slots;
    size_t capacity;
    uint32_t end;        /* Above every number in use. */
    uint32_t first_free; /* No number below it is free. */
};

/* Returns the lowest free number. `object` is not NULL. */
uint32_t mg_table_add(struct mg_table *table, void *object);

/* Gives the object a chosen number, which must be free. */
void mg_table_put(struct mg_table *table, uint32_t number, void *object);

static inline void *mg_table_get(const struct mg_table *table, uint64_t number)
{
    return number < table->end ? table->slots[number] : NULL;
}

void mg_table_remove(struct mg_table *table, uint32_t number);

/* Empties the table. The objects are the caller's to free. */
void mg_table_clear(struct mg_table *table);
