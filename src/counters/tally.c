/* Keeps a row for each instruction, in pages that are made when they are first needed. */
#include "counters/tally.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"

struct mg_tally_row *mg_tally_add_row(struct mg_tally *tally,
                                      const struct mg_counted_instruction *instruction)
{
    size_t page = instruction->number / MG_TALLY_PAGE_ROWS, known = tally->page_count;
    if (page >= known) {
        tally->pages = (struct mg_tally_row **)mg_alloc_grow((void *)tally->pages, &tally->page_count,
                                                             page + 1, sizeof(void *));
        memset((void *)(tally->pages + known), 0, (tally->page_count - known) * sizeof(void *));
    }
    if (!tally->pages[page])
        tally->pages[page] = mg_alloc(MG_TALLY_PAGE_ROWS * sizeof(struct mg_tally_row));
    struct mg_tally_row *row = &tally->pages[page][instruction->number % MG_TALLY_PAGE_ROWS];
    row->instruction = instruction;
    tally->rows = (struct mg_tally_row **)mg_alloc_grow((void *)tally->rows, &tally->row_capacity,
                                                        tally->row_count + 1, sizeof(void *));
    return tally->rows[tally->row_count++] = row;
}

void mg_reach_widen(struct mg_reach *reach, struct mg_reach other)
{
    if (!reach->high)
        *reach = other;
    else if (other.high)
        *reach = (struct mg_reach){mg_min(reach->low, other.low), mg_max(reach->high, other.high),
                                   reach->mapping == other.mapping ? other.mapping : MG_SEVERAL_MAPPINGS};
}

static inline void add_scaled(uint64_t *restrict to, const uint64_t *restrict from, size_t count,
                              double scale)
{
    if (scale == 1)
        for (size_t i = 0; i < count; i++)
            to[i] += from[i];
    else
        for (size_t i = 0; i < count; i++)
            to[i] += (uint64_t)((double)from[i] * scale + 0.5);
}

void mg_tally_add(struct mg_tally *to, const struct mg_tally *from, double scale)
{
    for (size_t i = 0; i < from->row_count; i++) {
        const struct mg_tally_row *added = from->rows[i];
        struct mg_tally_row *row = mg_tally_row(to, added->instruction);
        add_scaled(row->counts, added->counts, MG_COUNTS, scale);
        add_scaled(row->new_bytes, added->new_bytes, MG_COUNT(row->new_bytes), scale);
        mg_reach_widen(&row->reach, added->reach);
    }
    add_scaled(to->demands, from->demands, MG_DEMANDS, scale);
    to->groups += from->groups;
    to->instructions += from->instructions;
    to->longest_cycles = mg_max(to->longest_cycles, from->longest_cycles);
}

void mg_tally_clear(struct mg_tally *tally)
{
    for (size_t i = 0; i < tally->row_count; i++)
        *tally->rows[i] = (struct mg_tally_row){0};
    *tally =
        (struct mg_tally){tally->pages, tally->page_count, tally->rows, .row_capacity = tally->row_capacity};
}

void mg_tally_free(struct mg_tally *tally)
{
    for (size_t i = 0; i < tally->page_count; i++)
        free(tally->pages[i]);
    free((void *)tally->pages);
    free((void *)tally->rows);
    *tally = (struct mg_tally){0};
}
