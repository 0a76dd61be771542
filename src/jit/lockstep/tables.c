/* Keeping each table once. */
#include "jit/lockstep/tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void mg_tables_init(struct mg_tables *tables, unsigned items)
{
    *tables = (struct mg_tables){.items = items};
    mg_tables_add(tables, (const uint32_t[MG_MOST_WORK_ITEMS]){0});
}

void mg_tables_free(struct mg_tables *tables)
{
    free(tables->values);
    free(tables->facts);
}

unsigned mg_tables_add(struct mg_tables *tables, const uint32_t *values)
{
    struct mg_table_facts facts = {0};
    for (unsigned item = 0; item < tables->items; item++) {
        facts.hash += (uint64_t)values[item] * (2 * item + 1);
        facts.highest = values[item] > facts.highest ? values[item] : facts.highest;
        facts.bits |= values[item];
    }
    size_t size = tables->items * sizeof *values;
    for (unsigned table = 0; table < tables->count; table++)
        if (tables->facts[table].hash == facts.hash &&
            memcmp(mg_tables_values(tables, table), values, size) == 0)
            return table;
    tables->values = mg_alloc_grow(tables->values, &tables->value_capacity, tables->count + 1, size);
    tables->facts = mg_alloc_grow(tables->facts, &tables->fact_capacity, tables->count + 1, sizeof facts);
    memcpy(tables->values + tables->count * tables->items, values, size);
    tables->facts[tables->count] = facts;
    return (unsigned)tables->count++;
}

bool mg_tables_has_stride(const struct mg_tables *tables, unsigned table, unsigned length, uint32_t stride)
{
    const uint32_t *values = mg_tables_values(tables, table);
    for (unsigned first = 0; first < tables->items; first += length)
        for (unsigned item = first + 1; item < first + length; item++)
            if (values[item] - values[item - 1] != stride)
                return false;
    return true;
}

bool mg_tables_repeats(const struct mg_tables *tables, unsigned table, unsigned length)
{
    const uint32_t *values = mg_tables_values(tables, table);
    return memcmp(values, values + length, (tables->items - length) * sizeof *values) == 0;
}

unsigned mg_tables_place(struct mg_tables *tables, unsigned table)
{
    if (!tables->facts[table].place)
        tables->facts[table].place = ++tables->placed;
    return (tables->facts[table].place - 1) * tables->items;
}

void mg_tables_forget_places(struct mg_tables *tables)
{
    for (size_t table = 0; table < tables->count; table++)
        tables->facts[table].place = 0;
    tables->placed = 0;
}

uint32_t *mg_tables_gather(const struct mg_tables *tables)
{
    size_t size = tables->items * sizeof(uint32_t);
    uint32_t *gathered = mg_alloc((tables->placed + 1) * size);
    for (unsigned table = 0; table < tables->count; table++)
        if (tables->facts[table].place)
            memcpy(gathered + (size_t)(tables->facts[table].place - 1) * tables->items,
                   mg_tables_values(tables, table), size);
    return gathered;
}
