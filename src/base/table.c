/* Objects known by small numbers. */
#include "base/table.h"

#include <assert.h>
#include <stdlib.h>

#include "base/alloc.h"

void mg_table_put(struct mg_table *table, uint32_t number, void *object)
{
    assert(object && !mg_table_get(table, number));
    table->slots =
        (void **)mg_alloc_grow((void *)table->slots, &table->capacity, number + 1UL, sizeof(void *));
    while (table->end <= number)
        table->slots[table->end++] = NULL;
    table->slots[number] = object;
}

uint32_t mg_table_add(struct mg_table *table, void *object)
{
    while (mg_table_get(table, table->first_free))
        table->first_free++;
    mg_table_put(table, table->first_free, object);
    return table->first_free++;
}

void mg_table_remove(struct mg_table *table, uint32_t number)
{
    assert(mg_table_get(table, number));
    table->slots[number] = NULL;
    if (number < table->first_free)
        table->first_free = number;
}

void mg_table_clear(struct mg_table *table)
{
    free((void *)table->slots);
    *table = (struct mg_table){0};
}
