/* Tables: a dword for each work-item, which depends on nothing but its place in the workgroup. Equal tables
 * have one number, and 0 is the table of zeros. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MG_MOST_WORK_ITEMS 1024

struct mg_table_facts {
    uint64_t hash;
    uint32_t highest;
    uint32_t bits;  /* Those that any entry has. */
    unsigned place; /* Among the tables that the code reads, counted from 1. */
};

struct mg_tables {
    unsigned items; /* In whole waves. */
    uint32_t *values;
    struct mg_table_facts *facts;
    size_t count, value_capacity, fact_capacity;
    unsigned placed;
};

void mg_tables_init(struct mg_tables *tables, unsigned items);
void mg_tables_free(struct mg_tables *tables);

unsigned mg_tables_add(struct mg_tables *tables, const uint32_t *values);

/* It is good until a table is added. */
static inline const uint32_t *mg_tables_values(const struct mg_tables *tables, unsigned table)
{
    return tables->values + (size_t)table * tables->items;
}

/* Whether each entry is `stride` above the one before it, within runs of `length`. */
bool mg_tables_has_stride(const struct mg_tables *tables, unsigned table, unsigned length, uint32_t stride);

/* Whether each run of `length` entries is the same as the first. */
bool mg_tables_repeats(const struct mg_tables *tables, unsigned table, unsigned length);

/* Where the code finds the table among those that it reads, in dwords. */
unsigned mg_tables_place(struct mg_tables *tables, unsigned table);
void mg_tables_forget_places(struct mg_tables *tables);

/* Those tables in that order, and zeros for one more, since the observer reads 64 lanes of any wave. Release
 * them with free. */
uint32_t *mg_tables_gather(const struct mg_tables *tables);
